// Package tool offers workflows and the Ralph loop to a model, as plain values
// that any agent loop can mount.
//
// Give the model each [Tool]'s name, description and input schema, put its
// policy in the system prompt, and pass the model's arguments to Call. Package
// mcpserver does that for MCP clients.
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
)

// Tool is one thing that a model can call.
type Tool struct {
	Name string
	// Description tells the model how to use the tool, with this deployment's limits.
	Description string
	// Policy tells the model when to use it. It belongs in the system prompt.
	Policy string
	// InputSchema and OutputSchema are JSON Schemas of [Call.Input] and [Result.Structured].
	InputSchema, OutputSchema json.RawMessage
	// Call does one run, waits for it and closes it. Ending ctx cancels the run.
	// Calls may overlap.
	Call func(ctx context.Context, call Call) Result
}

// Call is one use of a tool. Only Input comes from the model.
type Call struct {
	Input json.RawMessage
	// OnEvent, if set, receives the run's events.
	OnEvent func(engine.Event)
	// Nested marks a call made by an agent of another run. It gets no audit record.
	Nested bool
}

// Result is a tool's answer.
type Result struct {
	// Text is what the model should be shown, cut to the configured length.
	Text string
	// IsError is true unless the run completed.
	IsError bool
	// Structured is {runId, agentsStarted, result} and whatever else there is to
	// report, with result as the script returned it. It is nil for an error.
	Structured json.RawMessage
	// Run is how the run ended. If the call was refused, it has only Err.
	Run Finished
}

// Config is what the host decides for one caller; a multi-tenant host makes
// tools for each tenant. Runner.Engine and Parent.ID are required.
type Config struct {
	Runner Runner
	Parent engine.Parent
	// Route and Limits are as in [engine.Request].
	Route  string
	Limits engine.Limits
	// TokenBudget, if positive, is each run's budget. A call may lower it.
	TokenBudget int64
	// Timeout, if positive, cancels a run that lasts longer.
	Timeout time.Duration
	// Host is stored with each run, as [runs.Request.Host]. No model sees it.
	Host json.RawMessage

	// Dialect is the one that the workflow tool teaches and runs.
	Dialect engine.Dialect
	// DetectDialect also runs a script that opens with Claude Code's header, in that dialect.
	DetectDialect bool
	// Workflows, if set, lets a call or a script name a saved workflow.
	Workflows engine.Resolver
	// MaxResultChars bounds the workflow tool's text, in UTF-16 units: 50,000.
	MaxResultChars int

	Ralph ralph.Config
	// MaxRalphResultChars bounds the ralph tool's text: 16,384.
	MaxRalphResultChars int
}

// Validate reports a mistake that would have every call refused.
func (c Config) Validate() error {
	if c.Runner.Engine == nil || c.Parent.ID == "" {
		return engine.Errorf(engine.ErrInvalidArgument, "the tools need an engine and a parent id")
	}
	if _, err := c.Runner.Engine.Limits().Lower(c.Limits); err != nil {
		return err
	}
	can, err := c.Runner.Engine.Capabilities(c.Route)
	if err == nil && c.TokenBudget > 0 && !can.Usage {
		return engine.Errorf(engine.ErrInvalidArgument, "a token budget needs a provider that reports usage, and this one does not")
	}
	return err
}

// Prepare gives a request, such as a stored one, this configuration's functions
// and settings in place of its own. A budget or a cap on agents or rounds stays
// only if it is lower. It reports false, and changes nothing, if the request is
// of another tenant or directory. It can serve as [runs.Config.Prepare].
func (c Config) Prepare(req *runs.Request) bool {
	if !c.owns(req.Parent) {
		return false
	}
	req.Parent, req.Route, req.Limits, req.Timeout, req.Host = c.Parent, c.Route, c.Limits, c.Timeout, c.Host
	if c.TokenBudget > 0 {
		req.TokenBudget = min(cmp.Or(max(req.TokenBudget, 0), c.TokenBudget), c.TokenBudget)
	}
	req.MaxAgents = atMost(req.MaxAgents, cmp.Or(c.Limits.MaxAgents, c.Runner.Engine.Limits().MaxAgents))
	if req.Loop == nil {
		req.Workflows = c.Workflows
		return true
	}
	req.Loop.Config = c.Ralph
	req.Loop.Config.Logger = cmp.Or(c.Ralph.Logger, c.Runner.Logger)
	req.Loop.MaxRounds = atMost(req.Loop.MaxRounds, c.Ralph.WithDefaults().MaxRounds)
	return true
}

// owns needs the directory as well as the tenant, since one person's servers
// for different projects share a store.
func (c Config) owns(parent engine.Parent) bool {
	return parent.Tenant == c.Parent.Tenant && parent.Dir == c.Parent.Dir
}

func atMost(n *int, most int) *int {
	if n == nil {
		return nil
	}
	return new(min(*n, most))
}

// request returns a new request with the host's settings, for a loop if one is given.
func (c Config) request(loop *runs.Loop) runs.Request {
	req := runs.Request{Request: engine.Request{Parent: c.Parent}, Loop: loop}
	c.Prepare(&req)
	return req
}

// caller makes a tool's Call out of the function that reads the input and runs it.
func (c Config) caller(maxChars int, run func(context.Context, Call) (Finished, error)) func(context.Context, Call) Result {
	return func(ctx context.Context, call Call) Result {
		var res Result
		if fin, err := run(ctx, call); err != nil {
			res = Refused(err)
		} else {
			res = render(fin)
		}
		res.Text = fit(res.Text, maxChars)
		return res
	}
}
