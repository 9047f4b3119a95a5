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
	account, wait := g.run.account, g.suspendAfter()
	if g.idle.since.IsZero() {
		g.idle.since = now
		if g.script.Rest(); wait > 0 && !account.Lingers() {
			account.Linger(g.run.wake.ring)
		}
	}
	if wait == 0 || g.idle.suspended {
		return time.Time{}
	}
	if account.Lingers() {
		wait = longWait
	}
	if due = g.idle.since.Add(wait); now.Before(due) {
		return due
	}
	g.script.Suspend()
	account.StopLingering()
	g.idle.suspended = true
	return time.Time{}
}

// suspendAfter is how long the script waits, when its memory is wanted, before it
// is suspended, or 0 if it is too large for that. Suspending and waking take time
// in proportion to its heap, so the wait does too.
func (g *guest) suspendAfter() time.Duration {
	const bytesPerMillisecond, largest = 64 << 10, 2 << 20
	if growth := g.script.Growth(); growth <= largest {
		return time.Millisecond * time.Duration(1+growth/bytesPerMillisecond)
	}
	return 0
}
