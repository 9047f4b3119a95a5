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
	// Call does what the model asked. Ending ctx cancels a run that the call started
	// and is waiting for, or interrupts it as [runs.Manager.Run] does. Calls may overlap.
	Call func(ctx context.Context, call Call) Result
}

// Call is one use of a tool. Only Input comes from the model.
type Call struct {
	Input json.RawMessage
	// OnEvent, if set, receives the events of a run that the call starts and waits for.
	OnEvent func(engine.Event)
	// OnEntry, if set, receives the log of any run that the call waits for, from its
	// start. [runs.Status.Apply] turns that into a status.
	OnEntry func(engine.Entry)
	// Nested marks a call made by an agent of another run. Its run gets no audit
	// record, and cannot be left in the background.
	Nested bool
	// Ask, if set, puts a question of the run to a person, never to a model, and returns
	// their answer as JSON. Its context ends if the question is closed meanwhile. Without
	// an answer the call returns, and its run waits in the background; a run that is
	// not kept is cancelled.
	Ask func(context.Context, Question) (json.RawMessage, error)
	// Continue is the id of the run that this very call left waiting before. The
	// call then waits for that run, and starts none.
	Continue string
}

// Result is a tool's answer.
type Result struct {
	// Text is what the model should be shown, cut to the configured length.
	Text string
	// IsError is true if the call was refused, or its run stopped without completing.
	IsError bool
	// Structured is {runId, agentsStarted, result} and whatever else there is to
	// report, with result as the script returned it. A run that is still going has
	// a state in place of a result. It is nil for an error.
	Structured json.RawMessage
	// Run is how the run ended, if the call started it and waited for it. Otherwise
	// it has only the RunID, if there is one, or the Err of a refusal.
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
	// NoContent keeps only each run's record, so the tools are as they are without a store.
	NoContent bool
	// Host is stored with each run, as [runs.Request.Host]. No model sees it.
	Host json.RawMessage
	// OnEnd, if set, is called once for each run that ends while these tools have it,
	// in the background too. An interrupted run has not ended.
	OnEnd func(Finished)

	// Dialect is the one that the workflow tool teaches and runs.
	Dialect engine.Dialect
	// DetectDialect also runs a script that opens with Claude Code's header, in that dialect.
	DetectDialect bool
	// Workflows, if set, lets a call or a script name a saved workflow.
	Workflows engine.Resolver
	// Functions adds to the engine's, for these tools. The description teaches them all.
	Functions []engine.Function
	// Ask gives scripts ask(). [Call.Ask] or [runs.Manager.Answer] answers it.
	Ask bool
	// HowToAnswer, if set, says what a person can do to answer a run that was left waiting.
	HowToAnswer func(runID string) string
	// MaxResultChars bounds the text of the workflow and runs tools, in UTF-16 units: 50,000.
	MaxResultChars int

	Ralph ralph.Config
	// MaxRalphResultChars bounds the ralph tool's text: 16,384.
	MaxRalphResultChars int
}

func (c Config) withDefaults() *Config {
	c.MaxResultChars = cmp.Or(c.MaxResultChars, 50_000)
	c.MaxRalphResultChars = cmp.Or(c.MaxRalphResultChars, 16_384)
	return &c
}

// KeepsRuns reports whether runs can be left in the background, looked up and resumed.
func (c Config) KeepsRuns() bool { return c.Runner.Runs != nil && !c.NoContent }

// Validate reports a mistake that would have every call refused.
func (c Config) Validate() error {
	if c.Runner.Engine == nil || c.Parent.ID == "" {
		return engine.Errorf(engine.ErrInvalidArgument, "the tools need an engine and a parent id")
	}
	if _, err := c.Runner.Engine.Limits().Lower(c.Limits); err != nil {
		return err
	}
	if _, err := c.Runner.Engine.Functions(c.Parent.Tenant, c.Functions); err != nil {
		return err
	}
	can, err := c.Runner.Engine.Capabilities(c.Route)
	if err == nil && c.TokenBudget > 0 && !can.Usage && c.Runner.Engine.HasAgents() {
		return engine.Errorf(engine.ErrInvalidArgument, "a token budget needs a provider that reports usage, and this one does not")
	}
	return err
}

// Prepare gives a request, such as a stored one, this configuration's functions
// and settings in place of its own. A budget or a cap on agents or rounds stays
// only if it is lower. It reports false, and changes nothing, if the request is
// of another tenant or directory. It can serve as [runs.Config.Prepare].
func (c Config) Prepare(req *runs.Request) bool {
	if req.Parent.Tenant != c.Parent.Tenant || req.Parent.Dir != c.Parent.Dir {
		return false
	}
	req.Parent, req.Route, req.Limits, req.Timeout = c.Parent, c.Route, c.Limits, c.Timeout
	req.Host, req.NoContent = c.Host, c.NoContent
	if onEnd := c.OnEnd; onEnd != nil {
		req.OnEnd = func(fin Finished) {
			if fin.State().Ended() {
				onEnd(fin)
			}
		}
	}
	if c.TokenBudget > 0 {
		req.TokenBudget = min(cmp.Or(max(req.TokenBudget, 0), c.TokenBudget), c.TokenBudget)
	}
	req.MaxAgents = atMost(req.MaxAgents, cmp.Or(c.Limits.MaxAgents, c.Runner.Engine.Limits().MaxAgents))
	if req.Loop == nil {
		req.Workflows, req.Functions, req.Ask = c.Workflows, c.Functions, c.Ask
		return true
	}
	req.Loop.Config = c.Ralph
	req.Loop.Config.Logger = cmp.Or(c.Ralph.Logger, c.Runner.Logger)
	req.Loop.MaxRounds = atMost(req.Loop.MaxRounds, c.Ralph.WithDefaults().MaxRounds)
	return true
}

func atMost(n *int, most int) *int {
	if n == nil {
		return nil
	}
	return new(min(*n, most))
}
