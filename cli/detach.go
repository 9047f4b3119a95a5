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

// detach starts the second process, and speaks for it until it has let go or exited.
func (a *app) detach() error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("--detach: %w", err)
	}
	cmd := exec.Command(self, a.args...)
	cmd.Env, cmd.Stdin, cmd.SysProcAttr = slices.Concat(firstEnvironment, []string{detachedVariable + "=1"}), a.stdin, ownSession()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err = cmp.Or(outErr, errErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("--detach: %w", err)
	}
	defer context.AfterFunc(a.ctx, func() { // the terminal's signals do not reach it
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill()
		}
	})()

	said := make(chan struct{})
	go func() {
		defer close(said)
		text, _ := io.ReadAll(stderr) // whole, since the console cleans no half of a character
		_, _ = a.console.Write(text)
	}()
	output, _ := io.ReadAll(stdout) // its exit status tells of any fault
	<-said

	if id, accepted := bytes.CutPrefix(output, []byte(acceptedMark)); accepted {
		if a.json {
			return a.printJSON(stateReport(string(id), runs.Running))
		}
		return a.print(append(id, '\n'))
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() <= 0 {
		return fmt.Errorf("--detach: the run's process ended before it gave an id: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	if len(output) > 0 {
		if err := a.printJSON(bytes.TrimSpace(output)); err != nil {
			a.complain(err)
		}
	}
	return exitStatus(cmd.ProcessState.ExitCode())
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
