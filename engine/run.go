package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/corral-run/corral/bridge"
	"github.com/corral-run/corral/internal/fair"
	"github.com/corral-run/corral/internal/schema"
)

// A Run is one execution of a script. Its methods are safe for concurrent use.
type Run struct {
	engine    *Engine
	id        string
	meta      Meta
	parent    Parent
	route     *route
	rules     *rules
	limits    Limits
	budget    int64
	workflows Resolver
	account   *fair.Account
	events    emitter

	// ctx is shared by the children. Its first cause is how the run ends.
	ctx    context.Context
	cancel context.CancelCauseFunc

	done    chan struct{} // closed once result is set
	result  Result
	present atomic.Int32  // goroutines that Close waits for
	quiet   chan struct{} // closed when none is left
	closing sync.Once

	// Only the goroutine that owns the guest uses these.
	script     *bridge.Script
	meter      meter
	args       json.RawMessage
	units      []unit
	held       []*call // live calls that have yet to be released
	admitted   int     // agent() calls
	unanswered int     // those of them that the script still waits for
	narrated   int     // bytes
	nestings   []nesting
	nested     int // workflow() calls
	schemas    map[string]*schema.Schema
	ignored    []string         // the unknown options that have been noted
	causes     map[string]error // of the providers' faults, by message
	lost       lostErrors
	replay     replay
	idle       *time.Timer

	mu         sync.Mutex
	queue      []*call       // waiting for one of the run's slots
	inLine     []*call       // have one, and a ticket for one of the engine's
	running    int           // the run's slots in use
	starting   bool          // a child has yet to reach its provider
	started    map[int]*call // those with an agent-start and no agent-end, by seq
	answered   []*call       // waiting for delivery
	wake       chan struct{}
	tally      tally
	waitsUntil time.Time // the end of the last pause that was announced
	settled    bool
}

// A unit is the script, or one workflow that it called.
type unit struct {
	name, source string
	phase        *string
}

func newRun(ctx context.Context, e *Engine, req *Request, rules *rules, limits Limits) *Run {
	r := &Run{
		engine: e, id: req.ID, meta: req.Meta.clone(), parent: req.Parent, rules: rules, limits: limits,
		budget: req.TokenBudget, workflows: req.Workflows, units: []unit{{source: req.Script}},
		done: make(chan struct{}), quiet: make(chan struct{}), wake: make(chan struct{}, 1),
	}
	if r.id == "" {
		r.id = NewRunID()
	}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.events.run, r.events.listener = r, req.OnEvent
	r.meter.run = r
	r.replay.journal = req.Journal
	r.present.Store(1) // the owner
	return r
}

// ID returns the run's id.
func (r *Run) ID() string { return r.id }

// Meta returns the run's meta.
func (r *Run) Meta() Meta { return r.meta.clone() }

// Done returns a channel that is closed when the run has settled.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns the run's result once it has settled.
func (r *Run) Wait() Result {
	<-r.done
	return r.result
}

// Cancel stops the script and its children, unless the run has already ended.
func (r *Run) Cancel(reason string) {
	if r.ctx.Err() == nil {
		r.stop(cancelled(cmp.Or(reason, "no reason was given"), context.Canceled))
	}
}

func cancelled(reason string, cause error) *Error {
	return &Error{Code: ErrCancelled, Message: "the run was cancelled: " + reason, Cause: cause}
}

// Close cancels the run if it is live. It then waits, for at most the grace
// period, until the children have gone and OnEvent has had every event. It is
// idempotent.
func (r *Run) Close() {
	r.closing.Do(func() {
		r.Cancel("it was closed")
		if r.present.Load() > 0 && !within(r.limits.Grace, r.quiet) {
			r.abandon()
			return
		}
		<-r.done
	})
}

// within reports whether done is closed before the time is up.
func within(limit time.Duration, done <-chan struct{}) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}

func (r *Run) abandon() {
	r.engine.logger.Warn("a run was closed before its children or its listener had finished",
		"run", r.id, "abandoned", r.present.Load(), "grace", r.limits.Grace)
	r.engine.forget(r)
}

// spawn runs f on a goroutine that Close waits for. Only such a goroutine, or
// the owner, may call it.
func (r *Run) spawn(f func()) {
	r.present.Add(1)
	go func() {
		defer r.leave()
		f()
	}()
}

// await runs the host's code for the owner, without letting it hold up
// cancellation. After an error, f may still be running.
func (r *Run) await(what string, f func() error) error {
	finished := make(chan error, 1)
	r.spawn(func() { finished <- r.contain(what, f) })
	select {
	case err := <-finished:
		return err
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (r *Run) leave() {
	if r.present.Add(-1) == 0 {
		r.engine.forget(r)
		close(r.quiet)
	}
}

func (e *Engine) forget(r *Run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.live, r)
}

// An ending is the cause of a run's context when the run itself ended it. It
// names the run, as a child may start another run under this context.
type ending struct {
	run   *Run
	fault *Error // nil if the run completed
}

func (e *ending) Error() string {
	if e.fault == nil {
		return "the run has completed"
	}
	return e.fault.Message
}

func (*ending) Unwrap() error { return context.Canceled }

// stop ends the run with a fault, or as completed, unless it has already ended.
func (r *Run) stop(fault *Error) { r.cancel(&ending{r, fault}) }

// verdict returns the fault that an ended run ended with, if any.
func (r *Run) verdict() *Error {
	cause := context.Cause(r.ctx)
	if own, ok := cause.(*ending); ok && own.run == r { //nolint:errorlint // a wrapped one is not this context's
		return own.fault
	}
	return cancelled(cause.Error(), errors.Join(cause, r.ctx.Err()))
}

// settle is the one place where a run ends. The owner calls it after stop.
func (r *Run) settle() {
	res := Result{StopReason: Completed, Value: json.RawMessage("null")}
	if fault := r.verdict(); fault == nil {
		res.Value = r.script.Result()
		r.reportDropped(&res)
	} else if res.Err, res.StopReason = fault, Errored; fault.Code == ErrCancelled {
		res.StopReason = Cancelled
	}
	res.AgentsStarted, res.AgentsReplayed, res.CPUTime = r.admitted, r.replay.count, r.meter.total
	res.PeakMemory = r.release()
	res.Errors = r.lost // only now, as closing the script reports its last rejections

	r.mu.Lock()
	r.settled = true
	for _, seq := range slices.Sorted(maps.Keys(r.started)) {
		r.events.emit(r.started[seq].ended(OutcomeCancelled))
	}
	for _, c := range r.inLine {
		c.slot.Release(0)
	}
	r.queue, r.inLine, r.started, r.answered = nil, nil, nil, nil
	r.tally.fill(&res)
	r.events.emit(Event{
		Type: EventEnd, StopReason: res.StopReason, AgentsStarted: res.AgentsStarted, Usage: res.Usage,
		Errors: slices.Clone(res.Errors), Dropped: res.Dropped,
	})
	r.mu.Unlock()

	r.result = res
	r.engine.count(func(t *totals) { t.add(&res) })
	r.leave()
	close(r.done)
}

// release frees the guest and what was held for it, and returns the peak.
func (r *Run) release() int64 {
	if r.script != nil {
		r.script.Close()
	}
	r.script, r.args, r.held, r.nestings, r.schemas = nil, nil, nil, nil, nil
	r.units, r.replay.unmatched, r.replay.ready = nil, nil, nil
	return r.account.Close()
}
