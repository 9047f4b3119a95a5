package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// A UsageLimit is a service's word that it takes no more calls for now: a rate
// limit, or an allowance that is used up. It is also the cause of a run's
// USAGE_LIMIT error, where [errors.As] finds it.
type UsageLimit struct {
	// Until is when it lifts, or zero if the service did not say.
	Until time.Time
	// Message is what the service said.
	Message string
}

func (l UsageLimit) Error() string { return l.Message }

// A pause is the latest limit that the agents of a route have met, in any run.
// They use one account, so they wait together.
type pause struct{ limit atomic.Pointer[UsageLimit] }

// current returns the limit that holds now, or nil.
func (p *pause) current() *UsageLimit {
	if l := p.limit.Load(); l != nil && time.Now().Before(l.Until) {
		return l
	}
	return nil
}

func (p *pause) extend(l UsageLimit) {
	for {
		old := p.limit.Load()
		if old != nil && !old.Until.Before(l.Until) || p.limit.CompareAndSwap(old, &l) {
			return
		}
	}
}

// setbacks are the limits that a call has met since its model last answered.
type setbacks struct {
	count int
	since time.Time
}

// add counts a limit, and returns when to try again. A service that names no
// time, or one that keeps proving too soon, is asked less and less often.
func (s *setbacks) add(l UsageLimit, now time.Time) time.Time {
	if s.count == 0 {
		s.since = now
	}
	least := 10 * time.Millisecond
	if l.Until.IsZero() {
		least = time.Second
	}
	soonest := now.Add(min(least<<min(s.count, 16), time.Minute))
	s.count++
	if l.Until.After(soonest) {
		return l.Until
	}
	return soonest
}

// meet pauses the route for a limit that a call has met. If the call would then
// have waited too long in all, the run ends instead, and the route stays open:
// later runs find out for themselves whether the limit still holds.
func (r *Run) meet(c *agentCall, met UsageLimit) {
	met.Message = clip(met.Message)
	r.mu.Lock()
	until := c.setbacks.add(met, time.Now())
	since := c.setbacks.since
	r.mu.Unlock()
	if until.Sub(since) > r.limits.MaxWait {
		r.stop(r.tooLongToWait(met))
		return
	}
	r.route.pause.extend(UsageLimit{until, met.Message})
}

// sitOut returns once the route is not paused, or with an error once ctx has ended.
func (r *Run) sitOut(ctx context.Context) error {
	for l := r.route.pause.current(); l != nil && ctx.Err() == nil; l = r.route.pause.current() {
		wait := time.Until(l.Until)
		if wait > r.limits.MaxWait {
			r.stop(r.tooLongToWait(*l))
			break
		}
		r.announceWait(l)
		within(wait, ctx.Done())
	}
	return context.Cause(ctx)
}

// announceWait tells of a pause once, though each of the run's agents may meet
// the limit and put its end a moment later.
func (r *Run) announceWait(l *UsageLimit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil && l.Until.Sub(r.tally.waitsUntil) > time.Second {
		r.tally.waitsUntil = l.Until
		wait := Event{Type: EventWait, Message: l.Message, Until: l.Until}
		if r.emit(wait, 0); r.log != nil {
			r.record(record{Entry: Entry{Event: wait}})
		}
	}
}

func (r *Run) tooLongToWait(l UsageLimit) *Error {
	when := "and has not said when it lifts"
	if wait := time.Until(l.Until); wait > 0 {
		when = fmt.Sprintf("which lifts at %s, in %v", l.Until.UTC().Format(time.RFC3339), wait.Round(time.Second))
	}
	return &Error{Code: ErrUsageLimit, Cause: l, Message: fmt.Sprintf(
		"the provider is at a usage limit, %s; this run waits at most %v. Resume it later, or raise --max-wait. The provider said: %s",
		when, r.limits.MaxWait, l.Message)}
}
