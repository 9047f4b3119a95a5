package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/cli/internal/progress"
)

// lastWords is how long a reader gets to take our output once we are stopping.
const lastWords = time.Second

// handleSignals turns the signals that would kill this process, and orphan its
// agents, into cancellation. They stay caught until the process exits.
func (a *app) handleSignals() {
	// Caught and not ignored, since agents would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		for _, stop := range []context.CancelCauseFunc{a.stop, a.stopFast} {
			stop(fmt.Errorf("signal: %v", <-signals))
		}
	}()
}

// await calls io, which may block on a pipe or a terminal for ever, and abandons
// it once ctx has been over for the time of patience.
func await[T any](ctx context.Context, patience time.Duration, io func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = io()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return value, err
	case <-time.After(patience):
		return *new(T), context.Cause(ctx)
	}
}

func (a *app) awaitConsole(wait func()) {
	_, _ = await(a.ctx, lastWords, func() (struct{}, error) {
		wait()
		return struct{}{}, nil
	})
}

// read returns the text of a file, or of standard input for "-".
func (a *app) read(path string, limit int) ([]byte, error) {
	return await(a.ctx, 0, func() ([]byte, error) {
		if path != "-" {
			return config.ReadTextFile(path, limit)
		}
		text, err := config.ReadText(a.stdin, limit)
		if err != nil {
			return nil, fmt.Errorf("standard input: %w", err)
		}
		return text, nil
	})
}

// print writes text that is already clean to standard output, after all that
// has been said on standard error.
func (a *app) print(text []byte) error {
	a.awaitConsole(a.console.Flush)
	if _, err := await(a.ctx, lastWords, func() (int, error) { return a.stdout.Write(text) }); err != nil {
		return failure{fmt.Errorf("cannot write to standard output: %w", err)}
	}
	return nil
}

func (a *app) complain(err error) {
	a.console.Printf("%s: %s", a.ext.Name, progress.Block(err.Error()))
}

// sameFile reports whether two streams are one file, pipe or terminal.
func sameFile(a, b io.Writer) bool { return os.SameFile(stat(a), stat(b)) }

func stat(stream io.Writer) os.FileInfo {
	file, _ := stream.(*os.File)
	info, _ := file.Stat() // nil for a nil file, and the same as no other
	return info
}
