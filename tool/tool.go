// Package tool offers workflows and the Ralph loop to a model, as plain values
// that any agent loop can mount.
//
// Give the model each [Tool]'s name, description and input schema, put its
// policy in the system prompt, and pass the model's arguments to Call. Package
// mcpserver does that for MCP clients.
package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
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

// caller makes a tool's Call out of the function that reads the input and runs it.
func (c Config) caller(maxChars int, run func(context.Context, Call) (Finished, error)) func(context.Context, Call) Result {
	return func(ctx context.Context, call Call) Result {
		if c.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("the run took longer than %v", c.Timeout))
			defer cancel()
		}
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
