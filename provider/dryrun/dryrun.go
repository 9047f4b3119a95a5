// Package dryrun rehearses a workflow for free. It answers each agent() call
// with a placeholder, and works out how many agents a real run would use.
package dryrun

import (
	"context"
	"sync"

	"github.com/corral-run/corral/engine"
)

// Provider is an [engine.Provider] that runs nothing. It accepts every option
// and model, and uses no tokens.
//
// It holds each child until the script has asked for all that it can, and then
// answers the oldest. So the run goes as it would if agents were slow and took
// equally long, yet without waiting, and the same way every time.
type Provider struct {
	mu   sync.Mutex
	runs map[string]*rehearsal
	plan Plan
}

// New returns a provider with an empty plan.
func New() *Provider { return &Provider{runs: make(map[string]*rehearsal)} }

// Capabilities implements [engine.Provider].
func (*Provider) Capabilities() engine.Capabilities {
	return engine.Capabilities{StructuredOutput: true, Usage: true, Effort: true, AgentType: true, Worktree: true}
}

// Start implements [engine.Provider].
func (p *Provider) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ChildFunc(func() (engine.AgentResult, error) { return answer(ctx, req, 0), nil }), nil
}

type rehearsal struct{}
