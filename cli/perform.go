package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
)

// perform does a run in the foreground: it shows the progress, prints the value
// and sums up. inputs are the files that the run was read from.
func (a *app) perform(h *host, opts *options, inputs []string, req runs.Request) error {
	events, err := a.openEventLog(opts.events, append(inputs, h.file.Path))
	if err != nil {
		return err
	}
	req.Parent, req.TokenBudget, req.Timeout = h.parent(), h.limits.Budget.Int64(), h.limits.Timeout.Duration()
	req.ResumeFrom, req.NoContent, req.Nested = opts.resume, opts.dryRun || opts.noJournal, nested()
	var notes []string
	if h.rehearsal != nil {
		notes = supplyArgs(a.ctx, &req.Request)
	}

	started, tracker := time.Now(), a.console.Track()
	watched := req
	watched.OnEvent = func(e engine.Event) {
		if e.Type == engine.EventStart {
			a.announce(e, h, opts.resume)
		}
		tracker.Event(e)
		events.write(e)
	}
	fin, err := h.runs.Run(a.ctx, watched)
	tracker.Stop()
	if err := events.close(); err != nil {
		notes = append(notes, fmt.Sprintf("the events file is incomplete: %v", err))
	}
	if err != nil {
		return err
	}
	if fin.StopReason == engine.Cancelled {
		a.stop(fin.Err) // a timeout, like a signal, does not wait for a stalled reader
	}
	if h.standsFor != nil && req.Loop == nil {
		notes = append(notes, otherRefusals(a.ctx, req.Request, h.standsFor, fin.Err)...)
	}
	fin.Notes = append(fin.Notes, notes...)

	out := outcome{Finished: fin, took: time.Since(started), lossAllowed: opts.allowFailures}
	if h.rehearsal != nil {
		out.plan = new(h.rehearsal.Plan())
	}
	return a.conclude(out)
}

// announce gives the run's id first of all: a killed process says nothing later.
func (a *app) announce(start engine.Event, h *host, resumed string) {
	line := fmt.Sprintf("run %s: %s", start.RunID, progress.Line(start.Meta.Name, progress.NameLimit))
	if resumed != "" {
		line += fmt.Sprintf(" (resuming %s)", resumed)
	}
	a.console.Printf("%s", line)
	if h.rehearsal != nil {
		a.console.Printf("%s", dryRunNotice)
	}
}

// conclude reports an outcome, and returns its exit status as an error.
func (a *app) conclude(out outcome) error {
	var err error
	switch {
	case a.json:
		err = a.printJSON(out.report())
	case out.StopReason == engine.Completed:
		err = a.printJSON(out.Value)
	}
	a.summarize(out, err != nil)
	status := exitCompleted
	if err != nil {
		a.complain(err)
		status = exitFailed
	}
	switch {
	case out.StopReason == engine.Cancelled || err != nil && errors.Is(err, context.Cause(a.ctx)):
		status = exitCancelled
	case out.StopReason == engine.Errored:
		status = exitFailed
	case out.Ralph != nil && out.Ralph.Status != ralph.Complete:
		status = cmp.Or(status, exitUnfinished)
	case out.Ralph == nil && out.Lost() && !out.lossAllowed:
		status = cmp.Or(status, exitLost)
	}
	return exitStatus(status)
}

// refuse reports that no run began, and returns the exit status.
func (a *app) refuse(err error) int {
	status, res := exitRefused, engine.Result{StopReason: engine.Errored, Err: err}
	if cause := context.Cause(a.ctx); cause != nil && errors.Is(err, cause) {
		status, res = exitCancelled, engine.Result{StopReason: engine.Cancelled, Err: engine.Errorf(engine.ErrCancelled, "%w", cause)}
	}
	a.complain(res.Err)
	if a.json {
		if err := a.printJSON(outcome{Finished: runs.Finished{Result: res}}.report()); err != nil {
			a.complain(err)
		}
	}
	return status
}
