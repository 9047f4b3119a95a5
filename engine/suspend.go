package engine

import "time"

// longWait is how long a script waits before it is suspended though nobody wants its memory.
const longWait = time.Minute

// idleness is how a script has spent the time since its last turn.
type idleness struct {
	since     time.Time // zero until it has had to wait
	suspended bool
}

// rest is called each time that the owner is about to block. It suspends the script
// if that is due, and otherwise returns when it will be, which is zero for never.
//
// Suspending costs far more than a call does, so it is put off until the memory
// is wanted. No run loses by that: once a script has given up its stacks, it is
// charged the same awake and suspended.
func (g *guest) rest(now time.Time) (due time.Time) {
	account := g.run.account
	if g.idle.since.IsZero() {
		g.idle.since = now
		if g.script.Rest(); !account.Lingers() {
			account.Linger(g.run.wake.ring)
		}
	}
	if g.idle.suspended {
		return time.Time{}
	}
	wait := g.suspendAfter()
	if account.Lingers() {
		wait = longWait
	}
	if due = g.idle.since.Add(wait); now.Before(due) {
		return due
	}
	g.collect()
	g.script.Suspend()
	account.StopLingering()
	g.idle.suspended = true
	return time.Time{}
}

// suspendAfter is how long the script waits, when its memory is wanted, before it is
// suspended. Suspending and waking take time in proportion to its heap, so the wait does too.
func (g *guest) suspendAfter() time.Duration {
	const bytesPerMillisecond = 64 << 10
	return time.Millisecond * time.Duration(1+g.script.Growth()/bytesPerMillisecond)
}

// collect frees garbage that suspending would keep, unless the heap is small. The
// script did not ask for that, so the time has an allowance of its own.
func (g *guest) collect() {
	const (
		smallHeap    = 256 << 10
		shareOfLimit = 10
		timePerByte  = 20 * time.Nanosecond // several times the real cost, as overrunning would end the run
	)
	growth, limits := g.script.Growth(), &g.run.limits
	if growth < smallHeap || time.Duration(growth)*timePerByte > limits.CPUStretch || g.collecting > limits.CPUTime/shareOfLimit {
		return
	}
	computed := g.meter.total
	g.meter.total = 0
	_ = g.meter.turn(g.script.Collect) // the next step gives the same error
	g.collecting += g.meter.total
	g.meter.total = computed
}
