package runs

import (
	"context"
	"errors"
	"time"

	"github.com/corral-run/corral/engine"
)

// These end a run that is not loaded, without running its script again.

func (a *attendant) endUnloaded(rec Record, cause error) {
	state, fault := Cancelled, cancelled(cause)
	if why, ok := interruption(cause); ok {
		state, fault = Interrupted, interrupted(why)
	} else if errors.Is(cause, errFruitless) {
		state, fault = Errored, fruitless()
	}
	if rec.RunID == "" { // the store cannot be read, and so must not be given this record
		a.end(stopped(Summary{RunID: a.key.ID}, state, fault))
		return
	}
	fin, err := a.m.closeOwn(a.lease, rec, a.m.feedFor(rec, a.unstorable), state, fault)
	if err != nil && a.lease.Err() != nil && state != Interrupted {
		a.drift()
		return
	} else if err != nil {
		a.m.cfg.Logger.Warn("cannot store the end of a run", "run", a.key.ID, "error", err)
	}
	a.end(fin)
}

// interruption reports whether a cause asks for a run to be left interrupted, and why.
func interruption(cause error) (why string, ok bool) {
	if fault, coded := errors.AsType[*engine.Error](cause); coded && fault.Code == engine.ErrInterrupted {
		return fault.Message, true
	}
	return "", false
}

// letGo leaves a run that this manager owns interrupted.
func (m *Manager) letGo(lease context.Context, rec Record) error {
	rec.State = Interrupted
	return m.cfg.Store.Append(lease, rec, nil)
}

// listenerPatience is how long listeners get to hear the end of a run that is not loaded.
const listenerPatience = 5 * time.Second

// closeOwn ends a run that this manager owns, or lets go of it.
func (m *Manager) closeOwn(lease context.Context, rec Record, listeners *feed, state State, fault *engine.Error) (Finished, error) {
	fin := stopped(rec.Summary, state, fault)
	if state == Interrupted {
		return fin, m.letGo(lease, rec)
	}
	own, err := m.entries(lease, rec.Key, RowFilter{Skip: engine.EntryStep})
	if err != nil {
		return fin, errors.Join(err, m.letGo(lease, rec))
	}
	if m.eng != nil {
		defer m.eng.Abandon(own) // a dead host may have left agents running elsewhere
	}
	defer listeners.await(listenerPatience)
	w := &writer{m: m, lease: lease, feed: listeners, rec: rec, created: true}
	w.catchUp(own, false)
	fin.Failures = w.status.failures()
	for i := range own {
		if own[i].Type == engine.EntryUsage {
			fin.UsageByModel = engine.AddByModel(fin.UsageByModel, own[i].Usage)
		}
	}
	w.status.Summary = rec.Summary
	w.finish(&fin)
	return fin, w.fault
}

// closeInterrupted ends a run that nobody owns.
func (m *Manager) closeInterrupted(key Key, state State, fault *engine.Error) error {
	lease := m.lease()
	rec, err := m.cfg.Store.Claim(lease, key)
	if err == nil {
		_, err = m.closeOwn(lease, rec, m.feedFor(rec, unstorable{}), state, fault)
	}
	return err
}

// cancelStored cancels a run through the store, whoever has it.
func (m *Manager) cancelStored(ctx context.Context, rec Record, why error) error {
	// The signal is first, so that it also reaches a process that takes the run up just now.
	err := m.cfg.Store.Signal(ctx, rec.Key)
	if err == nil && rec.State == Interrupted {
		if err = m.closeInterrupted(rec.Key, Cancelled, cancelled(why)); errors.Is(err, ErrInUse) {
			return nil
		}
	}
	return err
}
