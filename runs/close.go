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
	fin, err := a.m.closeOwn(context.Background(), rec, a.m.feedFor(rec, a.unstorable), state, fault)
	if err != nil {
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

// closeOwn ends a run that this manager owns, or lets go of it.
func (m *Manager) closeOwn(ctx context.Context, rec Record, listeners *feed, state State, fault *engine.Error) (Finished, error) {
	const patience = 5 * time.Second
	fin := stopped(rec.Summary, state, fault)
	if state == Interrupted {
		rec.State = Interrupted
		return fin, m.cfg.Store.Append(ctx, rec, nil)
	}
	own, err := m.entries(ctx, rec.Key, RowFilter{Skip: engine.EntryStep})
	if err != nil {
		return fin, err
	}
	defer listeners.await(patience)
	w := &writer{m: m, feed: listeners, rec: rec, created: true}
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

// closeInterrupted cancels a run that nobody owns.
func (m *Manager) closeInterrupted(ctx context.Context, key Key, why error) error {
	rec, err := m.cfg.Store.Claim(ctx, key)
	if err == nil {
		_, err = m.closeOwn(context.WithoutCancel(ctx), rec, m.feedFor(rec, unstorable{}), Cancelled, cancelled(why))
	}
	return err
}
