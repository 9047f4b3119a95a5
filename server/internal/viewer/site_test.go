//go:build integration

package viewer_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/apitest"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
	"github.com/corral-run/corral/server"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/mcpserver"
)

const tenant, token = "acme", "the-token-of-acme"

var silent = slog.New(slog.DiscardHandler)

// A site is a real server, which can be stopped and started at one address. Its
// function ticket needs approval, and its Ralph check fails the first time.
type site struct {
	apitest.Client
	t       *testing.T
	dir     string
	manager *runs.Manager
	stop    func()

	// agent plays every agent. The default is obey.
	agent           engine.ProviderFunc
	gates           sync.Map
	tickets, checks atomic.Int32
}

func newSite(t *testing.T) *site {
	s := &site{Client: apitest.Client{T: t, URL: "http://127.0.0.1:0", Token: token}, t: t, dir: t.TempDir()}
	s.agent = s.obey
	s.listen()
	return s
}

func (s *site) listen() {
	store, err := sqlite.Open(filepath.Join(s.dir, "runs.db"))
	require.NoError(s.t, err)
	eng, err := engine.New(engine.Config{
		Providers: map[string]engine.Provider{"site": s}, Logger: silent, Limits: engine.Limits{MaxAgents: 10_000},
		Functions: []engine.Function{{Name: "ticket", Description: "Opens a ticket", Approval: true, Run: s.ticket}},
	})
	require.NoError(s.t, err)
	var srv *server.Server
	manager := runs.New(eng, runs.Config{Store: store, Logger: silent, Prepare: func(req *runs.Request) bool { return srv.Prepare(req) }})
	srv, err = server.New(server.Config{HTTPConfig: mcpserver.HTTPConfig{Tenants: []mcpserver.Tenant{{Tokens: []string{token}, Tools: tool.Config{
		Runner: tool.Runner{Engine: eng, Runs: manager, Logger: silent}, Parent: engine.Parent{ID: "test", Tenant: tenant, Dir: s.dir},
		Ask: true, DetectDialect: true, Ralph: ralph.Config{Verify: s.check},
	}}}}})
	require.NoError(s.t, err)
	listener, err := net.Listen("tcp", strings.TrimPrefix(s.URL, "http://"))
	require.NoError(s.t, err)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { manager.Serve(ctx) })
	running.Go(func() { assert.NoError(s.t, srv.Serve(ctx, listener)) })
	s.URL, s.manager = "http://"+listener.Addr().String(), manager
	s.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		assert.NoError(s.t, store.Close())
	})
	s.t.Cleanup(s.stop)
}

func (s *site) ticket(_ context.Context, _ engine.Call, input json.RawMessage) (json.RawMessage, error) {
	s.tickets.Add(1)
	return input, nil
}

func (s *site) check(context.Context, engine.Parent) error {
	if s.checks.Add(1) == 1 {
		return errors.New("exit status 1\n--- FAIL: TestRefund (0.02s)\n    refund_test.go:41: got 1999, want 2000")
	}
	return nil
}

func (*site) Capabilities() engine.Capabilities {
	return engine.Capabilities{Usage: true, StructuredOutput: true}
}

func (s *site) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return s.agent.Start(ctx, req)
}

// obey echoes its prompt, except that "fail" fails after a retry, and "hold NAME" first waits for that gate.
func (s *site) obey(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	req.ReportUsage(engine.Usage{InputTokens: 700, OutputTokens: 300, Model: "small", Cost: engine.Dollars(0.25)})
	req.Report(engine.Step{Kind: engine.StepTool, Tool: "Read", Text: "notes.md"})
	switch verb, name, _ := strings.Cut(req.Prompt, " "); verb {
	case "fail":
		req.Report(engine.Step{Kind: engine.StepResult, Text: "no such file", Failed: true})
		req.Report(engine.Step{Kind: engine.StepRetry, Text: "503 from the model"})
		return engine.Failed(engine.ReasonMaxTurns, "it used all of its 30 turns"), nil
	case "hold":
		select {
		case <-s.gate(name):
		case <-ctx.Done():
			return engine.AgentResult{}, ctx.Err()
		}
	}
	return engine.AgentResult{Text: req.Prompt}, nil
}

func (s *site) gate(name string) chan struct{} {
	gate, _ := s.gates.LoadOrStore(name, make(chan struct{}))
	return gate.(chan struct{})
}

func (s *site) release(name string) { close(s.gate(name)) }

// run starts a script and returns its id.
func (s *site) run(name, script string) string {
	return s.post(map[string]any{"script": script, "meta": engine.Meta{Name: name, Description: "A test"}})
}

func (s *site) post(request map[string]any) string {
	return s.OK("POST", "/v1/runs", string(jsontext.Marshal(request))).Get("runId").Str
}

// value waits for a run to end, and returns its value as it is spelled.
func (s *site) value(id string) string { return s.Finish("/v1/runs/" + id).Get("value").Raw }
