package runs_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
	"github.com/corral-run/corral/tool/audit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var silent = slog.New(slog.DiscardHandler)

// A site is a database with an engine, whose agents each use ten tokens and echo
// their prompts, except that "fail …" fails and "hang …" waits for the gate.
type site struct {
	t    testing.TB
	path string
	eng  *engine.Engine
	gate chan struct{}

	mu      sync.Mutex
	paid    []string
	records []audit.Record
}

func newSite(t testing.TB) *site {
	s := &site{t: t, path: filepath.Join(t.TempDir(), "runs.db"), gate: make(chan struct{})}
	var err error
	s.eng, err = engine.New(engine.Config{Providers: map[string]engine.Provider{"site": s}, Logger: silent})
	require.NoError(t, err)
	return s
}

func (*site) Capabilities() engine.Capabilities { return engine.Capabilities{Usage: true} }

func (s *site) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		req.Report(engine.Step{Kind: engine.StepTool, Tool: "Read", Text: "notes.md"})
		req.ReportUsage(engine.Usage{InputTokens: 7, OutputTokens: 3})
		s.mu.Lock()
		s.paid = append(s.paid, req.Prompt)
		s.mu.Unlock()
		switch verb, _, _ := strings.Cut(req.Prompt, " "); verb {
		case "fail":
			return engine.Failed(engine.ReasonError, "it broke"), nil
		case "hang":
			select {
			case <-s.gate:
			case <-ctx.Done():
				return engine.AgentResult{}, ctx.Err()
			}
		}
		return engine.AgentResult{Text: req.Prompt}, nil
	}), nil
}

func (s *site) Append(r audit.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, r)
	return nil
}

func (s *site) prompts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.paid)
}

func (s *site) awaitPrompts(n int) {
	s.t.Helper()
	soon(s.t, func() bool { return len(s.prompts()) >= n })
}

func soon(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, time.Millisecond)
}

// A process is a manager with a store of its own, as another process would have.
type process struct {
	*runs.Manager
	t     testing.TB
	store *sqlite.Store
}

func (s *site) process(cfg runs.Config) *process {
	store, err := sqlite.Open(s.path)
	require.NoError(s.t, err)
	cfg.Store, cfg.Audit, cfg.Logger = store, s, silent
	p := &process{Manager: runs.New(s.eng, cfg), t: s.t, store: store}
	s.t.Cleanup(func() {
		p.Close()
		_ = store.Close()
	})
	return p
}

// kill leaves nothing more to reach the store, not even word that the runs were interrupted.
func (p *process) kill() {
	require.NoError(p.t, p.store.Close())
	p.Close()
}

func workflowOf(script string) runs.Request {
	return runs.Request{Request: engine.Request{
		Meta: engine.Meta{Name: "test", Description: "a test"}, Script: script, Dialect: engine.ClaudeCode, Parent: engine.Parent{ID: "test"}, Ask: true,
	}}
}

func (p *process) start(req runs.Request) string {
	p.t.Helper()
	id, err := p.Start(p.t.Context(), req)
	require.NoError(p.t, err)
	return id
}

func (p *process) wait(id string) runs.Finished {
	p.t.Helper()
	fin, err := p.Wait(p.t.Context(), "", id)
	require.NoError(p.t, err)
	return fin
}

func (p *process) value(id string) string {
	p.t.Helper()
	fin := p.wait(id)
	require.NoError(p.t, fin.Err)
	return string(fin.Value)
}

func (p *process) resume(id string) string {
	p.t.Helper()
	id, err := p.Resume(p.t.Context(), "", id)
	require.NoError(p.t, err)
	return id
}

func (p *process) summary(id string) runs.Summary {
	p.t.Helper()
	rec, err := p.Find(p.t.Context(), "", id)
	require.NoError(p.t, err)
	return rec.Summary
}

func (p *process) awaitState(id string, state runs.State) {
	p.t.Helper()
	soon(p.t, func() bool { return p.summary(id).State == state })
}

func (p *process) answer(id string, seq int, value string) error {
	return p.Answer(p.t.Context(), "", id, seq, json.RawMessage(value))
}
