package engine

import (
	"fmt"
	"slices"
	"time"
)

// execute makes its goroutine the guest's owner, unless another already is. Start has a
// new goroutine call it. But one that calls Wait at once usually gets here first, and
// then the run needs no handing over to another thread and back.
func (r *Run) execute() {
	if r.owned.Swap(true) {
		return
	}
	presize()
	defer r.settle()
	var err error
	if fault := r.contain("the run", func() error { err = r.drive(); return nil }); fault != nil {
		err = fault
	}
	r.stop(r.explain(err))
}

// drive gives the script one answer at a time, letting it run as far as it can
// after each. A later attempt depends on that to make the same calls.
func (r *Run) drive() error {
	err := r.guest.begin()
	for err == nil && r.guest.script.Result() == nil {
		switch p := &r.replay; {
		case len(p.unmatched) > 0:
			err = r.matchCalls()
		case len(r.nestings) > 0:
			err = r.nest()
		case p.underway:
			err = r.deliverNext(nil)
		case len(p.ready) > 0:
			err = r.replayNext()
		case len(p.deferred) > 0 && (p.retrying == 0 || p.changed):
			r.matchDeferred()
		case r.unanswered.all == 0:
			err = Errorf(ErrDeadlock, "the script is waiting for a promise that nothing can settle: no agent is running, and no timer is set")
		default:
			r.startLiveCalls()
			err = r.deliverNext(nil)
		}
	}
	return err
}

// startLiveCalls is for when the script has got all that it can from its history.
func (r *Run) startLiveCalls() {
	if left := len(r.replay.own); left > 0 {
		r.replay.own = nil
		r.note(fmt.Sprintf("%d calls from before the interruption did not come in their old order: the provider, model, permissions or limits have changed, or an answer held an API key and was not kept", left))
	}
	if idler, ok := r.route.Provider.(Idler); ok {
		_ = r.contain("the provider", func() error {
			idler.Idle(r.id, r.admitted.all, min(r.unanswered.agents, r.limits.MaxConcurrent))
			return nil
		})
	}
	r.slots.release()
	for len(r.held) > 0 {
		shift(&r.held)()
	}
}

// deliverNext waits for an answer, that of one call if only is set, and gives it to the script.
func (r *Run) deliverNext(only *call) error {
	c, err := r.awaitAnswer(only)
	if err != nil {
		return err
	}
	defer func() { r.refund(c.charged) }()
	if r.replay.delivering(c); c.withdrawn {
		return nil
	}
	r.unanswered.add(c, -1)
	return r.guest.deliver(c)
}

// awaitAnswer also fires timers, and lets the script rest.
func (r *Run) awaitAnswer(only *call) (*call, error) {
	for {
		var timerAt time.Time
		if only == nil && !r.replay.underway { // a live timer must not get ahead of what is recorded
			timerAt = r.fireTimers()
		}
		if c := r.takeAnswer(only, timerAt); c != nil {
			return c, nil
		}
		now := time.Now()
		r.alarm.ringBy(earliest(r.guest.rest(now), timerAt), now, r.wake)
		select {
		case <-r.wake:
		case <-r.ctx.Done():
			return nil, r.ctx.Err()
		}
	}
}

// earliest returns the earlier of two times, where zero is never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// takeAnswer returns a call whose answer is in, or else says what the owner is about to wait for.
func (r *Run) takeAnswer(only *call, timerAt time.Time) *call {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parked = parking{}
	switch {
	case only != nil && slices.Contains(r.answered, only):
		r.answered = slices.DeleteFunc(r.answered, func(c *call) bool { return c == only })
		return only
	case only == nil && len(r.answered) > 0:
		return shift(&r.answered)
	case only == nil && !r.replay.underway:
		r.parked = parking{r.unanswered, len(r.timers.running), timerAt}
	}
	return nil
}

// A parking is what an idle script waits for.
type parking struct {
	census
	running int // timers that have yet to fire
	timerAt time.Time
}

// Waiting reports whether nothing is being done for the run: it waits only for
// people, for timers, or for a usage limit to lift. It also returns when it will
// go on by itself, which is zero for never.
func (r *Run) Waiting() (until time.Time, waiting bool) {
	r.mu.Lock()
	p, questions := r.parked, len(r.questions)
	for _, q := range r.questions {
		p.timerAt = earliest(p.timerAt, q.Until)
	}
	r.mu.Unlock()
	if p.all == 0 || p.all != p.running+p.agents+questions {
		return time.Time{}, false
	}
	if p.agents == 0 {
		return p.timerAt, true
	}
	if limit := r.route.pause.current(); limit != nil && r.slots.working.Load() == 0 {
		return earliest(limit.Until, p.timerAt), true
	}
	return time.Time{}, false
}
