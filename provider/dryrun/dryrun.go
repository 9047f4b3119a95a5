// Package dryrun rehearses a workflow for free. It answers each agent() call
// with a placeholder, and works out how many agents a real run would use.
package dryrun

import (
	"context"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// Provider is an [engine.Provider] that runs nothing. It accepts every option
// and model, and uses no tokens.
//
// It holds each child until the script has asked for all that it can, and then
// answers the oldest. So the run goes as it would if agents were slow and took
// equally long, yet without waiting, and the same way every time. It needs to
// hear [Provider.Idle] for that, so a wrapper must pass the call on.
type Provider struct {
	other engine.Provider // the one that it stands in for, or nil

	mu     sync.Mutex
	runs   map[string]*rehearsal
	latest *rehearsal
}

// New returns a provider with an empty plan.
func New() *Provider { return &Provider{runs: make(map[string]*rehearsal)} }

// StandIn is [New] for the rehearsal of a run on another provider, which it never
// starts. It refuses what that one would, and notes what its agents would lack.
func StandIn(other engine.Provider) *Provider {
	p := New()
	p.other = other
	return p
}

// Capabilities implements [engine.Provider].
func (p *Provider) Capabilities() engine.Capabilities {
	has := engine.Capabilities{StructuredOutput: true, Usage: true, Effort: true, AgentType: true, Worktree: true, DisallowedTools: true}
	if p.other != nil {
		has = p.other.Capabilities()
	}
	has.ReadOnly, has.Web, has.Instant = true, false, true
	return has
}

// Start implements [engine.Provider].
func (p *Provider) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	if err := provider.Preflight(p.other, req); err != nil {
		return nil, err
	}
	c := &child{request: req, released: make(chan struct{})}
	r := p.update(req.RunID, func(r *rehearsal) { r.hold(c) })
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		select {
		case <-c.released:
			return answer(ctx, req, c.hints), nil
		case <-ctx.Done():
			p.mu.Lock()
			defer p.mu.Unlock()
			r.drop(c)
			return engine.Failed(engine.ReasonAborted, "the dry run was stopped"), nil
		}
	}), nil
}

// Idle is how the engine says that a script has made its calls so far and is
// waiting, with so many of them running or about to.
func (p *Provider) Idle(runID string, asked, running int) {
	p.update(runID, func(r *rehearsal) {
		r.informed = true
		r.reach(asked)
		r.expected = running
	})
}

// How long a run may stay unchanged before all its children are answered.
const (
	blindPatience = 5 * time.Millisecond // when there is no telling what it waits for
	slotPatience  = time.Second          // a quota may be keeping some children back
	forgetAfter   = time.Minute          // with none to answer: a provider is not told of a run's end
)

func (p *Provider) update(runID string, change func(*rehearsal)) *rehearsal {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.runs[runID]
	if r == nil {
		r = newRehearsal()
		r.watchdog = time.AfterFunc(forgetAfter, func() { p.unblock(runID, r) })
		p.runs[runID], p.latest = r, r
	}
	change(r)
	if r.expected > 0 && len(r.held) >= r.expected {
		r.release(1)
	}
	r.watch()
	return r
}

func (p *Provider) unblock(runID string, r *rehearsal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case time.Now().Before(r.deadline): // it changed as the timer fired
	case len(r.held) == 0:
		delete(p.runs, runID)
	default:
		r.starved = true
		r.release(len(r.held))
		r.watch()
	}
}

// forgetAll is for a provider whose runs have all been closed.
func (p *Provider) forgetAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.runs {
		r.watchdog.Stop()
	}
}
