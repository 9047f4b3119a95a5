// Package process runs a command together with everything that it starts, and
// ends them together: when the command exits, or when its context ends.
//
// On Unix the unit is a process group. A daemon can leave that with setsid, but
// cannot hold up the call. On Windows the unit is a job object. Either ends with
// this process, even if that is killed outright.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/corral-run/corral/internal/capacity"
)

// stopGrace is how long a cancelled command has to stop what it started in
// groups of their own, as coding agents and nested workflows do.
const stopGrace = time.Second

// Command says what to run.
type Command struct {
	// Args is the program and its arguments.
	Args []string
	// Shell, used when Args is empty, is a command line for sh or cmd.exe.
	Shell string
	// Dir is the working directory. The default is this process's.
	Dir string

	// Hide reports whether a variable of this process is kept from the command.
	Hide func(name, value string) bool
	// Env adds NAME=value pairs to those inherited.
	Env []string

	// Stdin is the whole input, which the command need not read.
	Stdin string
	// Input, if set, replaces Stdin. It is passed on as it comes, once the command
	// has started, and its end or error closes the command's input. A blocked Read
	// does not hold up Wait, and is left for the caller to end. After Wait nobody
	// reads, so close the reading end of an [io.Pipe] then to free its writers.
	Input io.Reader
	// Stdout and Stderr receive the output; nil discards it. If they are the
	// same writer, it gets both in order. A write error stops the command.
	// [Buffer] and [Tail] bound what is kept.
	Stdout, Stderr io.Writer
}

// A Process is a running [Command].
type Process struct {
	stop context.CancelCauseFunc
	done chan struct{}
	err  error
}

// Run starts c and waits for it.
func Run(ctx context.Context, c Command) error {
	p, err := Start(ctx, c)
	if err != nil {
		return err
	}
	return p.Wait()
}

// Start starts c, once the machine has room for it; see package capacity. The
// process cleans up after itself even if nobody waits.
func Start(ctx context.Context, c Command) (*Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if c.Dir != "" { // or exec would blame the program
		if _, err := os.Stat(c.Dir); err != nil {
			return nil, fmt.Errorf("cannot start the command: %w", err)
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	var pipes *pipes
	var group *group
	release, err := capacity.Spawn(ctx, func() (err error) {
		pipes, group, err = c.spawn(stop)
		return err
	})
	if err != nil {
		defer stop(nil)
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("cannot start the command: %w", err))
	}
	pipes.feed(c)

	p := &Process{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer release()
		defer stop(nil)
		err := supervise(ctx, group)
		pipes.finish()
		p.err = cmp.Or(context.Cause(ctx), err)
	}()
	return p, nil
}

// spawn makes one attempt to start the command, which leaves no trace if it fails.
func (c Command) spawn(fail func(error)) (p *pipes, g *group, err error) {
	cmd := c.command()
	p = &pipes{}
	if err = p.connect(cmd, c, fail); err == nil {
		g, err = startGroup(cmd)
	}
	p.closeChildEnds()
	if err != nil {
		p.finish()
	}
	return p, g, err
}

// Wait returns once the command and its group are gone and its output has been
// written. The error is nil for exit status 0; the cause, if the context ended
// or a writer failed; and otherwise an [*exec.ExitError].
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop ends the command, if it still runs, and waits for that.
func (p *Process) Stop() {
	p.stop(nil)
	<-p.done
}

// Exited reports whether err says that a command ran and ended badly by itself.
func Exited(err error) bool {
	_, ok := errors.AsType[*exec.ExitError](err)
	return ok
}

func (c Command) command() *exec.Cmd {
	var cmd *exec.Cmd
	if len(c.Args) > 0 {
		cmd = exec.Command(c.Args[0], c.Args[1:]...)
	} else {
		cmd = shellCommand(c.Shell)
	}
	cmd.Dir = c.Dir
	cmd.Env = c.environment(cmd.Environ())
	return cmd
}

// supervise waits for the command, and leaves nothing of its group running.
func supervise(ctx context.Context, g *group) error {
	defer g.close()
	exited := make(chan error, 1)
	go func() { exited <- g.wait() }()
	select {
	case err := <-exited:
		return err
	case <-ctx.Done():
	}
	g.interrupt()
	select {
	case err := <-exited:
		return err
	case <-time.After(stopGrace):
		g.kill()
		return <-exited
	}
}
