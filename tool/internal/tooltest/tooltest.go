// Package tooltest is the deployment that the tests of the tools and their servers share.
package tooltest

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/engine/journal"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/audit"
)

// Report is what every agent with a schema answers.
const Report = `{"status":"complete","summary":"done","evidence":["tests pass"],"nextSteps":[],"blocker":""}`

// A Host has an engine, an audit store and journals. It is also the engine's
// provider, whose agents each use ten tokens and echo their prompts, except:
//
//	fail TEXT   fails with the message TEXT
//	note TEXT   leaves the note TEXT
//	dir         answers with the parent's directory
//	wait        answers once Release is closed, unless it is cancelled
type Host struct {
	Config  tool.Config
	Engine  *engine.Engine
	Audit   *audit.Store
	Dir     string // of the audit store and the journals
	Release chan struct{}
	// Started counts live agents, and Waiting those that now wait.
	Started, Waiting atomic.Int64
}

// New returns a host that lasts as long as the test.
func New(t testing.TB) *Host {
	h := &Host{Dir: t.TempDir(), Release: make(chan struct{})}
	logger := slog.New(slog.DiscardHandler)
	var err error
	h.Engine, err = engine.New(engine.Config{Providers: map[string]engine.Provider{"host": h}, Logger: logger})
	require.NoError(t, err)
	t.Cleanup(h.Engine.Close)
	h.Audit = audit.NewStore(h.Dir + "/runs")
	h.Config = tool.Config{
		Runner: tool.Runner{Engine: h.Engine, Audit: h.Audit, Journals: journal.NewStore(h.Dir+"/journals", journal.Options{}), Logger: logger},
		Parent: engine.Parent{ID: "test"},
	}
	return h
}

// Capabilities implements [engine.Provider].
func (*Host) Capabilities() engine.Capabilities {
	return engine.Capabilities{StructuredOutput: true, Usage: true, Effort: true}
}

// Start implements [engine.Provider].
func (h *Host) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ProviderFunc(h.answer).Start(ctx, req)
}

func (h *Host) answer(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	h.Started.Add(1)
	req.ReportUsage(engine.Usage{InputTokens: 7, OutputTokens: 3})
	switch verb, rest, _ := strings.Cut(req.Prompt, " "); verb {
	case "fail":
		return engine.Failed(engine.ReasonError, rest), nil
	case "note":
		req.Note(rest)
	case "dir":
		return engine.AgentResult{Text: req.Parent.Dir}, nil
	case "wait":
		h.Waiting.Add(1)
		defer h.Waiting.Add(-1)
		select {
		case <-h.Release:
		case <-ctx.Done():
			return engine.Failed(engine.ReasonAborted, ""), nil
		}
	}
	if req.Schema != nil {
		return engine.AgentResult{Value: json.RawMessage(Report)}, nil
	}
	return engine.AgentResult{Text: req.Prompt}, nil
}

// AwaitWaiting waits until n agents wait.
func (h *Host) AwaitWaiting(t testing.TB, n int64) {
	t.Helper()
	require.Eventually(t, func() bool { return h.Waiting.Load() == n }, time.Minute, time.Millisecond)
}

// AwaitEnd waits until the tenant's latest run has ended, and says how.
func (h *Host) AwaitEnd(t testing.TB, tenant string) engine.StopReason {
	t.Helper()
	var runs []audit.Summary
	require.Eventually(t, func() bool {
		runs, _, _ = h.Audit.List(tenant, 0)
		return len(runs) > 0 && runs[0].StopReason != ""
	}, time.Minute, time.Millisecond)
	return runs[0].StopReason
}

// Input is the workflow tool's input for a script, with more members as JSON text.
func Input(script string, more ...string) json.RawMessage {
	quoted, _ := json.Marshal(script) // a string cannot fail
	members := append([]string{`"meta":{"name":"test","description":"A test."}`, `"script":` + string(quoted)}, more...)
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}
