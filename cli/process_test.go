//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// patience is longer than anything here takes on the busiest machine.
const patience = time.Minute

// A child is the command as a process of its own, with a directory and a state folder.
type child struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

func newChild(t *testing.T, dir string, args ...string) *child {
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	c := &child{Cmd: exec.CommandContext(ctx, self, args...), t: t}
	c.Dir, c.Stdout, c.Stderr = dir, &c.stdout, &c.stderr
	c.Env = append(c.Environ(), asCommand+"=1", "XDG_STATE_HOME="+filepath.Join(dir, "state"), "GORACE=atexit_sleep_ms=0")
	return c
}

func (c *child) start() *child {
	require.NoError(c.t, c.Start())
	return c
}

func (c *child) signal(s syscall.Signal) { require.NoError(c.t, c.Process.Signal(s)) }

func (c *child) wait() result {
	_ = c.Wait() // the status says it all
	return result{c.ProcessState.ExitCode(), c.stdout.String(), c.stderr.String()}
}

// sleeper is an agent whose own child writes its id to the file pid, and sleeps.
const sleeper = `agent("sleep 600 & echo $! > pid; wait")`

// sleeping waits for the sleeper, and returns a check that it has gone.
func (c *child) sleeping() (gone func()) {
	var pid int
	require.Eventually(c.t, func() bool {
		text, _ := os.ReadFile(filepath.Join(c.Dir, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	}, patience, 5*time.Millisecond)
	return func() {
		assert.Eventually(c.t, func() bool {
			// An orphan stays a zombie where nothing reaps them, as in some containers.
			stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
			return syscall.Kill(pid, 0) != nil || bytes.Contains(stat, []byte(") Z "))
		}, patience, 5*time.Millisecond, "an agent's process outlived the run")
	}
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() {
		r.Close()
		w.Close()
	})
	return r, w
}

func scriptDir(t *testing.T, body string) string { return folder(t, map[string]string{"a.js": body}) }

func TestSignalsCancelCleanly(t *testing.T) {
	t.Parallel()
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(s.String(), func(t *testing.T) {
			if signal.Ignored(s) && s == syscall.SIGHUP {
				t.Skip("under nohup")
			}
			c := newChild(t, scriptDir(t, `await agent("true"); await `+sleeper), "run", "a.js", "--exec", "sh", "--json").start()
			defer c.sleeping()()
			c.signal(s)
			r := c.wait()
			rep := r.report(t, exitCancelled)
			assert.Equal(t, engine.Cancelled, rep.StopReason)
			assert.Contains(t, rep.Error.Message, s.String())
			assert.Contains(t, r.stderr, "--resume "+*rep.RunID)
		})
	}
}

func TestASignalEndsTheWaitForStandardInput(t *testing.T) {
	t.Parallel()
	c := newChild(t, t.TempDir(), "run", "-", "--dry-run", "--json")
	stdin, w := pipe(t)
	c.Stdin = stdin
	c.start()
	_, err := w.Write(make([]byte, 512<<10)) // more than a pipe holds, so it is being read
	require.NoError(t, err)
	c.signal(syscall.SIGINT)
	assert.Equal(t, engine.ErrCancelled, c.wait().report(t, exitCancelled).Error.Code)
}

func TestStalledReadersHoldUpNoCancellation(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"signal": nil, "timeout": {"--timeout", "2s"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := scriptDir(t, `log("x".repeat(1 << 20)); await `+sleeper)
			c := newChild(t, dir, append([]string{"run", "a.js", "--exec", "sh"}, flags...)...)
			_, c.Stderr = pipe(t)
			c.start()
			if flags == nil {
				defer c.sleeping()()
				c.signal(syscall.SIGTERM)
			}
			c.wait().exits(t, exitCancelled)
			assert.Contains(t, newChild(t, dir, "runs").start().wait().stdout, "cancelled")
		})
	}
	t.Run("stdout", func(t *testing.T) {
		t.Parallel()
		c := newChild(t, scriptDir(t, `return "x".repeat(1 << 20)`), "run", "a.js", "--dry-run")
		r, w := pipe(t)
		c.Stdout = w
		c.start()
		_, err := r.Read(make([]byte, 1))
		require.NoError(t, err)
		c.signal(syscall.SIGTERM)
		c.wait().exits(t, exitCancelled)
	})
}

func TestClosedReaders(t *testing.T) {
	t.Parallel()
	t.Run("both: the run is cancelled", func(t *testing.T) {
		dir := scriptDir(t, `await Promise.all([`+sleeper+`, agent("until [ -e go ]; do sleep 0.01; done")])`)
		c := newChild(t, dir, "run", "a.js", "--exec", "sh")
		r, w := pipe(t)
		c.Stdout, c.Stderr = w, w
		defer c.start().sleeping()()
		r.Close()
		write(t, filepath.Join(dir, "go"), "")
		c.wait().exits(t, exitCancelled)
	})

	// The agent shows that it has not inherited an ignored SIGPIPE.
	const body = `return agent("sh -c 'kill -PIPE $$; echo survived'; echo done")`
	r, closed := pipe(t)
	r.Close()
	t.Run("stderr: the run goes on", func(t *testing.T) {
		c := newChild(t, scriptDir(t, body), "run", "a.js", "--exec", "sh")
		c.Stderr = closed
		assert.Equal(t, "\"done\"\n", c.start().wait().exits(t, 0))
	})
	t.Run("stdout: the value can be had again", func(t *testing.T) {
		c := newChild(t, scriptDir(t, body), "run", "a.js", "--exec", "sh")
		c.Stdout = closed
		r := c.start().wait()
		r.exits(t, exitFailed)
		assert.Regexp(t, `corral wait \w+\n.*cannot write to standard output`, r.stderr)
	})
}

func TestResumeAfterKill(t *testing.T) {
	t.Parallel()
	dir := scriptDir(t, `const first = await agent("echo >> calls; echo $$")
		return [first, await agent("test -e pid || { echo $$ > pid; exec sleep 60; }; echo " + first)]`)
	c := newChild(t, dir, "run", "a.js", "--exec", "exec sh")
	stderr, w := pipe(t)
	c.Stderr = w
	gone := c.start().sleeping()
	line, err := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(t, err)
	c.signal(syscall.SIGKILL)
	c.wait()
	if runtime.GOOS == "linux" { // only there does an agent hear of its parent's death
		gone()
	}

	id := regexp.MustCompile(`^run (\w+):`).FindStringSubmatch(line)[1]
	assert.Regexp(t, id+` .* interrupted .* kept`, newChild(t, dir, "runs").start().wait().exits(t, 0))
	rep := newChild(t, dir, "run", "a.js", "--exec", "exec sh", "--resume", id, "--json").start().wait().report(t, 0)
	assert.Regexp(t, `^\["\d+","\d+"\]$`, string(rep.Value))
	assert.Equal(t, 1, rep.AgentsReplayed)
	assert.Len(t, contents(t, filepath.Join(dir, "calls")), 1)
}

func TestABadCacheOnlyCostsTime(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, home string) {
		c := newChild(t, scriptDir(t, "return 6 * 7"), "run", "a.js", "--dry-run")
		c.Env = append(c.Env, "HOME="+home)
		assert.Equal(t, "42\n", c.start().wait().exits(t, 0))
	}
	t.Run("unwritable", func(t *testing.T) {
		t.Parallel()
		run(t, os.DevNull)
	})
	t.Run("damaged", func(t *testing.T) {
		t.Parallel()
		home, damaged := t.TempDir(), 0
		run(t, home)
		require.NoError(t, filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
			if err != nil || !info.Mode().IsRegular() {
				return err
			}
			assert.Zero(t, info.Mode().Perm()&0o077, path)
			data := []byte(contents(t, path))
			clear(data[len(data)/2 : len(data)*3/4])
			damaged++
			return os.WriteFile(path, data, 0o600)
		}))
		require.NotZero(t, damaged)
		run(t, home)
	})
}

func TestTheLiveViewLeavesTheTerminalAsItWas(t *testing.T) {
	t.Parallel()
	screen, tty, err := pty.Open()
	if err != nil {
		t.Skip("no terminals here:", err)
	}
	defer screen.Close()
	defer tty.Close()
	dir := scriptDir(t, `phase("Wait"); await agent("until [ -e go ]; do sleep 0.01; done", {label: "slow\x1b]0;x\x07"}); return [1]`)
	c := newChild(t, dir, "run", "a.js", "--exec", "sh")
	c.Stdin, c.Stdout, c.Stderr = tty, tty, tty
	c.Env = append(c.Env, "TERM=xterm-256color")
	_, err = io.WriteString(screen, "typed ahead\n")
	require.NoError(t, err)
	c.start()

	var shown []byte
	readUntil := func(text string) {
		for chunk := make([]byte, 4096); !bytes.Contains(shown, []byte(text)); {
			n, err := screen.Read(chunk)
			require.NoError(t, err)
			shown = append(shown, chunk[:n]...)
		}
	}
	readUntil("1 running")
	write(t, filepath.Join(dir, "go"), "")
	readUntil("peak memory")
	c.wait().exits(t, 0)

	assert.Contains(t, string(shown), "[\r\n  1\r\n]\r\n")
	assert.NotContains(t, string(shown), "\x1b]0;")
	assert.NotRegexp(t, `\x1b\[[0-9?>]*(\$p|[cnu])`, string(shown), "the answer to a query would be left on standard input")
	assert.Greater(t, bytes.LastIndex(shown, []byte("\x1b[?25h")), bytes.LastIndex(shown, []byte("\x1b[?25l")), "the cursor is shown again")
	line, err := bufio.NewReader(tty).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "typed ahead\n", line)
}
