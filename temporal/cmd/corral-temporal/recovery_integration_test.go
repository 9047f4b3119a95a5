//go:build integration && linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"google.golang.org/protobuf/proto"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/otlp/otlptest"
	"github.com/corral-run/corral/temporal"
)

// gated is an agent that says a line of transcript before and after it waits for a file, and answers with that file's name.
func gated(file string) string {
	return fmt.Sprintf("echo $$ >> pids; echo before-$((1 + 1)) >&2; until [ -e %s ]; do sleep 0.1; done; echo after-$((1 + 1)) >&2; echo %[1]s", file)
}

var twoGated = fmt.Sprintf("return parallel([() => agent('%s'), () => agent('%s')])", gated("early"), gated("late"))

// local is a command about stored runs, which takes no queue.
func (r *rig) local(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append(args, "--state-dir", r.state)...)
	cmd.Env = append(append(os.Environ(), asCommand+"=1", "TEMPORAL_ADDRESS="+r.address), r.env...)
	return cmd
}

func (r *rig) show(args ...string) string {
	shown, err := r.local(append([]string{"runs"}, args...)...).Output()
	require.NoError(r.t, err)
	return string(shown)
}

func (r *rig) onlyRun() string {
	var listed []struct{ RunID string }
	require.NoError(r.t, json.Unmarshal([]byte(r.show("--json")), &listed))
	require.Len(r.t, listed, 1)
	return listed[0].RunID
}

func (r *rig) resume(id string) *program { return start(r.t, r.local("resume", id, "--json")) }

// hostRecovered has one agent finish with no host, and another outlast two hosts.
func hostRecovered(t *testing.T, r *rig) {
	w := r.shellWorker()
	host := r.run(twoGated)
	pids := r.awaitLines("pids", 2)
	id := r.onlyRun()
	eventually(t, "the first steps", func() bool {
		return strings.Contains(r.show(id, "1"), "before-2") && strings.Contains(r.show(id, "2"), "before-2")
	})
	host.kill()
	r.touch("early")
	eventually(t, "an agent to finish", func() bool { return !alive(pids[0]) || !alive(pids[1]) })
	eventually(t, "the lease to lapse", func() bool { return strings.Contains(read(w.stderr), "without its host") })

	host = r.resume(id)
	eventually(t, "the first answer", func() bool { return strings.Contains(r.show(id, "1"), "completed") })
	host.kill()
	host = r.resume(id)
	r.touch("late")
	assert.Equal(t, `["early","late"]`, host.value())
	assert.Len(t, r.lines("pids"), 2, "no agent starts again")
	for _, seq := range []string{"1", "2"} {
		assert.Regexp(t, `(?s)before-2.*after-2`, r.show(id, seq))
		assert.Equal(t, 1, strings.Count(r.show(id, seq), "after-2"))
	}
}

func usageAcrossAKill(t *testing.T, r *rig) {
	var calls atomic.Int64
	killed := make(chan struct{})
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		choice := `"tool_calls", "message": {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": {"name": "list", "arguments": "{}"}}]}`
		switch calls.Add(1) {
		case 3:
			select {
			case <-killed:
			case <-req.Context().Done():
			}
		case 5:
			choice = `"stop", "message": {"role": "assistant", "content": "done"}`
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"usage": {"prompt_tokens": 90, "completion_tokens": 10}, "choices": [{"finish_reason": `+choice+`}]}`)
	}))
	t.Cleanup(model.Close)
	r.env = []string{"OPENAI_API_KEY=dummy"}
	r.worker("--provider", "openai", "--model", "small", "--base-url", model.URL)
	host := r.run("return agent('loop')")
	eventually(t, "the third model call", func() bool { return calls.Load() == 3 })
	host.kill()
	close(killed)
	eventually(t, "the last model call", func() bool { return calls.Load() == 5 })

	got := r.resume(r.onlyRun()).report()
	assert.JSONEq(t, `"done"`, string(got.Value))
	assert.Equal(t, engine.Usage{InputTokens: 450, OutputTokens: 50, Model: "small"}, got.Usage)
	assert.EqualValues(t, 5, calls.Load())
}

func cancelledAfterRecovery(t *testing.T, r *rig) {
	r.shellWorker()
	host := r.run(fanOut(2, hang))
	pids := r.awaitLines("pids", 2)
	host.kill()
	id := r.onlyRun()
	host = r.resume(id)
	eventually(t, "the agents to be taken over", func() bool { return r.countWorkflows(id, "WorkflowType = 'corral.takeover'") == 2 })
	require.True(t, alive(pids[0]) && alive(pids[1]))
	host.signal(os.Interrupt)

	assert.Equal(t, 130, host.wait())
	eventually(t, "the agents to stop", func() bool { return !slices.ContainsFunc(pids, alive) })
	r.awaitNoWorkflows(id)
	assert.Len(t, r.lines("pids"), 2)
}

// noJournal has a run that nobody could recover, whose agents stop long before --host-wait.
func noJournal(t *testing.T, r *rig) {
	r.shellWorker()
	host := r.run(fanOut(1, hang), "--no-journal")
	pid := r.awaitLines("pids", 1)[0]
	host.kill()
	eventually(t, "the agent to stop", func() bool { return !alive(pid) })
}

func traced(t *testing.T, r *rig) {
	receiver := otlptest.New(t)
	r.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.URL, "OTEL_EXPORTER_OTLP_HEADERS=key=collector-secret", "OTEL_BSP_SCHEDULE_DELAY=100"}
	w := r.shellWorker()
	host := r.run(fmt.Sprintf("return [await agent('env', {label: 'first'}), await agent('%s', {label: 'second'})]", gated("go")))
	r.awaitLines("pids", 1)
	eventually(t, "the first agent's span", func() bool { return len(receiver.Spans("invoke_agent")) == 1 })
	host.kill()
	host = r.resume(r.onlyRun())
	r.touch("go")
	assert.NotContains(t, host.value(), "collector-secret")
	w.signal(syscall.SIGTERM)
	assert.Zero(t, w.wait())

	// The killed host never ended its run's span, or the second agent's, but they are known by their children.
	first, workers := receiver.Spans("invoke_agent")[0], receiver.Spans("corral.worker")
	assert.Equal(t, "invoke_agent first(corral.worker)", receiver.Tree(first.Parent))
	require.Len(t, workers, 2)
	assert.Equal(t, first.Trace, workers[1].Trace)
	require.Equal(t, "invoke_workflow stdin(invoke_agent first, invoke_agent second)", receiver.Tree(""))
	assert.Equal(t, []string{first.Parent}, receiver.Spans("invoke_workflow")[0].Links)

	var request collectorpb.ExportTraceServiceRequest // what a collector reads; bodies that are joined merge
	require.NoError(t, proto.Unmarshal([]byte(receiver.Bytes()), &request))
	assert.NotEmpty(t, request.GetResourceSpans())
	assert.Empty(t, request.ProtoReflect().GetUnknown())
}

// takenOverThroughACodec uses the Go API, whose clients may encode what the server keeps.
func takenOverThroughACodec(t *testing.T, r *rig) {
	c, err := client.DialContext(t.Context(), client.Options{
		HostPort: r.address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		DataConverter: converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true})),
	})
	require.NoError(t, err)
	defer c.Close()
	var starts atomic.Int64
	release := make(chan struct{})
	w, err := temporal.NewWorker(c, temporal.WorkerConfig{Queue: r.queue, Dir: r.dir, Drain: time.Second, Logger: slog.New(slog.DiscardHandler),
		Provider: engine.ProviderFunc(func(context.Context, engine.AgentRequest) (engine.AgentResult, error) {
			starts.Add(1)
			<-release
			return engine.AgentResult{Text: "decoded"}, nil
		})})
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- w.Run(t.Context()) }()
	defer func() { w.Halt(); assert.NoError(t, <-served) }()

	var rec engine.Recovery
	rec.Keep = func(handle string) error { rec.Handle = handle; return nil }
	attempt := func(ctx context.Context, meanwhile func()) engine.AgentResult {
		fleet, err := temporal.New(t.Context(), c, temporal.Config{Queue: r.queue, WorkerWait: patience})
		require.NoError(t, err)
		defer fleet.Close()
		child, err := fleet.StartRecoverable(ctx, engine.AgentRequest{RunID: "run", Seq: 1}, rec)
		require.NoError(t, err)
		defer child.Close()
		meanwhile()
		result, _ := child.Wait()
		return result
	}
	ctx, stop := context.WithCancelCause(t.Context())
	assert.Zero(t, attempt(ctx, func() { stop(engine.Errorf(engine.ErrInterrupted, "a deploy")) }))
	assert.Equal(t, "decoded", attempt(t.Context(), func() { close(release) }).Text)
	assert.EqualValues(t, 1, starts.Load())
}
