// Package tooltest is the deployment that the tests of the tools and their servers share.
package tooltest

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/audit"
)

// Report is what every agent with a schema answers.
const Report = `{"status":"complete","summary":"done","evidence":["tests pass"],"nextSteps":[],"blocker":""}`

// A Host has an engine and a store. It is also the engine's
// provider, whose agents each use ten tokens and echo their prompts, except:
//
//	fail TEXT   fails with the message TEXT
//	note TEXT   leaves the note TEXT
//	dir         answers with the parent's directory
//	wait        answers once Release is closed, unless it is cancelled
type Host struct {
	Config  tool.Config
	Engine  *engine.Engine
	Runs    *runs.Manager
	Store   *sqlite.Store
	Dir     string // of the store
	Release chan struct{}
	// Started counts live agents, and Waiting those that now wait.
	Started, Waiting atomic.Int64
}

// New returns a host that lasts as long as the test.
func New(t testing.TB) *Host { return NewWith(t, engine.Config{}) }

// NewWith is [New] for an engine with other settings.
func NewWith(t testing.TB, cfg engine.Config) *Host {
	h := &Host{Dir: t.TempDir(), Release: make(chan struct{})}
	cfg.Logger = slog.New(slog.DiscardHandler)
	if cfg.Providers == nil {
		cfg.Providers = map[string]engine.Provider{"host": h}
	}
	var err error
	h.Engine, err = engine.New(cfg)
	require.NoError(t, err)
	t.Cleanup(h.Engine.Close)
	h.Config = tool.Config{Runner: tool.Runner{Engine: h.Engine, Logger: cfg.Logger}, Parent: engine.Parent{ID: "test"}}
	h.open(t)
	return h
}

func (h *Host) open(t testing.TB) {
	store, err := sqlite.Open(filepath.Join(h.Dir, "runs.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	h.Store, h.Runs = store, runs.New(h.Engine, runs.Config{Store: store, Logger: h.Config.Runner.Logger})
	t.Cleanup(h.Runs.Close)
	h.Config.Runner.Runs = h.Runs
}

// Restart leaves the live runs interrupted, and opens the store afresh.
func (h *Host) Restart(t testing.TB) {
	h.Runs.Close()
	require.NoError(t, h.Store.Close())
	h.open(t)
}

// Records returns the audit record of a run.
func (h *Host) Records(t testing.TB, id string) []audit.Record {
	t.Helper()
	run, err := h.Runs.Get(t.Context(), h.Config.Parent.Tenant, id, false)
	require.NoError(t, err)
	return run.Records
}

// List returns a tenant's latest runs.
func (h *Host) List(t testing.TB, tenant string) []runs.Summary {
	t.Helper()
	latest, _, err := h.Runs.List(t.Context(), tenant, runs.ListOptions{})
	require.NoError(t, err)
	return latest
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
		req.Report(engine.Step{Kind: engine.StepTool, Tool: "sleep"})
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

// AwaitEnd waits until the tenant's latest run is no longer live, and returns its state.
func (h *Host) AwaitEnd(t testing.TB, tenant string) runs.State {
	t.Helper()
	require.Eventually(t, func() bool { return len(h.List(t, tenant)) > 0 }, time.Minute, time.Millisecond)
	fin, err := h.Runs.Wait(t.Context(), tenant, h.List(t, tenant)[0].RunID)
	require.NoError(t, err)
	return fin.State()
}

// Input is the workflow tool's input for a script, with more members as JSON text.
func Input(script string, more ...string) json.RawMessage {
	quoted, _ := json.Marshal(script) // a string cannot fail
	members := append([]string{`"meta":{"name":"test","description":"A test."}`, `"script":` + string(quoted)}, more...)
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}
