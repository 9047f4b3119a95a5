package runs

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
)

// A Watcher follows a run to its end, whichever process has it, and through any
// interruptions. It is for one goroutine, and needs no closing.
type Watcher struct {
	m      *Manager
	key    Key
	after  int64 // the Ref of the last row that it has read
	status Status

	// What Next has yet to give.
	change  Change
	changed map[*Call]struct{}
	behind  bool // the store has more already
	// What it has given.
	calls   []*Call
	summary Summary
	phases  int
	usage   engine.Usage
}

// A Change is what has happened to a run since its [Watcher] last said.
type Change struct {
	// Summary is the run as it is now.
	Summary Summary
	// Events are the new ones, of which the run's last is its end. Here and in
	// Calls, labels and phases are cut to 200 characters.
	Events []engine.Event
	// Calls are those that are new or have changed, in order, without their content.
	// They are valid until the next change is asked for.
	Calls []*Call
	// Phases has the titles of the new ones.
	Phases []string
	// Recovered has the times at which the run went on after an interruption.
	Recovered []time.Time
	// UsageByModel is all of it, or nil if it is unchanged.
	UsageByModel []engine.Usage
	// Result is set in the last change. Its Value is nil if it is not kept.
	Result *Finished
}

// Watch returns a watcher, which begins with all that the run has done so far. That is
// one change, unless the log is very long.
func (m *Manager) Watch(ctx context.Context, tenant, id string) (*Watcher, error) {
	rec, err := m.find(ctx, tenant, id)
	if err != nil {
		return nil, about("follow", id, err)
	}
	return &Watcher{m: m, key: rec.Key, behind: true, changed: map[*Call]struct{}{}}, nil
}

// Next waits for a change. An error loses nothing, so it may be called again after one.
func (w *Watcher) Next(ctx context.Context) (Change, error) {
	// A busy run is seen soon, and a quiet one costs the store little.
	const soonest, latest = 10 * time.Millisecond, 400 * time.Millisecond
	for _, c := range w.calls {
		c.Question = nil // it may be long, and comes again with any entry that asks it
	}
	w.calls = nil
	var pause time.Duration
	if !w.behind {
		pause = soonest
	}
	for ; ; pause = min(max(2*pause, soonest), latest) {
		if err := w.wait(ctx, pause); err != nil {
			return Change{}, err
		}
		if err := w.read(ctx); err != nil {
			return Change{}, about("follow", w.key.ID, err)
		}
		if c := &w.change; !reflect.DeepEqual(c.Summary, w.summary) || len(c.Events)+len(c.Recovered)+len(w.changed) > 0 || c.Result != nil {
			return w.take(), nil
		}
	}
}

// wait ends early if the run is this manager's, and ends.
func (w *Watcher) wait(ctx context.Context, pause time.Duration) error {
	var ended <-chan struct{}
	if own := w.m.attendantOf(w.key); own != nil {
		ended = own.ended()
	} else if w.status.State.Ended() {
		pause = 0
	}
	select {
	case <-time.After(pause):
	case <-ended:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (w *Watcher) read(ctx context.Context) error {
	// The state is read first, so that the entries are complete if it is a last one.
	rec, err := w.m.cfg.Store.Find(ctx, w.key)
	if err != nil {
		return err
	}
	before := w.after
	if err := w.readRows(ctx); err != nil {
		return err
	}
	switch {
	case w.behind:
	case rec.State == Interrupted && w.after != before:
		return w.read(ctx) // those entries may be from its recovery
	case rec.State == Interrupted && w.status.State != Interrupted:
		w.touch(w.status.Calls, CallRunning)
		w.status.interrupt()
	case rec.State.Ended():
		fin, err := w.m.resultOf(ctx, rec)
		if err != nil {
			return err
		}
		if w.change.Result = fin; !w.status.State.Ended() { // a log of an earlier version may lack its end
			end := fin.entry()
			end.Time = rec.Ended
			w.apply(&end)
		}
	}
	rec.OpenQuestions = w.status.OpenQuestions // a reply may have been posted since
	w.change.Summary = rec.current()
	return nil
}

// readRows stops once it has a few pages' worth of bytes, so that no change is huge.
func (w *Watcher) readRows(ctx context.Context) (err error) {
	filter, room := RowFilter{After: w.after}, 2*pageBytes
	for w.behind = true; w.behind && room > 0 && err == nil; w.after = filter.After {
		w.behind, err = w.m.scanPage(ctx, w.key, &filter, func(e *engine.Entry, row *Row) {
			w.apply(e)
			room -= row.size()
		})
	}
	return err
}

func (w *Watcher) apply(e *engine.Entry) {
	abridge(e)
	switch e.Type {
	case engine.EventEnd:
		w.touch(w.status.Calls, CallQueued, CallRunning, CallWaiting)
	case engine.EntryCall:
		if at, _ := w.status.indexOf(e.Seq); w.status.OpenQuestions > 0 {
			w.touch(w.status.Calls[at:], CallWaiting)
		}
	case entryResumed:
		if w.touch(w.status.Calls, CallRunning); e.Status == statusRecovered {
			w.change.Recovered = append(w.change.Recovered, e.Time)
		}
	}
	w.change.Events = append(w.change.Events, w.status.Apply(e)...)
	if at, isCall := w.status.indexOf(e.Seq); isCall {
		w.changed[w.status.Calls[at]] = struct{}{}
	}
}

// touch notes the calls in some states, which an entry about something else is going to change.
func (w *Watcher) touch(calls []*Call, states ...CallState) {
	for _, c := range calls {
		if slices.Contains(states, c.State) {
			w.changed[c] = struct{}{}
		}
	}
}

func (w *Watcher) take() Change {
	c, s := w.change, &w.status
	c.Calls = slices.SortedFunc(maps.Keys(w.changed), func(a, b *Call) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, phase := range s.Phases[w.phases:] {
		c.Phases = append(c.Phases, phase.Title)
	}
	if s.Usage != w.usage {
		c.UsageByModel = slices.Clone(s.UsageByModel)
	}
	w.change, w.changed = Change{}, map[*Call]struct{}{}
	w.calls, w.summary, w.phases, w.usage = c.Calls, c.Summary, len(s.Phases), s.Usage
	return c
}
