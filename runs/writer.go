package runs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
)

// A writer is the log of one attempt: it folds each entry into the run's status,
// tells the listeners, and stores it. It implements [engine.Log].
//
// When the store fails, the writer keeps what it could not store and tries
// again, so a store that was locked or full for a while loses nothing.
type writer struct {
	m    *Manager
	feed *feed
	// lease is the one under which the run was taken, and halt stops the attempt.
	lease context.Context
	halt  context.CancelCauseFunc
	// open stores the beginning of the attempt, and returns the history.
	open func() (engine.History, error)

	mu           sync.Mutex
	rec          Record // as it is to be stored
	status       Status
	created      bool // the store has the run
	closed       bool
	pending      []Row
	pendingBytes int
	doubtful     int // of the pending rows, those that were being written when the lease was lost
	contentBytes int64
	narration    int       // entries
	fault        error     // why the store lacks something
	behind       bool      // its last write failed
	retryAt      time.Time // after a fault
	gaveUp       bool      // content is no longer kept
	struck       bool
	waitingSince time.Time
	// waitedBefore says that the run was recovered in a wait, and that no call has ended since.
	waitedBefore bool
	began        time.Time   // zero once the attempt no longer counts as fruitless
	later        *time.Timer // flushes what can wait a moment
	deferring    bool        // that is set
}

const (
	// maxPendingBytes bounds what is held for a store that keeps failing.
	maxPendingBytes = 64 << 20
	// retryPause keeps a locked store from holding up every call.
	retryPause = 5 * time.Second
	// Entries that nothing waits for are held for up to deferral, or until there are
	// maxDeferredBytes, in case they can share a commit with one that something does wait for.
	deferral, maxDeferredBytes = 10 * time.Millisecond, 64 << 10
	// maxNarration bounds the log() and phase() lines that are stored. Listeners get them all.
	maxNarration = 20_000
)

func (w *writer) Open() (engine.History, error) { return w.open() }

func (w *writer) Data(ref int64) ([]byte, error) {
	data, err := w.m.cfg.Store.Data(w.lease, ref)
	w.haltIfLost()
	return data, err
}

// haltIfLost has the attempt stopped before the engine sees an error, since it would go on without its log.
func (w *writer) haltIfLost() (lost bool) {
	if lost = w.lease.Err() != nil; lost {
		w.halt(errCutOff)
	}
	return lost
}

func (w *writer) Append(entries []engine.Entry) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errors.New("the run has ended")
	}
	awaited := false
	for i := range entries {
		w.add(&entries[i])
		awaited = awaited || !canWait(&entries[i])
	}
	if w.haltIfLost() { // the entries are now its backlog
		return errCutOff
	}
	if time.Now().Before(w.retryAt) {
		return w.fault
	}
	if !awaited && w.pendingBytes < maxDeferredBytes {
		w.flushSoon()
		return w.fault
	}
	err := w.flush()
	w.haltIfLost()
	return err
}

// canWait reports whether losing an entry in a crash would be as if that had come a moment
// sooner. Agents start without waiting for these, and any outcome stores all that came before it.
func canWait(e *engine.Entry) bool {
	switch e.Type {
	case engine.EntryCall, engine.EventAgentStart, engine.EntryStep, engine.EntryReadings, engine.EventLog, engine.EventPhase:
		return true
	}
	return false
}

// flushSoon stores what is pending in a moment, unless something else has by then. The caller holds the lock.
func (w *writer) flushSoon() {
	if w.deferring || w.m.cfg.Store == nil {
		return
	}
	w.deferring = true
	if w.later != nil {
		w.later.Reset(deferral)
		return
	}
	w.later = time.AfterFunc(deferral, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.deferring && !w.closed {
			_ = w.flush() // a fault is kept for the next entry, and for the run's end
		}
	})
}

// catchUp folds in the entries of earlier attempts. With tell set, the listeners get them too.
func (w *writer) catchUp(entries []engine.Entry, tell bool) {
	for i := range entries {
		events := w.status.Apply(&entries[i])
		if w.count(&entries[i]); tell {
			w.feed.post(news{entries[i], events, true})
		}
	}
}

// count reports whether an entry is within the bound on narration.
func (w *writer) count(e *engine.Entry) bool {
	if e.Type != engine.EventLog && e.Type != engine.EventPhase {
		return true
	}
	w.narration++
	return w.narration <= maxNarration
}

// add takes an entry, and leaves it to flush to store it. The caller holds the lock.
func (w *writer) add(e *engine.Entry) {
	w.feed.post(w.take(e))
}

// take is add, but leaves it to the caller to tell the listeners.
func (w *writer) take(e *engine.Entry) news {
	told := news{entry: *e, events: w.status.Apply(e)}
	if e.Ends() && e.Outcome != engine.OutcomeCancelled {
		w.waitedBefore = false
		w.progressed()
	}
	if !w.count(e) || w.m.cfg.Store == nil {
		return told
	}
	row, struck := encode(e, w.m.keys, w.rec.Resumable && (!w.gaveUp || e.Type == engine.EventEnd))
	size := row.size()
	w.struck, w.contentBytes = w.struck || struck, w.contentBytes+int64(size)
	// Content stops for good, since replay needs all that came before what it reads.
	if limit := w.m.cfg.Retention.ContentBytes; !w.gaveUp && e.Type != engine.EventEnd && (w.contentBytes > limit || w.fault != nil && w.pendingBytes+size > maxPendingBytes) {
		if w.gaveUp, row.Content, row.Data = true, nil, nil; w.fault == nil {
			w.fault = fmt.Errorf("its content would pass the limit of %d bytes", limit)
		}
	}
	if row.Head != nil || row.Content != nil {
		w.pending, w.pendingBytes = append(w.pending, row), w.pendingBytes+size
	}
	return told
}

// flush stores what is pending. The caller holds the lock.
func (w *writer) flush() error {
	store := w.m.cfg.Store
	if store == nil {
		return nil
	}
	if w.deferring {
		w.deferring = false
		w.later.Stop()
	}
	summary := w.status.Summary
	summary.ResumedFrom, summary.Resumable = w.rec.ResumedFrom, w.rec.Resumable
	summary.Name = w.m.keys.Redact(summary.Name)
	w.rec.Summary = summary
	write := store.Append
	if !w.created {
		write = store.Create
	}
	if w.lease.Err() == nil {
		w.doubtful = len(w.pending)
	}
	err := write(w.lease, w.rec, w.pending)
	if w.behind = err != nil; w.behind {
		if w.fault == nil && w.lease.Err() == nil && !errors.Is(err, ErrExists) {
			w.m.cfg.Logger.Warn("the run's log cannot be written", "run", w.rec.RunID, "error", err)
		}
		w.fault, w.retryAt = err, time.Now().Add(retryPause)
		return err
	}
	w.created, w.pending, w.pendingBytes, w.doubtful = true, nil, 0, 0
	if !w.gaveUp {
		w.fault = nil
	}
	return w.fault
}

// watch keeps the run's state up with what the engine says. It reports whether
// the run has waited for long enough to be unloaded, and could be rebuilt.
func (w *writer) watch(until time.Time, waiting bool) (unload bool) {
	// Shorter waits are not worth a word, nor a replay.
	const noticed, worthUnloading = time.Second, 5 * time.Second
	if !w.mu.TryLock() {
		return false
	}
	defer w.mu.Unlock()
	w.settle()
	if !waiting || w.closed || !until.IsZero() && time.Until(until) < noticed {
		return false
	}
	if w.status.State != Waiting || !w.status.Until.Equal(until) {
		if w.waitingSince = time.Now(); w.status.PausedUntil.Before(w.waitingSince) {
			w.progressed() // waiting is all that is asked of it, however many restarts that outlasts
		}
		w.add(&engine.Entry{Event: engine.Event{Type: entryWaiting, Time: w.waitingSince, Until: until}})
		w.flushSoon()
	}
	whole := w.m.cfg.Store != nil && w.rec.Resumable && w.fault == nil && !w.struck
	patience := w.m.cfg.UnloadAfter
	return whole && (w.waitedBefore || time.Since(w.waitingSince) >= patience) && (until.IsZero() || time.Until(until) > min(worthUnloading, patience))
}

// finish ends the attempt, and adds to its result what went wrong in storing it. It
// reports whether the run was lost with the lease, and so has not ended here after all.
func (w *writer) finish(fin *Finished) (lost bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	lacking := func() {
		fin.Notes = append(fin.Notes, fmt.Sprintf("the run's log is incomplete, so resuming would run its last calls again: %v", w.fault))
	}
	if w.gaveUp {
		lacking()
	}
	var end news
	if fin.State() == Interrupted {
		w.status.interrupt()
		w.handOver()
	} else if w.m.cfg.Store != nil || w.feed.heard() {
		end = w.take(new(fin.entry()))
	}
	err := w.flush()
	if w.behind && w.lease.Err() != nil {
		return true
	}
	if end.entry.Type != "" {
		w.feed.post(end)
	}
	if err != nil && !w.gaveUp {
		lacking()
	}
	if fin.Resumable = w.rec.Resumable && w.created; w.created && w.behind {
		w.m.inBackground(w.persist)
	}
	return false
}

// persist stores the end of a run once the store takes it. Until then the store
// has the run as live, so that nobody could resume it.
func (w *writer) persist() {
	for pause, last := retryPause/32, false; !last; pause = min(2*pause, retryPause) {
		select {
		case <-time.After(pause):
		case <-w.m.closing:
			last = true
		}
		w.mu.Lock()
		err := w.flush()
		last = last || !w.behind || errors.Is(err, ErrInUse) || w.lease.Err() != nil
		w.mu.Unlock()
	}
}

// rest ends the attempt of a run that stays live while it is unloaded. It reports
// whether the store has all of it.
func (w *writer) rest() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = w.flush() == nil
	return w.closed
}
