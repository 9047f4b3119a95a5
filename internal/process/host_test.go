//go:build unix

package process

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/owntest"
)

func TestCommandsHoldNoThreads(t *testing.T) {
	if runtime.GOOS != "linux" || capacity.Measured().Agents < 200 || capacity.Measured().Commands < 200 {
		t.Skip("needs Linux, and room for 150 commands")
	}
	threads := pprof.Lookup("threadcreate")
	before := threads.Count()
	for range 150 {
		p, err := Start(t.Context(), Command{Args: []string{"sleep", "600"}, Stdout: io.Discard})
		require.NoError(t, err)
		defer p.Stop()
	}
	assert.Less(t, threads.Count()-before, 50+runtime.GOMAXPROCS(0))
}

func TestCommandsLeaveDescriptorsForTheHost(t *testing.T) {
	if !owntest.WithDescriptors(t, 96) {
		return
	}
	var calls sync.WaitGroup
	for range 80 {
		calls.Go(func() {
			// As an agent does that holds descriptors of its own and runs commands.
			ctx, release, err := capacity.Reserve(t.Context())
			assert.NoError(t, err)
			defer release()
			out := &Buffer{Limit: 10}
			assert.NoError(t, Run(ctx, Command{Shell: "sleep 0.02; cat", Stdin: "x", Stdout: out, Stderr: io.Discard}))
			assert.Equal(t, "x", out.String())
		})
		calls.Go(func() {
			assert.NoError(t, Run(t.Context(), Command{Shell: "true"}))
			file, err := os.Open(os.DevNull)
			assert.NoError(t, err)
			file.Close()
		})
	}
	calls.Wait()
}

func TestAShortageIsWaitedOut(t *testing.T) {
	if !owntest.WithDescriptors(t, 64) {
		return
	}
	capacity.Measured()
	var taken []*os.File
	for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
		taken = append(taken, file)
	}
	whileWaiting := func(ctx context.Context, do func()) context.Context {
		return capacity.WithAgent(ctx, "", func() func() {
			do()
			return func() {}
		})
	}

	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("enough")
	assert.Equal(t, cause, Run(whileWaiting(ctx, func() { cancel(cause) }), Command{Shell: "true"}))

	// A few at a time, so that the start fails at several of its steps.
	freeSome := func() {
		for _, file := range taken[:3] {
			file.Close()
		}
		taken = taken[3:]
	}
	out := &Buffer{Limit: 10}
	require.NoError(t, Run(whileWaiting(t.Context(), freeSome), Command{Args: []string{"cat"}, Input: strings.NewReader("whole"), Stdout: out}))
	assert.Equal(t, "whole", out.String())
}

func TestCommandsEndWithAKilledHost(t *testing.T) {
	const lineVariable = "TEST_COMMAND_LINE"
	cases := map[string]string{
		"grandchild":      `sh -c 'sleep 600 3>FIFO; :' & wait`,
		"stubborn":        `trap '' TERM; sleep 600 3>FIFO; :`,
		"own environment": `exec env -i /bin/sh -c 'sleep 600 3>FIFO; :'`,
		"tidies up":       `trap 'echo >&3; exit' TERM; exec 3>FIFO; sleep 600 & wait`,
		"second watchdog": `sleep 600 3>FIFO; :`,
	}
	if _, err := exec.LookPath("setsid"); err == nil && runtime.GOOS == "linux" {
		cases["daemon"] = `(setsid sh -c 'trap "" TERM; env -i sleep 600 3>FIFO; :' &); sleep 600`
	}
	for name, line := range cases {
		t.Run(name, func(t *testing.T) {
			if line := os.Getenv(lineVariable); line != "" {
				if name == "second watchdog" {
					require.NoError(t, Run(t.Context(), Command{Shell: "true"}))
					require.NoError(t, watchdog.shell.Process.Kill())
					_, _ = watchdog.shell.Process.Wait()
				}
				_, err := Start(t.Context(), Command{Shell: line})
				require.NoError(t, err)
				_, _ = os.Stdin.Read(make([]byte, 1))
				_ = syscall.Kill(0, syscall.SIGKILL) // the whole group, as a supervisor would
			}
			t.Parallel()
			fifo, opened, gone := witness(t)
			host := owntest.Command(t)
			host.Env = append(host.Env, lineVariable+"="+strings.ReplaceAll(line, "FIFO", fifo))
			host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			trigger, err := host.StdinPipe()
			require.NoError(t, err)
			require.NoError(t, host.Start())
			opened()
			trigger.Close()
			require.EqualError(t, host.Wait(), "signal: killed")
			assert.Equal(t, name == "tidies up", gone() != "")
		})
	}
}
