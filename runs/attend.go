package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/tool/audit"
)

// An attendant sees a live run through, in as many attempts as it takes: a run
// that waits for long is unloaded, and another attempt rebuilds it. It is all
// that an unloaded run holds, so it is small.
type attendant struct {
	m    *Manager
	key  Key
	ctx  context.Context
	stop context.CancelCauseFunc
	feed feed

	// What could not be stored.
	workflows engine.Resolver
	functions []engine.Function
	loop      *ralph.Config

	done     chan struct{} // closed once finished is set
	finished *Finished
	unstored bool // the store lacks the run's end
}

func (a *attendant) isDone() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// start begins a run's first attempt in this process. With durable set, it is
// refused if it cannot be stored.
func (m *Manager) start(ctx context.Context, req Request, durable bool) (*attendant, error) {
	plan, err := m.plan(ctx, &req)
	if err != nil {
		return nil, err
	}
	plan.durable = durable
	a := &attendant{m: m, key: plan.rec.Key, workflows: req.Workflows, functions: req.Functions, done: make(chan struct{})}
	if req.Loop != nil {
		a.loop = new(req.Loop.Config)
	}
	a.feed.onEntry, a.feed.onEvent, a.feed.logger, a.feed.audit = req.OnEntry, req.OnEvent, m.cfg.Logger, m.auditor(plan.rec)
	if a.ctx, a.stop = context.WithCancelCause(ctx); req.Timeout > 0 {
		timer := time.AfterFunc(req.Timeout, func() {
			a.stop(fmt.Errorf("the run reached its timeout of %v: %w", req.Timeout, context.DeadlineExceeded))
		})
		context.AfterFunc(a.ctx, func() { timer.Stop() })
	}
	if err := m.enrol(a); err != nil {
		a.stop(nil)
		return nil, err
	}
	t, err := a.begin(req, plan)
	if err != nil {
		a.end(stopped(plan.rec.Summary, Interrupted, interrupted("it could not be resumed")))
		return nil, err
	}
	go a.attend(t)
	return a, nil
}

func (m *Manager) auditor(rec Record) func(engine.Event) {
	if m.cfg.Audit == nil || rec.Unlisted {
		return nil
	}
	return audit.NewRecorder(m.cfg.Audit, m.cfg.Logger, rec.Parent, rec.ResumedFrom).OnEvent
}

func (m *Manager) enrol(a *attendant) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return engine.Errorf(engine.ErrOverloaded, "%w; try again later", engine.ErrClosed)
	case m.live[a.key] != nil:
		return about("start", a.key.ID, ErrInUse)
	case m.watching == nil:
		stop := make(chan struct{})
		if m.watching = stop; m.cfg.Store != nil {
			m.tasks.Go(func() { m.watch(stop) })
		}
	}
	m.live[a.key] = a
	m.tasks.Add(1)
	return nil
}

// end lets go of the run.
func (a *attendant) end(fin Finished) {
	m := a.m
	defer m.tasks.Done()
	a.stop(nil)
	a.feed.await(m.eng.Limits().Grace)
	m.mu.Lock()
	if delete(m.live, a.key); len(m.live) == 0 {
		close(m.watching)
		m.watching = nil
	}
	m.mu.Unlock()
	a.finished = &fin
	close(a.done)
}

// attend waits for an attempt, and then ends the run or lets it rest.
func (a *attendant) attend(t *attempt) {
	fin, restUntil, resting := t.wait()
	if resting {
		a.rest(restUntil)
		return
	}
	t.log.finish(&fin)
	a.unstored = t.log.fault != nil
	a.m.tidy()
	a.end(fin)
}

// rest holds no goroutine until the time comes, where zero is never, or the run is stopped.
func (a *attendant) rest(until time.Time) {
	ctx, wake := context.WithCancel(a.ctx)
	if !until.IsZero() {
		wake()
		ctx, wake = context.WithDeadline(a.ctx, until)
	}
	context.AfterFunc(ctx, func() {
		wake()
		a.reload()
	})
}

// reload rebuilds a run that was unloaded, or ends one that was stopped meanwhile.
func (a *attendant) reload() {
	m, ctx := a.m, context.WithoutCancel(a.ctx)
	rec, err := m.cfg.Store.Find(ctx, a.key)
	if err == nil && a.ctx.Err() != nil {
		a.endUnloaded(rec, context.Cause(a.ctx))
		return
	}
	var stored storedRequest
	if err == nil {
		stored, err = m.readRequest(ctx, rec)
	}
	var t *attempt
	if req := stored.Request; err == nil {
		if req.Workflows, req.Functions = a.workflows, a.functions; req.Loop != nil {
			req.Loop.Config = *a.loop
		}
		t, err = a.begin(req, plan{rec: rec, how: reloading, from: stored.From})
	}
	switch {
	case err == nil:
		a.attend(t)
	case errors.Is(err, errFruitless):
		a.endUnloaded(rec, err)
	case a.ctx.Err() == nil && !errors.Is(err, engine.ErrClosed) && (rec.RunID == "" || errors.Is(err, engine.ErrOverloaded)):
		a.rest(time.Now().Add(time.Second))
	default:
		a.endUnloaded(rec, engine.Errorf(engine.ErrInterrupted, "it could not be loaded again: %v", err))
	}
}

func (a *attendant) endUnloaded(rec Record, cause error) {
	state, fault := Cancelled, cancelled(cause)
	if why, ok := interruption(cause); ok {
		state, fault = Interrupted, interrupted(why)
	} else if errors.Is(cause, errFruitless) {
		state, fault = Errored, fruitless()
	}
	rec.Key = a.key
	fin, err := a.m.closeOwn(context.WithoutCancel(a.ctx), rec, &a.feed, state, fault)
	if a.unstored = err != nil; a.unstored {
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

// closeOwn ends a run that this manager owns and has not loaded, or lets go of it.
func (m *Manager) closeOwn(ctx context.Context, rec Record, listeners *feed, state State, fault *engine.Error) (Finished, error) {
	fin := stopped(rec.Summary, state, fault)
	if state == Interrupted {
		rec.State = Interrupted
		return fin, m.cfg.Store.Append(ctx, rec, nil)
	}
	own, err := m.entries(ctx, rec.Key, RowFilter{Skip: engine.EntryStep})
	if err != nil {
		return fin, err
	}
	w := &writer{m: m, feed: listeners, rec: rec, created: true}
	w.catchUp(own, false)
	w.status.Summary = rec.Summary
	for _, c := range w.status.Calls {
		if c.Kind == engine.KindAgent && c.State == CallFailed {
			fin.Failures = append(fin.Failures, engine.Failure{Seq: c.Seq, Label: bounded(c.Label), Reason: c.Reason, Message: c.Message})
		}
	}
	w.finish(&fin)
	return fin, w.fault
}

// closeInterrupted ends a run that nobody owns.
func (m *Manager) closeInterrupted(ctx context.Context, key Key, state State, fault *engine.Error) (Finished, error) {
	rec, err := m.cfg.Store.Claim(ctx, key)
	if err != nil {
		return Finished{}, err
	}
	listeners := &feed{audit: m.auditor(rec), logger: m.cfg.Logger}
	defer listeners.await(m.eng.Limits().Grace)
	return m.closeOwn(context.WithoutCancel(ctx), rec, listeners, state, fault)
}
