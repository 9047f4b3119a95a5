package ralph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/corral-run/corral/engine"
)

// A loop makes one run, as its holder sees it, out of an engine run for each stretch.
type loop struct {
	eng    *engine.Engine
	cfg    Config
	req    Request
	events *stream
	res    Result // the sum of the stretches so far
}

func newLoop(eng *engine.Engine, cfg Config, req Request) *loop {
	l := &loop{eng: eng, cfg: cfg, req: req, events: newStream(req.ID, req.OnEvent, cfg.Logger)}
	if cfg.Verify != nil {
		l.res.Outcome.Verified = new(false)
	}
	return l
}

func (l *loop) run(ctx context.Context) (Result, error) {
	s := stretch{objective: l.req.Objective, firstRound: 1, maxRounds: *l.req.MaxRounds, maxHandoffChars: l.cfg.MaxHandoffChars}
	run, err := l.start(ctx, s)
	if err != nil {
		return Result{}, err
	}
	status, err := l.play(ctx, run, s)

	res := l.res
	res.Outcome.RoundsStarted = res.AgentsStarted
	res.StopReason, res.Value, res.Err = engine.Errored, json.RawMessage("null"), err
	switch {
	case err == nil:
		res.Outcome.Status = status
		res.StopReason, res.Value = engine.Completed, res.Outcome.json()
	case errors.Is(err, engine.ErrCancelled):
		res.StopReason = engine.Cancelled
	}
	l.events.end(res.Result, l.grace())
	return res, nil
}

// play follows the loop from its first engine run to its end.
func (l *loop) play(ctx context.Context, run *engine.Run, s stretch) (Status, error) {
	for {
		status, err := l.finish(run, s)
		if err != nil || status != Complete || l.cfg.Verify == nil {
			return status, err
		}
		failure, err := l.verify(ctx)
		if err != nil {
			return "", err
		}
		if failure == "" {
			l.res.Outcome.Verified = new(true)
			return Complete, nil
		}
		if l.res.AgentsStarted == s.maxRounds {
			l.res.Outcome.CheckFailure = shorten(failure, s.maxHandoffChars)
			return BudgetLimited, nil
		}
		s.firstRound = l.res.AgentsStarted + 1
		s.previous, s.checkFailure = handoff(l.res.Outcome.Report, failure, s.maxHandoffChars)
		if run, err = l.start(ctx, s); err != nil {
			return "", l.inRound(s.firstRound, err)
		}
	}
}

// start begins a stretch with what is left of the rounds and the tokens.
func (l *loop) start(ctx context.Context, s stretch) (*engine.Run, error) {
	req := engine.Request{
		Meta: meta, Script: script, Args: s.args(),
		Parent: l.req.Parent, ID: l.req.ID, Route: l.req.Route, Limits: l.req.Limits,
		MaxAgents:   new(s.maxRounds - l.res.AgentsStarted),
		TokenBudget: l.req.TokenBudget,
	}
	if req.TokenBudget > 0 {
		if req.TokenBudget -= l.res.Usage.Total(); req.TokenBudget <= 0 {
			return nil, engine.ErrTokenBudget
		}
	}
	req.OnEvent = l.events.listener(l.res.AgentsStarted)
	return l.eng.Start(ctx, req)
}

// finish waits for a stretch, and adds it to the result.
func (l *loop) finish(run *engine.Run, s stretch) (Status, error) {
	res := run.Wait()
	run.Close()
	l.add(res)
	round := max(l.res.AgentsStarted, s.firstRound)
	if res.Err != nil {
		return "", l.inRound(round, res.Err)
	}
	end, err := s.readEnding(res.Value, l.res.AgentsStarted)
	if err != nil {
		return "", engine.Errorf(engine.ErrScript, "round %d: the loop's script went wrong: %w", round, err)
	}
	l.res.Outcome.Report = cmp.Or(end.report, l.res.Outcome.Report)
	if end.status != failed {
		return end.status, nil
	}

	message := fmt.Sprintf("round %d: the worker's report is invalid: %s", round, end.problem)
	if len(res.Failures) > 0 {
		f := res.Failures[0]
		message = fmt.Sprintf("round %d: the worker failed (%s): %s", round, f.Reason, shorten(f.Message, maxCauseChars))
	}
	if report := l.res.Outcome.Report; report != nil {
		message += "\nThe last good report: " + report.String()
	}
	return "", &engine.Error{Code: engine.ErrAgentResult, Message: message}
}

// maxCauseChars keeps a worker's last words from crowding out the last good report.
const maxCauseChars = 2000

func (l *loop) add(res engine.Result) {
	for _, f := range res.Failures {
		f.Seq += l.res.AgentsStarted
		l.res.Failures = append(l.res.Failures, f)
	}
	l.res.AgentsStarted += res.AgentsStarted
	l.res.AgentsReplayed += res.AgentsReplayed
	l.res.Notes = append(l.res.Notes, res.Notes...)
	l.res.Usage = l.res.Usage.Add(res.Usage)
	l.res.UsageByModel = engine.AddByModel(l.res.UsageByModel, res.UsageByModel...)
	l.res.CPUTime += res.CPUTime
	l.res.PeakMemory = max(l.res.PeakMemory, res.PeakMemory)
}

// inRound restates a stretch's error for the whole loop.
func (l *loop) inRound(round int, err error) error {
	if errors.Is(err, engine.ErrTokenBudget) { // the engine knew only what was left
		return engine.Errorf(engine.ErrTokenBudget, "round %d: the loop has used %d tokens of its budget of %d",
			round, l.res.Usage.Total(), l.req.TokenBudget)
	}
	e, ok := errors.AsType[*engine.Error](err)
	if !ok {
		return engine.Errorf(engine.ErrAgentStart, "round %d: %w", round, err)
	}
	return &engine.Error{Code: e.Code, Message: fmt.Sprintf("round %d: %s", round, e.Message), Cause: e.Cause}
}

func (l *loop) grace() time.Duration { return cmp.Or(l.req.Limits.Grace, l.eng.Limits().Grace) }
