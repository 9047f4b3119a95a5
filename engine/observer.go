package engine

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/corral-run/corral/internal/wtf8"
)

// An Observer follows runs and their calls, as a tracer does. Package tracing has one.
//
// It hears of one run in order, on a goroutine that is not the script's, and of
// different runs concurrently. An agent or a function starts only once the observer
// has returned its context, of which only the values count. So a slow observer
// delays a run, but cannot use up a call's time or the script's, or hold up a cancellation.
// A panic is logged, and changes nothing.
type Observer interface {
	// BeginRun is given the context of [Engine.Start], and returns the one that the
	// other methods get. Its mark, of up to 200 bytes, is kept in the run's log, and
	// is the earlier mark of the attempt that recovers or retries this one.
	BeginRun(ctx context.Context, start Event, parent Parent, earlier string) (_ context.Context, mark string)
	// ObserveCall is given the context that it last returned for the call, or at first the run's.
	ObserveCall(ctx context.Context, o Observation) context.Context
	// EndRun comes last, after the end of every call.
	EndRun(ctx context.Context, at time.Time, res Result)
}

// An Observation is one stage of a call. Its text is hostile. The event's Type is
//
//   - [EntryCall] when the script makes the call;
//   - [EntryCallStart] when an agent or a function has done queueing, and goes to
//     its provider or is run, which a replayed one never does;
//   - [EntryCallEnd] when it has an outcome, or the run has ended without one.
//
// The end has what an agent-end has, and the Code of a contract error.
type Observation struct {
	Event
	Kind Kind
	// Provider and Model are what the script asked an agent's to be, if anything.
	Provider, Model string
	// Content is the prompt, input, question or args, and at the end the answer.
	// It is empty while the observer is more than 32 MiB behind.
	Content string
}

const maxMarkBytes = 200

// A watcher hands what happens in one run to the engine's observer.
type watcher struct {
	run       *Run
	sightings outbox[func()]
	backlog   atomic.Int64 // the bytes of content among them

	// Only the outbox's goroutine uses these.
	ctx  context.Context
	open map[*call]context.Context // the calls that have yet to end
}

// watch tells the observer of a run that is about to start, and later of its end.
func (r *Run) watch() {
	w := &watcher{run: r, ctx: r.ctx, open: map[*call]context.Context{}}
	r.watcher = w
	w.sightings.run, w.sightings.send = r, func(batch []func()) {
		for len(batch) > 0 {
			shift(&batch)()
		}
	}
	start, earlier := Event{Type: EventStart, RunID: r.id, Time: time.Now(), Meta: new(r.Meta())}, r.replay.mark
	w.sightings.put(func() { w.begin(start, earlier) })
	r.spawn(func() {
		<-r.done
		at := time.Now()
		w.sightings.put(func() { w.end(at) })
	})
}

// tell calls the observer. It returns ctx itself if that panics or returns nil.
func (w *watcher) tell(ctx context.Context, f func(Observer) context.Context) context.Context {
	_ = w.run.contain("the observer", func() error {
		if next := f(w.run.engine.observer); next != nil {
			ctx = next
		}
		return nil
	})
	return ctx
}

func (w *watcher) begin(start Event, earlier string) {
	r := w.run
	var mark string
	w.ctx = w.tell(w.ctx, func(o Observer) (ctx context.Context) {
		ctx, mark = o.BeginRun(w.ctx, start, r.parent, earlier)
		return ctx
	})
	if mark != "" && len(mark) <= maxMarkBytes && r.log != nil {
		r.record(record{Entry: Entry{Event: Event{Type: EntryMark, Title: mark}}})
	}
}

func (w *watcher) end(at time.Time) {
	r := w.run
	for _, c := range slices.SortedFunc(maps.Keys(w.open), func(a, b *call) int { return a.seq - b.seq }) {
		r.mu.Lock()
		o := w.endOf(c, nil)
		r.mu.Unlock()
		o.Time = at
		w.show(c, o)
	}
	w.tell(w.ctx, func(o Observer) context.Context {
		o.EndRun(w.ctx, at, r.result)
		return nil
	})
}

// show passes on a stage of a call, and returns the call's context.
func (w *watcher) show(c *call, o Observation) context.Context {
	ctx, open := w.open[c]
	if !open {
		if ctx = w.ctx; o.Type != EntryCall {
			return ctx // it has ended already
		}
	}
	ctx = w.tell(ctx, func(observer Observer) context.Context { return observer.ObserveCall(ctx, o) })
	if w.open[c] = ctx; o.Type == EntryCallEnd {
		delete(w.open, c)
	}
	return ctx
}

func (w *watcher) observation(c *call, e Event) Observation {
	o := Observation{Event: e, Kind: c.kind}
	if o.RunID, o.Time, o.Label = w.run.id, time.Now(), clip(o.Label); o.Phase != nil {
		o.Phase = new(clip(*o.Phase))
	}
	if agent, ok := c.work.(*agentCall); ok {
		o.Provider, o.Model = clip(agent.request.Provider), clip(agent.request.Model)
	}
	return o
}

// endOf needs the run's lock, unless the call is a timer.
func (w *watcher) endOf(c *call, a *answer) Observation {
	o := w.observation(c, c.ended(a))
	if o.Type = EntryCallEnd; a != nil && a.fault != nil {
		o.Code = a.fault.Code
	}
	return o
}

// queue has a stage shown with its content, which is either text or JSON. The
// content is left out if too much of that waits for a slow observer already.
func (w *watcher) queue(c *call, o Observation, text string, value []byte) {
	const maxBacklog = 32 << 20
	if w.backlog.Load() > maxBacklog {
		text, value = "", nil
	}
	size := int64(len(text) + len(value))
	w.backlog.Add(size)
	agent, isAgent := c.work.(*agentCall)
	quoted := isAgent && agent.schema == nil && value != nil // the log has text as JSON
	w.sightings.put(func() {
		if o.Content = text + string(value); quoted {
			o.Content = wtf8.Unquote(o.Content)
		}
		w.show(c, o)
		w.backlog.Add(-size)
	})
}

// The methods below are never inlined, since an observation is large. In their
// callers, it would grow the stack of every agent, with an observer or without.

//go:noinline
func (r *Run) observeAdmission(c *call) {
	var text string
	var value []byte
	switch work := c.work.(type) {
	case *agentCall:
		text = work.request.Prompt
	case *askCall:
		text = work.text
	case *functionCall:
		value = work.input
	case *workflowCall:
		value = work.args
	}
	w := r.watcher
	w.queue(c, w.observation(c, c.event(EntryCall)), text, value)
}

// observeStart returns the context in which a call is to run: the run's, with the observer's values.
//
//go:noinline
func (r *Run) observeStart(c *call) context.Context {
	w, observed := r.watcher, make(chan context.Context, 1)
	o := w.observation(c, c.event(EntryCallStart))
	w.sightings.put(func() { observed <- w.show(c, o) })
	select {
	case ctx := <-observed:
		return withValues{r.ctx, context.WithoutCancel(ctx)}
	case <-r.ctx.Done():
		return r.ctx
	}
}

//go:noinline
func (r *Run) observeEnd(c *call, a *answer) {
	if w := r.watcher; a == nil {
		w.queue(c, w.endOf(c, nil), "", nil)
	} else {
		w.queue(c, w.endOf(c, a), a.Text, a.Value)
	}
}

// withValues is a context that has the values of another besides its own.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}
