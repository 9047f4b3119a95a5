package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/apitest"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/mcpserver"
)

const (
	acmeToken     = "the-token-of-acme"
	globexToken   = "the-token-of-globex"
	operatorToken = "the-token-of-the-operator"
	modelToken    = "the-token-of-acme-for-mcp"
)

var silent = slog.New(slog.DiscardHandler)

// A site is a database that replicas share. Its agents each use ten tokens and echo
// their prompts, except that "fail …" fails, "hang …" waits for the gate, and
// "flaky …" has a retry. Only acme has the function ticket, which needs approval.
type site struct {
	t    *testing.T
	path string
	gate chan struct{}
	paid atomic.Int64
}

func newSite(t *testing.T) *site {
	return &site{t: t, path: filepath.Join(t.TempDir(), "runs.db"), gate: make(chan struct{})}
}

func (*site) Capabilities() engine.Capabilities {
	return engine.Capabilities{Usage: true, StructuredOutput: true}
}

func (s *site) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		s.paid.Add(1)
		req.Report(engine.Step{Kind: engine.StepTool, Tool: "Read", Text: "notes.md"})
		req.ReportUsage(engine.Usage{InputTokens: 7, OutputTokens: 3, Model: req.Model, Cost: engine.Dollars(0.25)})
		switch verb, _, _ := strings.Cut(req.Prompt, " "); {
		case req.Schema != nil:
			return engine.AgentResult{Value: []byte(`{"status":"complete","summary":"done","evidence":["tests pass"],"nextSteps":[],"blocker":""}`)}, nil
		case verb == "fail":
			return engine.Failed(engine.ReasonError, "it broke"), nil
		case verb == "flaky":
			req.Report(engine.Step{Kind: engine.StepRetry, Text: "503"})
		case verb == "hang":
			select {
			case <-s.gate:
			case <-ctx.Done():
				return engine.AgentResult{}, ctx.Err()
			}
		}
		return engine.AgentResult{Text: req.Prompt}, nil
	}), nil
}

// A replica is a client of its server, as acme.
type replica struct {
	apitest.Client
	store   *sqlite.Store
	manager *runs.Manager
	stop    func()
}

func (s *site) replica(adjust ...func(*Config, *runs.Config)) *replica {
	t := s.t
	store, err := sqlite.Open(s.path)
	require.NoError(t, err)
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"site": s}, Logger: silent})
	require.NoError(t, err)

	var srv *Server
	cfg := Config{HTTPConfig: mcpserver.HTTPConfig{MetricsToken: operatorToken}, MCPTokens: map[string]string{"acme": modelToken}}
	managing := runs.Config{Store: store, Logger: silent, Prepare: func(req *runs.Request) bool { return srv.Prepare(req) }}
	for _, change := range adjust {
		change(&cfg, &managing)
	}
	manager := runs.New(eng, managing)
	tenant := func(name, token string, functions ...engine.Function) mcpserver.Tenant {
		return mcpserver.Tenant{Tokens: []string{token}, Tools: tool.Config{
			Runner: tool.Runner{Engine: eng, Runs: manager, Logger: silent}, Parent: engine.Parent{ID: "test", Tenant: name, Dir: filepath.Join(filepath.Dir(s.path), name)},
			Ask: true, DetectDialect: true, Functions: functions, Host: json.RawMessage(`"the host's own"`),
		}}
	}
	ticket := engine.Func("ticket", "Opens a ticket", func(_ context.Context, _ engine.Call, in struct{ Title string }) (string, error) {
		return "opened " + in.Title, nil
	})
	ticket.Approval = true
	cfg.Tenants = []mcpserver.Tenant{tenant("acme", acmeToken, ticket), tenant("globex", globexToken)}
	srv, err = New(cfg)
	require.NoError(t, err)

	r := &replica{store: store, manager: manager}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { manager.Serve(ctx) })
	r.Client = serve(ctx, t, srv, &running)
	r.Token, r.stop = acmeToken, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		_ = store.Close()
	})
	t.Cleanup(r.stop)
	return r
}

// serve returns a client that holds every answer to the OpenAPI document.
func serve(ctx context.Context, t *testing.T, srv *Server, running *sync.WaitGroup) apitest.Client {
	listener, err := mcpserver.Listen("0")
	require.NoError(t, err)
	running.Go(func() { assert.NoError(t, srv.Serve(ctx, listener)) })
	return apitest.Client{T: t, URL: "http://" + listener.Addr().String(), Check: conformance(t)} //nolint:bodyclose // it makes no request
}

func (r *replica) as(token string) apitest.Client {
	c := r.Client
	c.Token = token
	return c
}

func refusedWith(t *testing.T, answer apitest.Answer, status int, code string) {
	t.Helper()
	assert.Equal(t, []any{status, code}, []any{answer.Status, answer.Get("error.code").Str}, answer.Raw)
}
