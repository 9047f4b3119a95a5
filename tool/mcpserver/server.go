// Package mcpserver serves the workflow and ralph tools over the Model Context
// Protocol: to one client on standard input and output, or to many tenants over HTTP.
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/tool"
)

// DefaultMaxRounds is the cap on Ralph's rounds where [tool.Config] sets none.
const DefaultMaxRounds = 64

// Options are the settings of either transport. Zero means the default.
type Options struct {
	// Version is the server's, as clients are told it.
	Version string
	// Heartbeat is the longest that a call goes without a progress notification,
	// if its client asked for them: 10 seconds.
	Heartbeat time.Duration
	// MaxMessageBytes bounds one message from a client. The default leaves room
	// for the largest script and args that the engine accepts.
	MaxMessageBytes int64
	// MaxCalls bounds the calls in progress for one client or tenant: 64.
	MaxCalls int
	// Nested says that the client is an agent of another run; see [tool.Call].
	Nested bool
}

func (o Options) withDefaults(limits engine.Limits) Options {
	o.Version = cmp.Or(o.Version, "devel")
	o.Heartbeat = cmp.Or(o.Heartbeat, 10*time.Second)
	o.MaxMessageBytes = cmp.Or(o.MaxMessageBytes, int64(2*limits.ScriptBytes+limits.ArgsBytes+1<<20))
	o.MaxCalls = cmp.Or(o.MaxCalls, 64)
	return o
}

var (
	errClientCancelled = errors.New("the client cancelled the call")
	errClientGone      = errors.New("the client disconnected")
	errShuttingDown    = errors.New("the server is shutting down")
)

// A server is the tools of one client or tenant, and the calls in progress.
type server struct {
	mcp    *mcp.Server
	opts   Options
	logger *slog.Logger
	// onResult, if set, hears how each call ended.
	onResult func(toolName string, res tool.Result)

	mu      sync.Mutex
	calls   map[*call]struct{}
	closing bool
	running sync.WaitGroup
}

type call struct {
	session *mcp.ServerSession
	cancel  context.CancelCauseFunc
}

func newServer(cfg tool.Config, opts Options) (*server, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	limits := cfg.Runner.Engine.Limits()
	cfg.Ralph.MaxRounds = min(cmp.Or(cfg.Ralph.MaxRounds, DefaultMaxRounds), cmp.Or(cfg.Limits.MaxAgents, limits.MaxAgents))
	tools := []tool.Tool{tool.Workflow(cfg)}
	if ralph.CheckProvider(cfg.Runner.Engine, cfg.Route) == nil {
		tools = append(tools, tool.Ralph(cfg))
	}
	var policies []string
	for _, t := range tools {
		policies = append(policies, t.Policy)
	}

	s := &server{opts: opts.withDefaults(limits), logger: cmp.Or(cfg.Runner.Logger, slog.Default()), calls: map[*call]struct{}{}}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "corral", Version: s.opts.Version}, &mcp.ServerOptions{
		Instructions: strings.Join(policies, "\n\n"),
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, // the list never changes
	})
	for _, t := range tools {
		s.mcp.AddTool(&mcp.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema, OutputSchema: t.OutputSchema},
			func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return s.handle(ctx, t, req), nil
			})
	}
	return s, nil
}

func (s *server) handle(ctx context.Context, t tool.Tool, req *mcp.CallToolRequest) *mcp.CallToolResult {
	progress := newProgress(ctx, req, s.opts.Heartbeat)
	res := s.run(ctx, t, req, progress.listener())
	// The run is closed by now, so a client that has stopped reading holds nothing else.
	progress.stop()
	if s.onResult != nil {
		s.onResult(t.Name, res)
	}
	answer := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: res.Text}}, IsError: res.IsError}
	if res.Structured != nil {
		answer.StructuredContent = res.Structured
	}
	return answer
}

func (s *server) run(requestCtx context.Context, t tool.Tool, req *mcp.CallToolRequest, onEvent func(engine.Event)) (res tool.Result) {
	defer func() { // the SDK would let one call end the process
		if p := recover(); p != nil {
			s.logger.Error("a tool call panicked", "tool", t.Name, "panic", p)
			res = tool.Result{Text: "The call failed because of a fault in the server.", IsError: true}
		}
	}()
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(requestCtx))
	defer cancel(nil)
	defer context.AfterFunc(requestCtx, func() { cancel(errClientCancelled) })()
	if carrier := carrierOf(req); carrier != nil {
		defer context.AfterFunc(carrier, func() { cancel(errClientGone) })()
	}

	c := &call{req.Session, cancel}
	if err := s.admit(c); err != nil {
		return tool.Refused(err)
	}
	defer s.release(c)
	return t.Call(ctx, tool.Call{Input: req.Params.Arguments, OnEvent: onEvent, Nested: s.opts.Nested})
}

func (s *server) admit(c *call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing:
		return engine.Errorf(engine.ErrOverloaded, "%w", errShuttingDown)
	case len(s.calls) >= s.opts.MaxCalls:
		return engine.Errorf(engine.ErrOverloaded, "%d calls are in progress already; try again when one has ended", len(s.calls))
	}
	s.calls[c] = struct{}{}
	s.running.Add(1)
	return nil
}

func (s *server) release(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, c)
	s.running.Done()
}

// refuseCalls lets the calls in progress go on, and admits no more.
func (s *server) refuseCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
}

// cancelCalls cancels the calls of one session, or with an empty id those of all.
func (s *server) cancelCalls(sessionID string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.calls {
		if sessionID == "" || c.session.ID() == sessionID {
			c.cancel(cause)
		}
	}
}
