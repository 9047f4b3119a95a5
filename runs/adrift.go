package runs

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/corral-run/corral/engine"
)

// A run is adrift when the store has lost the lease under which it was taken. Its
// attendant stays, without an attempt: it takes the run again if it can, and otherwise
// follows it to its end. So waiters get the real result, wherever that is reached.

var errCutOff = engine.Errorf(engine.ErrInterrupted, "its host was cut off from the store")

// lease returns the one under which a run would be taken now.
func (m *Manager) lease() context.Context {
	if m.cfg.Store == nil {
		return context.Background()
	}
	return m.cfg.Store.Lease()
}

// whenLost calls f when a lease is lost, unless what it returns is called first.
func whenLost(lease context.Context, f func()) (stop func() bool) {
	if lease.Done() == nil {
		return func() bool { return true }
	}
	return context.AfterFunc(lease, f)
}

// drift waits a while before it looks at the run again. The more runs there may be to look at, the longer.
func (a *attendant) drift() {
	a.m.mu.Lock()
	pause := pollEvery + time.Duration(len(a.m.live))*time.Millisecond
	a.m.mu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.adrift, a.resting = true, true
	a.alarm = time.AfterFunc(pause+rand.N(pause), a.wake).Stop //nolint:gosec // it only spreads the load
}

// rejoin looks at a run that is adrift, which has been asked to stop if there is a cause.
func (a *attendant) rejoin(cause error) {
	m, rec := a.m, Record{Summary: Summary{RunID: a.key.ID, Resumable: true}}
	a.lease = m.lease()
	err := context.Cause(a.lease)
	if _, leaving := interruption(cause); leaving || m.isClosed() {
		err = errShuttingDown
	}
	if err == nil {
		var found Record
		if found, err = m.cfg.Store.Find(a.lease, a.key); err == nil {
			rec = found
		}
	}
	if err == nil && a.backlog != nil {
		err = a.backlog.giveUpOn(a.lease, m.cfg.Store, rec)
	}
	switch {
	case err != nil:
	case rec.State.Ended():
		if err = a.endedElsewhere(rec); err == nil {
			return
		}
	case cause != nil:
		err = m.cancelStored(a.lease, rec, cause)
	case rec.State == Interrupted:
		var t *attempt
		if t, err = a.reload(rec, recovering); err == nil {
			go a.attend(t)
			return
		}
	}
	// One who has asked the run to stop is not kept waiting for the store to come back.
	if err == nil || cause == nil && mayPass(err) {
		a.drift()
	} else {
		a.end(stopped(rec.Summary, Interrupted, interrupted(errCutOff.Message)))
	}
}

// mayPass reports whether a run that could not be taken up is worth another try.
func mayPass(err error) bool {
	return errors.Is(err, ErrInUse) || errors.Is(err, ErrUnavailable) || errors.Is(err, engine.ErrOverloaded) && !errors.Is(err, engine.ErrClosed)
}

// endedElsewhere gives the listeners the end of the run. Its audit record has had that from its last owner.
func (a *attendant) endedElsewhere(rec Record) error {
	fin, err := a.m.readFinished(a.lease, rec)
	if err != nil {
		return err
	}
	end, listeners := fin.entry(), a.m.feedFor(rec, a.unstorable)
	end.RunID = rec.RunID
	listeners.post(news{end, []engine.Event{end.Event}, true})
	listeners.await(listenerPatience)
	// The replica that ended the run has called its own OnEnd, and a host that bills from that must not
	// do so twice. It may have been this one, though, if only the answer to its last write was lost.
	if a.backlog == nil || !a.backlog.ended.Equal(rec.Ended) {
		tell(a.m.cfg.Logger, a.onEnd, stopped(rec.Summary, Interrupted, interrupted(errCutOff.Message)))
		a.onEnd = nil
	}
	a.end(fin)
	return nil
}
