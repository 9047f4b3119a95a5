package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/ralph"
)

// An attempt is one engine run for a run, with its log.
type attempt struct {
	*attendant
	plan
	ctx     context.Context
	cancel  context.CancelCauseFunc
	grace   time.Duration
	run     *engine.Run
	playing *ralph.Loop
	log     *writer
	// offered says that the history had answers of earlier runs.
	offered bool
	// resumptions counts those in the log, its own included.
	resumptions int
	// mailRead is the Ref of the last reply that has been dealt with. The attendant's lock guards it.
	mailRead int64
}

// An unloading is the cause with which an attempt is stopped, until a time.
type unloading time.Time

func (unloading) Error() string { return "the run is being unloaded" }

// Is tells providers and observers that the run will go on.
func (unloading) Is(target error) bool { return target == engine.ErrInterrupted }

// begin starts an attempt. Nothing is stored unless the engine accepts the request.
func (a *attendant) begin(ctx context.Context, req Request, p plan) (t *attempt, err error) {
	m := a.m
	t = &attempt{attendant: a, plan: p, grace: cmp.Or(req.Limits.Grace, m.eng.Limits().Grace)}
	t.log = &writer{m: m, lease: a.lease, feed: m.feedFor(p.rec, a.unstorable), rec: p.rec, created: p.how >= recovering}
	t.log.status.RunID = a.key.ID
	played := req.Request
	played.ID, played.Log, played.OnEvent = a.key.ID, t.log, nil
	var beforeAgent func(context.Context)
	if m.cfg.Allowance != nil {
		limited := &limiter{writer: t.log, attempt: t, tenant: req.Parent.Tenant, route: req.Route}
		played.Log, beforeAgent = limited, limited.beforeAgent
	}
	if m.cfg.Store == nil && req.OnEntry == nil { // nobody wants the log, so the run need not pay for one
		played.Log, played.OnEvent = nil, t.log.feed.listener()
	}
	if req.Loop != nil {
		t.playing, err = ralph.Prepare(m.eng, req.Loop.Config, ralph.Request{
			Objective: req.Loop.Objective, MaxRounds: req.Loop.MaxRounds, From: p.from, Log: played.Log, OnEvent: played.OnEvent,
			Parent: req.Parent, ID: a.key.ID, Route: req.Route, Limits: req.Limits, TokenBudget: req.TokenBudget,
		})
		if err != nil {
			return nil, err
		}
		played = t.playing.Request
	}
	played.BeforeAgent = beforeAgent
	t.log.open = func() (engine.History, error) { return t.open(a.lease, &req, played.Meta) }

	t.ctx, t.cancel = a.contextFor(ctx, req.Timeout)
	t.log.halt = t.cancel
	a.starting.Lock()
	defer a.starting.Unlock()
	t.run, err = m.eng.Start(t.ctx, played)
	if t.log.open = nil; err != nil {
		t.cancel(nil)
		t.setLoaded(false)
		return nil, err
	}
	a.adrift, a.backlog = false, nil
	a.taken.Store(true) // with no log, nothing has said so yet
	t.setLoaded(true)
	return t, nil
}

// setLoaded makes the attempt known to those who answer and watch runs, or takes that back.
func (t *attempt) setLoaded(loaded bool) {
	t.mu.Lock()
	if t.attempt = t; !loaded {
		t.attempt, t.halt = nil, nil
	}
	t.mu.Unlock()
	t.m.mu.Lock()
	defer t.m.mu.Unlock()
	if t.m.loaded[t] = struct{}{}; !loaded {
		delete(t.m.loaded, t)
	}
}

// open takes the run in the store, and reads its history.
func (t *attempt) open(ctx context.Context, req *Request, meta engine.Meta) (history engine.History, err error) {
	m, w := t.m, t.log
	w.mu.Lock()
	defer w.mu.Unlock()
	settings := m.settingsOf(req, t.from)
	settings.Struck = m.holdsKey(req.Script, string(req.Args), string(jsontext.Marshal(settings)))
	w.struck = settings.Struck

	if t.how == retrying {
		if err := m.supersede(ctx, w.rec); err != nil {
			return history, fmt.Errorf("cannot resume run %q: %w", t.rec.ResumedFrom, err)
		}
	}
	if t.how != fresh && req.Loop == nil && w.rec.Journal != w.rec.RunID {
		if history.Earlier, err = m.earlierEntries(ctx, w.rec); err != nil {
			return history, fmt.Errorf("cannot resume run %q: %w", t.rec.ResumedFrom, err)
		}
		t.offered = slices.ContainsFunc(history.Earlier, isNewAnswer)
	}
	if history.Seed = w.rec.Seed; t.how >= recovering {
		history.Own, err = t.reopen(ctx, settings)
	} else {
		err = t.create(req.entries(w.rec.RunID, meta, settings))
	}
	history.Final, history.KeepOwn = !w.rec.Resumable, !req.OtherAgents
	w.began = time.Now()
	return history, err
}

func (m *Manager) holdsKey(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return m.keys.Redact(text) != text })
}

// create stores a new run. Its listeners hear of it only if it goes ahead.
func (t *attempt) create(first []engine.Entry) error {
	w := t.log
	listeners := w.feed
	w.feed, w.rec.Fruitless = &feed{}, 1
	for i := range first {
		w.add(&first[i])
	}
	w.feed = listeners
	if err := w.flush(); errors.Is(err, ErrInUse) {
		return fmt.Errorf("cannot resume run %q: %w", t.rec.ResumedFrom, err)
	} else if err != nil && !w.created && (t.durable || t.how == retrying || errors.Is(err, ErrExists) || w.lease.Err() != nil) {
		return fmt.Errorf("cannot record run %q: %w", t.rec.RunID, err)
	}
	t.taken.Store(true)
	w.feed.post(news{entry: first[0], events: []engine.Event{first[0].Event}})
	return nil
}

// reopen goes on with a run that has had attempts, and returns their entries.
func (t *attempt) reopen(ctx context.Context, s settings) (own []engine.Entry, err error) {
	m, w := t.m, t.log
	if t.how == recovering {
		if w.rec, err = m.cfg.Store.Claim(ctx, t.key); err != nil {
			return nil, fmt.Errorf("cannot resume run %q: %w", t.key.ID, err)
		}
	}
	t.taken.Store(true)
	if err := t.backlog.restore(ctx, m.cfg.Store, &w.rec); err != nil {
		return nil, errors.Join(err, m.letGo(ctx, w.rec))
	}
	claimed := w.rec
	if w.rec.Fruitless++; w.rec.Fruitless > maxFruitless || w.rec.CutShort >= maxCutShort {
		if t.how == reloading {
			return nil, errFruitless
		}
		t.verdict = fruitless()
		t.cancel(errFruitless)
	} else if w.rec.Signalled {
		t.cancel(errAskedToStop)
	}
	if own, err = m.entries(ctx, t.key, RowFilter{Skip: engine.EntryStep}); err == nil {
		w.catchUp(own, t.how == recovering && !t.adrift)
		// Such a run is unloaded as soon as it waits again, or a deploy would fill the quota with runs that have nothing to do.
		w.waitedBefore = t.how == recovering && (w.status.State == Waiting || w.status.OpenQuestions > 0)
		resumed := engine.Entry{Event: engine.Event{Type: entryResumed, Time: time.Now()}, Options: jsontext.Marshal(s)}
		if t.how == recovering {
			resumed.Status = statusRecovered
		}
		w.add(&resumed)
		t.resumptions = 1
		for i := range own {
			if own[i].Type == entryResumed {
				t.resumptions++
			}
		}
		err = w.flush()
	}
	if err != nil && t.how == recovering {
		_ = m.letGo(ctx, claimed) // if this fails too, the run is let go when the store is closed
		return nil, fmt.Errorf("cannot resume run %q: %w", t.key.ID, err)
	}
	return own, err
}

// wait returns the attempt's result, or else says that the run is to rest.
func (t *attempt) wait() (fin Finished, until time.Time, resting bool) {
	res := t.run.Wait()
	t.run.Close()
	t.setLoaded(false)
	cause := context.Cause(t.ctx)
	t.cancel(nil)

	fin = Finished{Result: res, RunID: t.key.ID}
	if t.playing != nil {
		looped := t.playing.Result(res)
		fin.Result, fin.Ralph = looped.Result, &looped.Outcome
	}
	wake, unloaded := errors.AsType[unloading](cause)
	overdrawn, limited := errors.AsType[overdraft](cause)
	switch why, asked := interruption(cause); {
	case res.StopReason != engine.Cancelled:
	case unloaded && t.log.rest():
		return fin, time.Time(wake), true
	case unloaded:
		fin.StopReason, fin.Err = engine.StopReason(Interrupted), interrupted("its log could not be written")
	case t.verdict != nil:
		fin.StopReason, fin.Err = engine.Errored, t.verdict
	case limited:
		fin.StopReason, fin.Err = engine.Errored, overdrawn.fault
	case asked:
		fin.StopReason, fin.Err = engine.StopReason(Interrupted), interrupted(why)
	}
	if res.StopReason == engine.Cancelled && t.how >= recovering { // replay may not have got as far as the attempts before
		fin.AgentsStarted = max(fin.AgentsStarted, t.rec.AgentsStarted)
	}
	if t.how == retrying && (t.offered || t.playing != nil && t.difference != "") && fin.AgentsStarted > 0 && fin.AgentsReplayed == 0 {
		fin.Notes = append(fin.Notes, t.nothingReused())
	}
	if t.caveat != "" {
		fin.Notes = append(fin.Notes, t.caveat)
	}
	return fin, time.Time{}, false
}
