//go:build integration && linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/isolated"
)

const (
	cliPackage  = "temporalio-cli=1.7.0"
	cliVariable = "CORRAL_TEMPORAL_CLI"
	patience    = 90 * time.Second // for what must happen, however busy the machine
)

// installCLI puts Temporal's command at dir/bin/temporal.
func installCLI(t *testing.T, dir string) {
	if named := os.Getenv(cliVariable); named != "" {
		path, err := exec.LookPath(named)
		require.NoError(t, err, cliVariable)
		path, err = filepath.Abs(path)
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "bin"), 0o755))
		require.NoError(t, os.Symlink(path, filepath.Join(dir, "bin", "temporal")))
		return
	}
	isolated.CondaInstall(t, dir, cliPackage)
}

// A program is a process that ends with its test.
type program struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr string // files
	done           chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *program {
	dir := t.TempDir()
	p := &program{t, cmd, filepath.Join(dir, "stdout"), filepath.Join(dir, "stderr"), make(chan struct{})}
	stdout, err := os.Create(p.stdout)
	require.NoError(t, err)
	defer stdout.Close()
	stderr, err := os.Create(p.stderr)
	require.NoError(t, err)
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait()
	}()
	t.Cleanup(func() {
		p.kill()
		if log := read(p.stderr); t.Failed() {
			t.Logf("%.200q:\n%s", cmd.Args[1:], log[max(len(log)-3000, 0):])
		}
	})
	return p
}

func (p *program) signal(s os.Signal) { require.NoError(p.t, p.cmd.Process.Signal(s)) }

func (p *program) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

func (p *program) wait() (status int) {
	select {
	case <-p.done:
	case <-time.After(patience):
		require.FailNow(p.t, "the program has not ended", "%.200q", p.cmd.Args[1:])
	}
	return p.cmd.ProcessState.ExitCode()
}

// A report is what a host prints for --json.
type report struct {
	Status     int `json:"-"`
	RunID      string
	StopReason string
	Value      json.RawMessage
	Error      engine.Error
	Failures   []struct{ Reason, Message string }
	Usage      engine.Usage
}

func (p *program) report() report {
	r := report{Status: p.wait()}
	require.NoError(p.t, json.Unmarshal([]byte(read(p.stdout)), &r))
	return r
}

// value is that of a run which must complete with no failed agent.
func (p *program) value() string {
	r := p.report()
	require.Zero(p.t, r.Status, "%+v", r.Error)
	require.Empty(p.t, r.Failures)
	return string(r.Value)
}

// A server is Temporal's development server, on loopback.
type server struct {
	*program
	address string
	client  client.Client
}

func startServer(t *testing.T, cli string, port int, flags ...string) server {
	cmd := exec.Command(cli, append([]string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", fmt.Sprint(port)}, flags...)...)
	cmd.Dir = t.TempDir()
	s := server{program: start(t, cmd), address: fmt.Sprint("127.0.0.1:", port)}
	eventually(t, "the server to start", func() bool {
		var err error
		s.client, err = environment{"TEMPORAL_ADDRESS": s.address}.dial(t.Context(), slog.New(slog.DiscardHandler))
		return err == nil
	})
	t.Cleanup(s.client.Close)
	eventually(t, "the namespace to be served", func() bool {
		_, err := s.client.DescribeTaskQueue(t.Context(), "any", 0)
		return err == nil
	})
	return s
}

// A rig is one test's queue, and the directory that its workers share.
type rig struct {
	t *testing.T
	server
	queue, dir, state string
	env               []string
}

func (s server) rig(t *testing.T) *rig {
	return &rig{t: t, server: s, queue: t.Name(), dir: t.TempDir(), state: t.TempDir()}
}

func (r *rig) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append(args, "--queue", r.queue, "--state-dir", r.state)...)
	cmd.Dir = dir
	cmd.Env = append(append(os.Environ(), asCommand+"=1", "TEMPORAL_ADDRESS="+r.address), r.env...)
	return cmd
}

func (r *rig) worker(flags ...string) *program {
	w := start(r.t, r.command(r.dir, append([]string{"worker"}, flags...)...))
	eventually(r.t, "the worker to start", func() bool { return strings.Contains(read(w.stderr), "serving agents") })
	return w
}

// shellWorker runs each prompt as a shell script, in which $PPID is the worker.
func (r *rig) shellWorker(flags ...string) *program {
	return r.worker(append([]string{"--exec", "exec sh"}, flags...)...)
}

func (r *rig) host(args ...string) *exec.Cmd {
	dir := filepath.Join(r.state, "host")
	require.NoError(r.t, os.MkdirAll(dir, 0o755))
	return r.command(dir, append(args, "--json")...)
}

func (r *rig) run(script string, flags ...string) *program {
	cmd := r.host(append([]string{"run", "-", "--lease", "8s"}, flags...)...)
	cmd.Stdin = strings.NewReader(script)
	return start(r.t, cmd)
}

// lines are those of a file that agents append to.
func (r *rig) lines(name string) []string { return strings.Fields(read(filepath.Join(r.dir, name))) }

func (r *rig) awaitLines(name string, n int) []string {
	eventually(r.t, fmt.Sprint(n, " lines in ", name), func() bool { return len(r.lines(name)) >= n })
	return r.lines(name)
}

func (r *rig) touch(name string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), nil, 0o600))
}

func (r *rig) countWorkflows(runID, condition string) int64 {
	reply, err := r.client.CountWorkflow(context.Background(), &workflowservice.CountWorkflowExecutionsRequest{
		Query: fmt.Sprintf("WorkflowId STARTS_WITH 'corral-%s-' AND %s", runID, condition),
	})
	assert.NoError(r.t, err)
	return reply.GetCount()
}

// awaitNoWorkflows waits until the server has none open for a run.
func (r *rig) awaitNoWorkflows(runID string) {
	eventually(r.t, "the workflows to close", func() bool {
		return r.countWorkflows(runID, "ExecutionStatus != 'Running'") > 0 && r.countWorkflows(runID, "ExecutionStatus = 'Running'") == 0
	})
}

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func read(path string) string {
	data, _ := os.ReadFile(path) // not there yet
	return string(data)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, 50*time.Millisecond, "waiting for %s", what)
}
