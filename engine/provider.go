package engine

import (
	"context"
	"encoding/json"
)

// A Provider is one way to run an agent. Its methods are called concurrently.
// A panic in a provider or its child fails only the call that caused it.
type Provider interface {
	Capabilities() Capabilities
	// Start begins one child, which must stop soon after ctx ends. An error
	// reaches the script as AGENT_START, unless it is an [*Error] with the code
	// UNSUPPORTED_OPTION or UNSUPPORTED_SCHEMA, which is kept.
	Start(ctx context.Context, req AgentRequest) (Child, error)
}

// A Child is a running agent.
type Child interface {
	// Wait is called once. The child's own failure is a result (see [Failed]);
	// an error means that the provider broke, and is AGENT_RESULT, with the
	// same exceptions as an error from Start.
	Wait() (AgentResult, error)
	// Close is called exactly once: after Wait returns, or while it is still
	// blocked if the child's context has ended.
	Close() error
}

// An Identifier is a [Provider] that can say what would answer a request: the
// resolved service, model or command, and the permissions. A resumed run reuses
// an answer only under the same identity. Identify must be quick, and its
// errors are read as those of Start. Only a hash of the identity is stored.
//
// Other providers are identified by their route and the names that the script gave.
type Identifier interface {
	Identify(req AgentRequest) (string, error)
}

// A Confiner is a [Provider] some of whose agents can change nothing, though
// others can. A retry reuses the answers of those more freely.
type Confiner interface {
	ReadOnly(req AgentRequest) bool
}

// A Rehearser is the [Provider] of a dry run. It stands in for functions and
// people too, with a value that fits a schema, or with a string if that is nil.
type Rehearser interface {
	Placeholder(ctx context.Context, schema json.RawMessage) (json.RawMessage, error)
}

// An Idler is a [Provider] that wants to know when a script has gone as far as
// it can without another answer. Idle is given how many calls the run has made,
// and how many of them are running or about to start. It must be quick.
type Idler interface {
	Idle(runID string, asked, running int)
}

// Capabilities is what a provider declares. The engine refuses a call that
// needs anything else. There is nothing to declare for the model and its vendor:
// every provider is given those, and must judge them itself.
type Capabilities struct {
	StructuredOutput bool // honours AgentRequest.Schema
	InheritsContext  bool // children see the parent's conversation
	Usage            bool // calls AgentRequest.ReportUsage
	Effort           bool // honours AgentRequest.Effort
	AgentType        bool // honours AgentRequest.AgentType
	Worktree         bool // honours AgentRequest.Worktree
	DisallowedTools  bool // enforces AgentRequest.DisallowedTools and CommandClamp
	ReadOnly         bool // children can change nothing
	Instant          bool // it is a dry run: timers do not wait, and no function is called or person asked
	Web              bool // children can reach the web; any that are not ReadOnly may
}

// AgentRequest is one agent() call. All but RunID, Seq, Key and Parent is the
// script's text, and hostile. An unpaired UTF-16 surrogate in a string is kept
// as three bytes (WTF-8).
type AgentRequest struct {
	RunID string
	Seq   int // from 1, in the order of the script's calls
	// Key is the same when the call is made again, after a crash or in a retry.
	Key    string
	Parent Parent

	Prompt    string
	Label     string
	Phase     string
	Schema    json.RawMessage // nil if the script wants text
	Provider  string          // the model's vendor, never the route
	Model     string
	Effort    string
	AgentType string
	Worktree  bool // isolation: 'worktree'
	// DisallowedTools are tools that the child must not have, as Claude Code
	// names them: Write, say, or Bash(rm:*).
	DisallowedTools []string
	// CommandClamp, unless it is nil, holds the child's commands to these rules,
	// such as Bash(go test:*). It is the option bashCommandClamp.
	CommandClamp []string
	Options      json.RawMessage // the options as the script wrote them, or nil

	// These receive what ReportUsage, Report, Note and WaitOut are given.
	OnUsage func(Usage)
	OnStep  func(Step) // nil if nobody keeps the transcript
	OnNote  func(string)
	OnLimit func(context.Context, UsageLimit) error
}

// ReportUsage adds the tokens of one model call to the run. If that exhausts
// the budget, the child's context has ended by the time it returns.
func (r AgentRequest) ReportUsage(u Usage) {
	if r.OnUsage != nil {
		r.OnUsage(u)
	}
}

// Report adds a step to the agent's transcript, which the engine keeps within bounds.
func (r AgentRequest) Report(step Step) {
	if r.OnStep != nil {
		r.OnStep(step)
	}
}

// Note tells the run's holder of something that the child left behind, or had
// to do without. It goes to [Result.Notes], where equal notes become one with a
// count, or to the engine's logger once the run has settled.
func (r AgentRequest) Note(message string) {
	if r.OnNote != nil {
		r.OnNote(message)
	}
}

// WaitOut pauses all of the provider's agents for a limit that this one has met,
// and returns nil when it is time to try again. The wait does not count against
// the agent's timeout. If the limit lasts beyond [Limits.MaxWait], the run ends
// with USAGE_LIMIT. The child should return any error that it gets.
//
// With the zero limit, WaitOut waits only for one that another agent has met.
// Call it so before each model call; the engine does before it starts a child.
func (r AgentRequest) WaitOut(ctx context.Context, limit UsageLimit) error {
	if r.OnLimit != nil {
		return r.OnLimit(ctx, limit)
	}
	if limit == (UsageLimit{}) {
		return nil
	}
	return limit // no run is there to say how long it would wait
}

// AgentResult is how a child ended.
type AgentResult struct {
	// Text is the child's final text blocks, joined.
	Text string
	// Value is its structured answer, when the request had a schema.
	Value json.RawMessage
	// Failure is empty for a child that completed. Otherwise the script gets
	// null, and Message says why.
	Failure Reason
	Message string
}

// Failed returns the result of a child that did not complete.
func Failed(reason Reason, message string) AgentResult {
	return AgentResult{Failure: reason, Message: message}
}

// A Reason says why a child failed. Providers may add their own.
type Reason string

// The reasons that the engine and the bundled providers give.
const (
	ReasonError         Reason = "error"
	ReasonMaxTokens     Reason = "max-tokens"
	ReasonMaxTurns      Reason = "max-turns"
	ReasonRefusal       Reason = "refusal"
	ReasonAborted       Reason = "aborted"
	ReasonTimeout       Reason = "timeout"
	ReasonInvalidOutput Reason = "invalid-output"
	ReasonTooLarge      Reason = "too-large"
	ReasonEmpty         Reason = "empty-answer"
	ReasonContext       Reason = "context-overflow"
)

// ProviderFunc is a plain function used as a [Provider]. It declares structured
// output and a fresh context, and must return soon after ctx ends. It is given
// whatever model and vendor the script names, and should refuse one that it does
// not serve with an [*Error] whose code is UNSUPPORTED_OPTION.
type ProviderFunc func(ctx context.Context, req AgentRequest) (AgentResult, error)

// Capabilities implements [Provider].
func (ProviderFunc) Capabilities() Capabilities { return Capabilities{StructuredOutput: true} }

// Start implements [Provider].
func (f ProviderFunc) Start(ctx context.Context, req AgentRequest) (Child, error) {
	return ChildFunc(func() (AgentResult, error) { return f(ctx, req) }), nil
}

// ChildFunc is a [Child] that does all its work in Wait and has nothing to close.
type ChildFunc func() (AgentResult, error)

// Wait implements [Child].
func (f ChildFunc) Wait() (AgentResult, error) { return f() }

// Close implements [Child].
func (ChildFunc) Close() error { return nil }
