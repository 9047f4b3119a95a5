package engine

import (
	"context"
	"errors"
	"sync"
)

// A Recoverer is a [Provider] whose agents can outlive the process that started
// them, so that a recovered run takes them up again, and does not pay twice.
type Recoverer interface {
	// StartRecoverable is called in place of Start, in a run that could be recovered.
	// If the cause of ctx is [ErrInterrupted], the child should leave its agent running.
	StartRecoverable(ctx context.Context, req AgentRequest, rec Recovery) (Child, error)
	// Abandon stops the agent behind a handle, if it is still running, since its run
	// has ended without it. It must return within a few seconds.
	Abandon(handle string)
}

// A Recovery ties a call to its agent from one attempt of a run to the next. A run
// that retries another gets none of that one's handles.
type Recovery struct {
	// Handle is the last that was kept for this call, or empty if there is none.
	Handle string
	// Spent is the usage that the log has had since then, by model. It is counted already.
	Spent []Usage
	// Budgeted says that the run has a token budget, which only a live host enforces.
	Budgeted bool
	// Keep returns once the log has a short text by which the agent can be found again.
	Keep func(handle string) error
}

// A detached is an agent that an earlier attempt left behind.
type detached struct {
	route, handle string
	spent         []Usage
}

// strays are the agents of earlier attempts that no call has taken up yet.
type strays struct {
	mu    sync.Mutex
	byKey map[string]*detached
}

// straysOf returns nil if the entries leave none.
func straysOf(entries []Entry) *strays {
	byKey, keys := map[string]*detached{}, map[int]string{}
	for i := range entries {
		e := &entries[i]
		if e.Seq > 0 && e.Key != "" {
			keys[e.Seq] = e.Key // usage has only the number
		}
		switch d := byKey[keys[e.Seq]]; {
		case e.Type == EntryHandle:
			byKey[e.Key] = &detached{route: e.Label, handle: e.Title}
		case e.Type == EntryUsage && d != nil:
			d.spent = AddByModel(d.spent, e.Usage)
		case e.Ends():
			delete(byKey, e.Key)
		}
	}
	if len(byKey) == 0 {
		return nil
	}
	return &strays{byKey: byKey}
}

// take hands a call the agent that it had on the same route, if any.
func (s *strays) take(key, route string) detached {
	if s == nil {
		return detached{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.byKey[key]
	if d == nil || d.route != route {
		return detached{}
	}
	delete(s.byKey, key)
	return *d
}

// Abandon stops the agents that a run's log shows to be still at work elsewhere. It
// is for a host that ends an interrupted run without another attempt.
func (e *Engine) Abandon(log []Entry) { e.abandon(straysOf(log)) }

func (e *Engine) abandon(s *strays) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, d := range s.byKey {
		if route := e.routes[d.route]; route != nil && route.recoverer != nil {
			stopping.Go(func() {
				_ = e.contain("the provider", func() error { route.recoverer.Abandon(d.handle); return nil })
			})
		}
	}
	stopping.Wait()
	clear(s.byKey)
}

// mindStrays abandons those that the run ends without, unless another attempt may want them.
func (r *Run) mindStrays() {
	r.spawn(func() {
		if <-r.ctx.Done(); !errors.Is(context.Cause(r.ctx), ErrInterrupted) {
			r.engine.abandon(r.replay.strays)
		}
	})
}

// startRecoverable is never inlined, so that only the agents which use it have its stack.
//
//go:noinline
func (r *Run) startRecoverable(ctx context.Context, c *agentCall, req *AgentRequest) (Child, error) {
	left := r.replay.strays.take(c.key, r.route.name)
	r.mu.Lock()
	for _, u := range left.spent {
		c.usage = c.usage.Add(u)
	}
	r.mu.Unlock()
	return r.route.recoverer.StartRecoverable(ctx, *req, Recovery{
		Handle: left.handle, Spent: left.spent, Budgeted: r.budget > 0,
		Keep: func(handle string) error {
			return r.recordNow(Entry{Event: Event{Type: EntryHandle, Seq: c.seq, Label: r.route.name, Title: handle}, Kind: c.kind, Key: c.key})
		},
	})
}
