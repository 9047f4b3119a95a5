package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/internal/runjson"
	"github.com/corral-run/corral/runs"
)

// To detach, the command starts its own command line again, in a session of its
// own. The second process does all the work, so it refuses just what the first
// would have. Once its run is stored, it writes the id and lets go of its streams.
const (
	// detachedVariable tells the second process which it is.
	detachedVariable = "CORRAL_DETACHED"
	// acceptedMark comes before the id. No other output opens so.
	acceptedMark = "accepted "
)

// firstEnvironment is from before any command has taken its secrets out of it.
var firstEnvironment = os.Environ()

// A detachment is what the second process holds of its caller's.
type detachment struct {
	release func() error
}

// takeDetachment returns nil unless this is the second process.
func takeDetachment() *detachment {
	if os.Getenv(detachedVariable) == "" {
		return nil
	}
	os.Unsetenv(detachedVariable) // agents may use the command too
	return &detachment{release: holdStreams()}
}

// detachable makes a command with one operand honour --detach.
func (a *app) detachable(opts *options, do func(operand string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, operands []string) error {
		switch {
		case !opts.detach || a.detached != nil:
			return do(operands[0])
		case nested():
			return errors.New("this is an agent of another workflow, and may not use --detach: its work must end when it does")
		case opts.dryRun:
			return errors.New("--detach does not go with --dry-run, which keeps no value to wait for")
		}
		return a.detach()
	}
}

// detach starts the second process, and speaks for it.
func (a *app) detach() error {
	id, refusal, err := startDetached(a.ctx, a.args, a.stdin, a.console)
	switch {
	case err == nil && a.json:
		return a.printJSON(runjson.State(id, runs.Running))
	case err == nil:
		return a.print([]byte(id + "\n"))
	case len(refusal) > 0:
		if err := a.printJSON(refusal); err != nil {
			a.complain(err)
		}
	}
	return err
}

// startDetached runs a command line that has --detach as the second process, until that has let go or
// exited. If it refuses, the error is its exit status, and refusal is what --json has it print.
func startDetached(ctx context.Context, args []string, stdin io.Reader, messages io.Writer) (id string, refusal []byte, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, fmt.Errorf("--detach: %w", err)
	}
	cmd := exec.Command(self, args...)
	cmd.Env, cmd.Stdin, cmd.SysProcAttr = slices.Concat(firstEnvironment, []string{detachedVariable + "=1"}), stdin, ownSession()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err = cmp.Or(outErr, errErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, fmt.Errorf("--detach: %w", err)
	}
	defer context.AfterFunc(ctx, func() { // the terminal's signals do not reach it
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill()
		}
	})()

	said := make(chan struct{})
	go func() {
		defer close(said)
		text, _ := io.ReadAll(stderr) // whole, since the console cleans no half of a character
		_, _ = messages.Write(text)
	}()
	output, _ := io.ReadAll(stdout) // its exit status tells of any fault
	<-said

	if id, accepted := bytes.CutPrefix(output, []byte(acceptedMark)); accepted {
		go cmd.Wait() //nolint:errcheck // only so that a caller that lives on leaves no zombie
		return string(id), nil, nil
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() <= 0 {
		return "", nil, fmt.Errorf("--detach: the run's process ended before it gave an id: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return "", bytes.TrimSpace(output), exitStatus(cmd.ProcessState.ExitCode())
}

// performDetached does a run in the second process. A signal, such as the one
// that the machine sends when it shuts down, leaves the run interrupted.
func (a *app) performDetached(h *host, req runs.Request) error {
	if err := context.Cause(a.ctx); err != nil {
		return err
	}
	id, err := h.runs.Start(a.ctx, req)
	if err != nil {
		return err
	}
	a.console.Printf("Run %s goes on in the background. To follow it: %s", id, h.where.command("wait", id))
	if err := a.letGo(id); err != nil {
		return err
	}
	_, _ = h.runs.Wait(a.ctx, req.Parent.Tenant, id) // the result is stored for whoever waits
	h.runs.Close()
	return nil
}

// letGo tells the first process that a run was accepted, and leaves it.
func (a *app) letGo(id string) error {
	_ = a.print([]byte(acceptedMark + id)) // if it has been killed, the run goes on all the same
	return a.detached.release()
}
