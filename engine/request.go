package engine

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
)

// Request asks for one run. Meta, Script and Parent are required.
type Request struct {
	Meta Meta
	// Script is the body of an async function.
	Script  string
	Dialect Dialect
	// Args is the script's args: any JSON, or nil for undefined.
	Args   json.RawMessage
	Parent Parent

	// ID names the run in events and requests. The default is [NewRunID].
	ID string
	// Route picks one of the engine's providers, unseen by the script.
	Route string
	// Limits lowers the engine's limits for this run. Zero fields keep them.
	Limits Limits
	// MaxAgents is Limits.MaxAgents for a cap that comes from outside, where 0
	// is a mistake and not a default: if set, it must be at least 1.
	MaxAgents *int
	// TokenBudget, if positive, ends the run once its children have used that
	// many tokens. The provider must declare [Capabilities.Usage].
	TokenBudget int64

	// OnEvent receives the run's events in order, on a goroutine of their own.
	OnEvent func(Event)
	// BeforeAgent, if set, is called with the run's context as each live agent is about
	// to start. If the run has ended by the time it returns, the agent does not start.
	BeforeAgent func(context.Context)
	// Log, if set, keeps what the run does, and has what earlier attempts did.
	Log Log
	// Functions adds to the engine's, for this run.
	Functions []Function
	// ThrowFailures makes agent() throw an ordinary error that says why its child
	// failed, where it would give null.
	ThrowFailures bool
	// Ask gives the script ask(). Someone must then follow the run's questions, and
	// call [Run.Answer]. The same goes for functions that need approval.
	Ask bool
	// Workflows resolves the names given to workflow(). See [SavedWorkflows].
	Workflows Resolver
}

// Parent is who a run and its children work for.
type Parent struct {
	ID     string // required
	Dir    string // the children's working directory
	Tenant string // whose quota the run counts against
}

// A Workflow is a script with its meta, as [Load] reads it from a file.
type Workflow struct {
	Meta    Meta
	Script  string
	Dialect Dialect
}

// A Resolver finds a workflow by a name that a script chose.
type Resolver func(ctx context.Context, name string) (Workflow, error)

// NewRunID returns a random id that is safe as a file name and as an argument.
func NewRunID() string {
	var id [10]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}
