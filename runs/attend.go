package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
)

// An attendant sees a live run through, in as many attempts as it takes: a run
// that waits for long is unloaded, and another attempt rebuilds it. It is all
// that an unloaded run holds, so it is small, and has no goroutine or context.
type attendant struct {
	m   *Manager
	key Key
	unstorable
	deadline int64 // in Unix nanoseconds, or 0
	// lease is the one under which the run was taken. Only whoever starts or attends an attempt uses it.
	lease context.Context
	// taken is set once the store has given the run to this manager, and adrift while it has lost it again.
	taken   atomic.Bool
	adrift  bool
	backlog *backlog // of the attempt that lost it, if one was under way

	unloadedBytes int64 // its part of the manager's, under that lock

	starting sync.Mutex // held until a new attempt is known, since its script may ask at once

	mu       sync.Mutex
	cause    error                   // why the run is to stop
	halt     context.CancelCauseFunc // stops the attempt that is under way
	attempt  *attempt                // once that has begun
	alarm    func() bool             // calls off the waking of a run that rests
	resting  bool
	mailed   bool          // a reply may be in the store that the run has not had
	done     chan struct{} // made when someone waits, and closed once finished is set
	finished *Finished
}

// unstorable is what a request has that the store cannot keep.
type unstorable struct {
	workflows engine.Resolver
	functions []engine.Function
	loop      *ralph.Config
	onEvent   func(engine.Event)
	onEntry   func(engine.Entry)
	onEnd     func(Finished)
}

// start begins a run's first attempt in this process, which the caller must
// attend. With durable set, it is refused if it cannot be stored.
func (m *Manager) start(ctx context.Context, req Request, durable bool) (*attempt, error) {
	plan, err := m.plan(ctx, &req)
	if err != nil {
		return nil, err
	}
	if plan.how <= retrying {
		if err := m.checkAllowance(context.WithoutCancel(ctx), req.Parent.Tenant, req.Route, 0, 0); err != nil {
			return nil, err
		}
	}
	plan.durable = durable
	a := &attendant{m: m, lease: m.lease(), key: plan.rec.Key, unstorable: unstorable{req.Workflows, req.Functions, nil, req.OnEvent, req.OnEntry, req.OnEnd}}
	if req.Loop != nil {
		a.loop = new(req.Loop.Config)
	}
	if req.Timeout > 0 {
		if !req.onlyRecover || req.deadline.IsZero() {
			req.deadline = time.Now().Add(min(req.Timeout, 100*365*24*time.Hour))
		}
		a.deadline = req.deadline.UnixNano()
	} else {
		req.deadline = time.Time{}
	}
	if err := m.enrol(a); err != nil {
		return nil, err
	}
	t, err := a.begin(ctx, req, plan)
	if err != nil {
		a.onEnd = nil
		a.end(stopped(plan.rec.Summary, Interrupted, interrupted("it could not be resumed")))
	}
	return t, err
}

func (m *Manager) enrol(a *attendant) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return engine.Errorf(engine.ErrOverloaded, "%w; try again later", engine.ErrClosed)
	case a.lease.Err() != nil:
		return about("start", a.key.ID, context.Cause(a.lease))
	case m.live[a.key] != nil:
		return about("start", a.key.ID, ErrInUse)
	case m.watching == nil && m.cfg.Store != nil:
		stop := make(chan struct{})
		m.watching = stop
		m.tasks.Go(func() { m.watch(stop) })
	}
	m.live[a.key] = a
	m.tasks.Add(1)
	return nil
}

// end lets go of the run.
func (a *attendant) end(fin Finished) {
	m := a.m
	defer m.tasks.Done()
	tell(m.cfg.Logger, a.onEnd, fin)
	m.mu.Lock()
	if m.unloadedBytes[a.key.Tenant] -= a.unloadedBytes; m.unloadedBytes[a.key.Tenant] == 0 {
		delete(m.unloadedBytes, a.key.Tenant)
	}
	if delete(m.live, a.key); len(m.live) == 0 && m.watching != nil {
		close(m.watching)
		m.watching = nil
	}
	m.mu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.finished = &fin; a.done != nil {
		close(a.done)
	}
}

// ended returns a channel that is closed once the attendant has let go of the run.
func (a *attendant) ended() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.done == nil {
		if a.done = make(chan struct{}); a.finished != nil {
			close(a.done)
		}
	}
	return a.done
}

// stop ends the run, or for an INTERRUPTED cause lets go of it. If the run was
// resting, that work is done on the caller's goroutine.
func (a *attendant) stop(cause error) {
	a.mu.Lock()
	if a.cause = cmp.Or(a.cause, cause); a.halt != nil {
		a.halt(a.cause)
	}
	a.mu.Unlock()
	a.wake()
}

// attend waits for an attempt, and then ends the run or lets it rest.
func (a *attendant) attend(t *attempt) (resting bool) {
	fin, restUntil, resting := t.wait()
	var lost bool
	if !resting {
		a.m.tidy() // while the run is live, so that what was just paid for is not what goes
		lost = t.log.finish(&fin)
	}
	t.log.feed.await(t.grace)
	switch {
	case resting:
		a.rest(restUntil)
	case !lost:
		a.end(fin)
	case t.rec.Resumable && !t.rec.Unlisted:
		a.backlog = t.log.backlog(t.resumptions)
		a.drift()
		return true
	default: // nobody can take it up
		a.m.billLater(t.log.backlog(t.resumptions))
		a.end(stopped(t.log.rec.Summary, Interrupted, interrupted(errCutOff.Message)))
	}
	return resting
}

// rest waits, unloaded, for a reply, a stop, or a time, where zero is never.
func (a *attendant) rest(until time.Time) {
	if deadline := time.Unix(0, a.deadline); a.deadline != 0 && (until.IsZero() || deadline.Before(until)) {
		until = deadline
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.resting = true; a.cause != nil || a.mailed {
		until = time.Now()
	}
	a.alarm = whenLost(a.lease, a.wake)
	if !until.IsZero() {
		forget, timer := a.alarm, time.AfterFunc(time.Until(until), a.wake)
		a.alarm = func() bool { forget(); return timer.Stop() }
	}
}

// wake rebuilds a run that rests, or ends it if it has been stopped meanwhile.
func (a *attendant) wake() {
	a.mu.Lock()
	rested, cause := a.resting, a.cause
	if a.resting = false; rested {
		a.mailed = false // the new attempt reads all that has been posted
	}
	if a.alarm != nil {
		a.alarm()
		a.alarm = nil
	}
	a.mu.Unlock()
	if !rested {
		return
	}
	if a.adrift || a.lease.Err() != nil {
		a.adrift = true
		a.rejoin(cause)
		return
	}

	rec, err := a.m.cfg.Store.Find(a.lease, a.key)
	var t *attempt
	if err == nil && cause == nil {
		t, err = a.reload(rec, reloading)
	}
	switch {
	case t != nil:
		go a.attend(t)
	case a.lease.Err() != nil:
		a.drift()
	case cause != nil:
		a.endUnloaded(rec, cause)
	case errors.Is(err, errFruitless):
		a.endUnloaded(rec, err)
	case mayPass(err) && !errors.Is(err, ErrInUse):
		a.rest(time.Now().Add(time.Second))
	default:
		a.endUnloaded(rec, engine.Errorf(engine.ErrInterrupted, "it could not be loaded again: %v", err))
	}
}

func (a *attendant) reload(rec Record, how beginning) (*attempt, error) {
	stored, err := a.m.readRequest(a.lease, rec)
	if err != nil {
		return nil, err
	}
	if stored.Struck {
		return nil, errStruck
	}
	req := stored.Request
	if req.Workflows, req.Functions = a.workflows, a.functions; req.Loop != nil {
		req.Loop.Config = *a.loop
	}
	return a.begin(context.Background(), req, plan{rec: rec, how: how, from: stored.From})
}

// contextFor returns the context of a new attempt.
func (a *attendant) contextFor(parent context.Context, timeout time.Duration) (context.Context, context.CancelCauseFunc) {
	ctx, halt := context.WithCancelCause(parent)
	if a.lease.Done() != nil {
		forget := whenLost(a.lease, func() { halt(errCutOff) })
		context.AfterFunc(ctx, func() { forget() })
	}
	if a.deadline != 0 {
		var release context.CancelFunc
		outer := ctx
		ctx, release = context.WithDeadlineCause(outer, time.Unix(0, a.deadline), fmt.Errorf("the run reached its timeout of %v", timeout))
		context.AfterFunc(outer, release)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.halt = halt; a.cause != nil {
		halt(a.cause)
	}
	return ctx, halt
}
