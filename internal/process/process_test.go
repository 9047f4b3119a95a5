//go:build unix

package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func output(t *testing.T, c Command) string {
	t.Helper()
	out := &Buffer{Limit: 8 << 20}
	c.Stdout, c.Stderr = out, out
	require.NoError(t, Run(t.Context(), c))
	return out.String()
}

// witness returns a FIFO's path, and a function that returns once a process
// has opened it and another that returns once all who hold it are gone, with
// what they wrote.
func witness(t *testing.T) (path string, opened func(), gone func() string) {
	path = filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	reader := make(chan *os.File)
	go func() {
		f, err := os.Open(path)
		assert.NoError(t, err)
		reader <- f
	}()
	var f *os.File
	return path, func() { f = <-reader }, func() string {
		defer f.Close()
		_ = f.SetReadDeadline(time.Now().Add(20 * time.Second))
		written, err := io.ReadAll(f)
		require.NoError(t, err, "a process outlived the call")
		return string(written)
	}
}

func TestInputAndOutput(t *testing.T) {
	big := strings.Repeat("line\x00é\n", 300_000)
	assert.Equal(t, big, output(t, Command{Args: []string{"cat"}, Stdin: big}))
	assert.Equal(t, "a\nb\nc\n", output(t, Command{Shell: "echo a; echo b >&2; echo c", Stdin: big}))
}

func TestConversation(t *testing.T) {
	input, say := io.Pipe()
	defer input.Close()
	answers, stdout := io.Pipe()
	p, err := Start(t.Context(), Command{Shell: `read a; echo "<$a>"; read b; echo "<$b>"`, Input: input, Stdin: "unused\n", Stdout: stdout})
	require.NoError(t, err)
	for _, word := range []string{"one", "two"} {
		fmt.Fprintln(say, word)
		var answer string
		_, err = fmt.Fscanln(answers, &answer)
		require.NoError(t, err)
		assert.Equal(t, "<"+word+">", answer)
	}
	assert.NoError(t, p.Wait(), "the input is still open")
}

func TestFailedStartLeavesInputUnread(t *testing.T) {
	input := strings.NewReader("kept")
	require.Error(t, Run(t.Context(), Command{Args: []string{"corral-no-such-program"}, Input: input}))
	assert.Equal(t, "kept", output(t, Command{Args: []string{"cat"}, Input: input}))
}

func TestEnvironment(t *testing.T) {
	t.Setenv("HIDDEN", "x")
	t.Setenv("KEPT", "y")
	for inherited, want := range map[string]string{"": "1", "2": "3", "-5": "1", "junk": "1", "99999999999999999999": "65536"} {
		t.Setenv(DepthVariable, inherited)
		assert.Equal(t, "-y-z-"+want+"\n", output(t, Command{
			Shell: `echo "$HIDDEN-$KEPT-$ADDED-$CORRAL_DEPTH"`,
			Hide:  func(name, _ string) bool { return name == "HIDDEN" },
			Env:   []string{"ADDED=z", DepthVariable + "=0"},
		}))
	}
}

func TestFailures(t *testing.T) {
	err := Run(t.Context(), Command{Shell: "exit 3"})
	assert.True(t, Exited(err))
	assert.EqualError(t, err, "exit status 3")

	_, err = Start(t.Context(), Command{Args: []string{"corral-no-such-program"}, Stdin: strings.Repeat("x", 1<<20), Stdout: io.Discard})
	assert.ErrorIs(t, err, exec.ErrNotFound)
	assert.False(t, Exited(err))

	dir := filepath.Join(t.TempDir(), "missing")
	_, err = Start(t.Context(), Command{Shell: "true", Dir: dir})
	assert.ErrorContains(t, err, dir)
}

func TestExitEndsTheGroup(t *testing.T) {
	fifo, opened, gone := witness(t)
	assert.Equal(t, "done\n", output(t, Command{Shell: "exec 3>" + fifo + "; sleep 600 & echo done"}))
	opened()
	gone()
}

func TestCancellationEndsTheGroup(t *testing.T) {
	for name, prelude := range map[string]string{"obedient": "", "stubborn": "trap '' TERM;"} {
		t.Run(name, func(t *testing.T) {
			fifo, opened, gone := witness(t)
			ctx, cancel := context.WithCancelCause(t.Context())
			p, err := Start(ctx, Command{Shell: prelude + "exec 3>" + fifo + "; sleep 600 & sleep 600", Stdout: io.Discard})
			require.NoError(t, err)
			opened()
			cause := errors.New("enough")
			cancel(cause)
			assert.Equal(t, cause, p.Wait())
			gone()
		})
	}
}

func TestDaemonCannotHoldTheCall(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("needs setsid")
	}
	out := output(t, Command{
		Dir:   t.TempDir(),
		Shell: `exec 3<&0; mkfifo up; setsid sh -c 'echo $$ >up; exec sleep 600' <&3 & cat up`,
		Stdin: strings.Repeat("x", 1<<20),
	})
	pid, err := strconv.Atoi(strings.TrimSpace(out))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

type slowWriter struct{ written int }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(30 * time.Millisecond)
	w.written += len(p)
	return len(p), nil
}

func TestSlowWriterLosesNothing(t *testing.T) {
	var out slowWriter
	require.NoError(t, Run(t.Context(), Command{Args: []string{"cat"}, Stdin: strings.Repeat("x", 150_000), Stdout: &out}))
	assert.Equal(t, 150_000, out.written)
}

func TestFloodStopsTheCommand(t *testing.T) {
	out := &Buffer{Limit: 1 << 20}
	assert.ErrorIs(t, Run(t.Context(), Command{Shell: "yes", Stdout: out}), ErrTooLarge)
	assert.LessOrEqual(t, len(out.String()), out.Limit)
}

func TestTailKeepsTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tail := &Tail{Limit: rapid.IntRange(0, 20).Draw(t, "limit")}
		chunks := rapid.SliceOf(rapid.SliceOf(rapid.ByteRange('a', 'z'))).Draw(t, "chunks")
		for _, chunk := range chunks {
			_, _ = tail.Write(chunk)
		}
		all := bytes.Join(chunks, nil)
		dropped := max(0, len(all)-tail.Limit)
		assert.Equal(t, string(all[dropped:]), tail.String())
		assert.EqualValues(t, dropped, tail.Dropped())
		assert.LessOrEqual(t, len(tail.kept), 2*tail.Limit)
	})
}
