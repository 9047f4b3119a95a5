package engine

import "time"

// A bell wakes a run's owner, which then looks for itself at what has changed.
type bell chan struct{}

// ring never blocks: a bell that has rung already stays so until it is heard.
func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// An alarm rings a bell on time, and may also ring it early. That lets one
// setting serve many short waits.
type alarm struct {
	timer *time.Timer
	at    time.Time // by the monotonic clock
}

// ringBy has the bell rung no later than the given time, unless that is zero.
func (a *alarm) ringBy(latest, now time.Time, b bell) {
	wait := latest.Sub(now)
	if left := a.at.Sub(now); latest.IsZero() || 0 < left && left <= wait {
		return
	}
	if a.at = now.Add(wait); a.timer == nil {
		a.timer = time.AfterFunc(wait, b.ring)
	} else {
		a.timer.Reset(wait)
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
