// Package mcpserver serves the workflow, ralph and runs tools over the Model Context
// Protocol: to one client on standard input and output, or to many tenants over HTTP.
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/httpd"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/tool"
)

// DefaultMaxRounds is the cap on Ralph's rounds where [tool.Config] sets none.
// The loop then also has the other options of [ralph.Unattended].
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
	o.MaxMessageBytes = cmp.Or(o.MaxMessageBytes, httpd.MessageBytes(limits.ScriptBytes, limits.ArgsBytes))
	o.MaxCalls = cmp.Or(o.MaxCalls, 64)
	return o
}

var (
	errClientCancelled = errors.New("the client cancelled the call")
	errClientGone      = errors.New("the client disconnected")
	// errShuttingDown leaves a run interrupted, where the others cancel it.
	errShuttingDown = engine.Errorf(engine.ErrInterrupted, "the server is shutting down")
)

// A server is the tools of one client or tenant, and the calls in progress.
type server struct {
	mcp    *mcp.Server
	opts   Options
	tools  tool.Config // with the server's defaults
	name   string      // the tenant's
	logger *slog.Logger
	// carrierOf finds what carries a call. The transport sets it.
	carrierOf func(*mcp.CallToolRequest) *carrier
	// onResult, if set, hears how each call ended.
	onResult func(toolName string, res tool.Result)

	mu      sync.Mutex
	calls   map[*call]struct{}
	closing bool
	running sync.WaitGroup
}

// A carrier takes a call's answer to the client: one HTTP request, or standard output.
type carrier struct {
	outbox
	ctx context.Context // ends if the client goes away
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
	if loop, defaults := &cfg.Ralph, ralph.Unattended(); loop.MaxRounds == 0 {
		loop.MaxRounds, loop.Retries = DefaultMaxRounds, cmp.Or(loop.Retries, defaults.Retries)
		loop.TrimReports, loop.StopWhenStalled = defaults.TrimReports, defaults.StopWhenStalled
	}
	cfg.Ralph.MaxRounds = min(cfg.Ralph.MaxRounds, cmp.Or(cfg.Limits.MaxAgents, limits.MaxAgents))
	can, err := cfg.Runner.Engine.Capabilities(cfg.Route)
	if err != nil {
		return nil, err
	}
	functions, _ := cfg.Runner.Engine.Functions(cfg.Parent.Tenant, cfg.Functions) // Validate has checked them
	readOnly := can.ReadOnly && !slices.ContainsFunc(functions, func(f engine.Function) bool { return !f.ReadOnly })
	tools, hints := []tool.Tool{tool.Workflow(cfg)}, []*mcp.ToolAnnotations{annotations(readOnly, can.Web || len(functions) > 0)}
	if ralph.CheckProvider(cfg.Runner.Engine, cfg.Route) == nil {
		// A check runs the host's command, which may do anything.
		tools, hints = append(tools, tool.Ralph(cfg)), append(hints, annotations(can.ReadOnly && cfg.Ralph.Verify == nil, can.Web))
	}
	if cfg.KeepsRuns() {
		// It can cancel a run. That deletes nothing, but stops an agent that may be halfway through a change.
		tools = append(tools, tool.Runs(cfg))
		hints = append(hints, &mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: new(!readOnly || cfg.Ralph.Verify != nil), OpenWorldHint: new(false)})
	}
	var policies []string
	for _, t := range tools {
		policies = append(policies, t.Policy)
	}

	s := &server{
		opts: opts.withDefaults(limits), tools: cfg, name: cfg.Parent.Tenant,
		logger: cmp.Or(cfg.Runner.Logger, slog.Default()), calls: map[*call]struct{}{},
	}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "corral", Version: s.opts.Version}, &mcp.ServerOptions{
		Instructions: strings.Join(policies, "\n\n"),
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, // the list never changes
	})
	for i, t := range tools {
		s.mcp.AddTool(&mcp.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema, OutputSchema: t.OutputSchema, Annotations: hints[i]},
			func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return s.handle(ctx, t, req), nil
			})
	}
	return s, nil
}

// annotations tell a client what a call may do, so that it knows whether to ask
// its user first. Agents that can change things may run commands, and so reach anything.
func annotations(readOnly, web bool) *mcp.ToolAnnotations {
	return &mcp.ToolAnnotations{
		ReadOnlyHint: readOnly, IdempotentHint: readOnly,
		DestructiveHint: new(!readOnly), OpenWorldHint: new(web || !readOnly),
	}
}

func (s *server) handle(ctx context.Context, t tool.Tool, req *mcp.CallToolRequest) *mcp.CallToolResult {
	progress := newProgress(ctx, req, s.opts.Heartbeat)
	// The client may be slow to take the last of the progress. By then the run
	// is closed, and the tenant has been charged for all that is left of it.
	defer progress.stop()
	toolCall := tool.Call{Input: argumentsOf(req), Nested: s.opts.Nested}
	progress.listen(&toolCall, s.tools.Runner.Runs != nil)
	asked := elicit(req, &toolCall)
	res := s.run(ctx, t, req, toolCall)
	if asked.next != nil && !res.IsError {
		return asked.next
	}
	if s.onResult != nil {
		s.onResult(t.Name, res)
	}

	p := newParcel(toolCall.Input, res)
	p.size += progress.unsent()
	refund := s.tools.Runner.Engine.Hold(s.name, p.size)
	runID, completed, resumable := res.Run.RunID, res.Run.StopReason == engine.Completed, res.Run.Resumable // so that res is not kept too
	p.done = func(delivered bool) {
		refund()
		if !delivered && completed {
			s.logger.Warn("the client did not read a run's result", "tenant", s.name, "run", runID, "resumable", resumable)
		}
	}
	return s.carrierOf(req).put(p)
}

func (s *server) run(requestCtx context.Context, t tool.Tool, req *mcp.CallToolRequest, toolCall tool.Call) (res tool.Result) {
	defer func() { // the SDK would let one call end the process
		if p := recover(); p != nil {
			s.logger.Error("a tool call panicked", "tool", t.Name, "panic", p)
			res = tool.Result{Text: "The call failed because of a fault in the server.", IsError: true}
		}
	}()
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(requestCtx))
	defer cancel(nil)
	defer context.AfterFunc(requestCtx, func() { cancel(errClientCancelled) })()
	defer context.AfterFunc(s.carrierOf(req).ctx, func() { cancel(errClientGone) })()

	c := &call{req.Session, cancel}
	if err := s.admit(c); err != nil {
		return tool.Refused(err)
	}
	defer s.release(c)
	return t.Call(ctx, toolCall)
}

func (s *server) admit(c *call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing:
		return engine.Errorf(engine.ErrOverloaded, "%s", errShuttingDown.Message)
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

// cancelCalls ends the calls of one session, or with an empty id those of all.
func (s *server) cancelCalls(sessionID string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.calls {
		if sessionID == "" || c.session.ID() == sessionID {
			c.cancel(cause)
		}
	}
}
