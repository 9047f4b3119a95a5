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

	"github.com/corral-run/corral/internal/fair"
)

// A Run is one attempt at a script. Its methods are safe for concurrent use.
type Run struct {
	engine         *Engine
	id             string
	meta           Meta
	parent         Parent
	route          *route
	rules          *rules
	limits         Limits
	budget         int64
	workflows      Resolver
	beforeAgent    func(context.Context) // or nil
	throwsFailures bool
	asks           bool     // the script has ask()
	log            Log      // or nil
	watcher        *watcher // nil unless the engine has an observer
	account        *fair.Account
	life

	slots     scheduler
	functions functions
	events    outbox[notice]
	entries   outbox[record]

	// Only the goroutine that owns the guest uses these.
	guest                guest
	replay               replayer
	timers               timers
	held                 []func() // these set live calls other than agents going, once the script is waiting
	nestings             []*workflowCall
	admitted, unanswered census
	alarm                alarm

	mu        sync.Mutex
	started   map[int]*call                // those with an agent-start and no agent-end, by seq
	answered  []*call                      // waiting for delivery
	unstored  struct{ waiting, ahead int } // outcomes on their way to the log
	questions map[int]*openQuestion
	wake      bell
	parked    parking
	tally     tally
	settled   bool
}

// life is how a run ends, and how its holder learns of that.
type life struct {
	// ctx is shared by the children. Its first cause is how the run ends.
	ctx    context.Context
	cancel context.CancelCauseFunc

	done    chan struct{} // closed once result is set
	result  Result
	present atomic.Int32  // goroutines that Close waits for
	quiet   chan struct{} // closed when none is left
	closing sync.Once
	owned   atomic.Bool // a goroutine has become the owner
}

func newRun(ctx context.Context, e *Engine, req *Request, rules *rules, limits Limits) *Run {
	r := &Run{
		engine: e, id: req.ID, meta: req.Meta.clone(), parent: req.Parent, rules: rules, limits: limits,
		budget: req.TokenBudget, workflows: req.Workflows, asks: req.Ask, throwsFailures: req.ThrowFailures, log: req.Log,
		beforeAgent: req.BeforeAgent, wake: make(bell, 1),
	}
	if r.id == "" {
		r.id = NewRunID()
	}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.done, r.quiet = make(chan struct{}), make(chan struct{})
	r.present.Store(1) // the owner
	r.guest.run, r.guest.meter.run, r.slots.run, r.events.run, r.entries.run = r, r, r, r, r
	r.guest.units = []unit{{source: req.Script}}
	if req.OnEvent != nil {
		r.events.send = r.sendTo(req.OnEvent)
	}
	if req.Log != nil {
		r.entries.send = r.store
	}
	return r
}

// ID returns the run's id.
func (r *Run) ID() string { return r.id }

// Meta returns the run's meta.
func (r *Run) Meta() Meta { return r.meta.clone() }

// Done returns a channel that is closed when the run has settled.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns the run's result once it has settled. If the script has yet to
// begin, it runs on the caller's goroutine, which would only be idle.
func (r *Run) Wait() Result {
	r.execute()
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

// spawn runs f on a goroutine that Close waits for. It reports false if the last
// of those has gone, as it may have for a provider that reports something late.
func (r *Run) spawn(f func()) bool {
	for n := r.present.Load(); n > 0; n = r.present.Load() {
		if r.present.CompareAndSwap(n, n+1) {
			go func() {
				defer r.leave()
				f()
			}()
			return true
		}
	}
	return false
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
		res.Value = r.guest.script.Result()
		r.reportDropped(&res)
	} else if res.Err, res.StopReason = fault, Errored; fault.Code == ErrCancelled {
		res.StopReason = Cancelled
	}
	res.AgentsStarted, res.AgentsReplayed, res.CPUTime = r.admitted.agents, r.replay.agents, r.guest.meter.total
	res.PeakMemory = r.release()
	res.Errors = r.guest.lost // only now, as closing the script reports its last rejections

	r.mu.Lock()
	r.settled = true
	for _, seq := range slices.Sorted(maps.Keys(r.started)) {
		r.emit(r.started[seq].ended(nil), 0)
	}
	for _, q := range r.questions {
		if q.timeout != nil {
			q.timeout.Stop()
		}
	}
	r.started, r.answered, r.questions, r.parked = nil, nil, nil, parking{}
	r.tally.fill(&res)
	if r.events.send != nil {
		r.emit(res.End(), 0)
	}
	r.mu.Unlock()

	r.result = res
	r.engine.count(func(t *totals) { t.add(&res) })
	r.leave()
	close(r.done)
}

// release frees the guest and what was held for it, and returns the peak.
func (r *Run) release() int64 {
	r.guest.close()
	r.slots.close()
	r.alarm.stop()
	r.nestings, r.timers, r.held = nil, timers{}, nil
	r.replay.past, r.replay.unmatched, r.replay.ready, r.replay.deferred = past{}, nil, nil, nil
	return r.account.Close()
}
