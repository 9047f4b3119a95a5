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
	"github.com/corral-run/corral/tool"
)

// A job is one run of a workflow or of the Ralph loop. Its error is a refusal.
type job func(ctx context.Context, onEvent func(engine.Event), how tool.RunOptions) (tool.Finished, error)

// perform does a job in the foreground: it shows the progress, prints the value
// and sums up. inputs are the files that the job was read from.
func (a *app) perform(h *host, opts *options, inputs []string, do job) error {
	events, err := a.openEventLog(opts.events, append(inputs, h.file.Path))
	if err != nil {
		return err
	}
	ctx := a.ctx
	if timeout := h.limits.Timeout.Duration(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the run reached its timeout of %v", timeout))
		defer cancel()
	}

	how := tool.RunOptions{ResumeFrom: opts.resume, Nested: nested()}
	if opts.resume != "" && h.answeredNothing(opts.resume) {
		a.console.Printf("No agent of run %s had answered, so this run starts afresh.", opts.resume)
		how.ResumeFrom = ""
	}
	started, tracker := time.Now(), a.console.Track()
	fin, err := do(ctx, func(e engine.Event) {
		if e.Type == engine.EventStart {
			a.announce(e, h, how.ResumeFrom)
		}
		tracker.Event(e)
		events.write(e)
	}, how)
	tracker.Stop()
	if err := events.close(); err != nil {
		fin.Notes = append(fin.Notes, fmt.Sprintf("the events file is incomplete: %v", err))
	}
	if err != nil {
		return err
	}
	if fin.StopReason == engine.Cancelled {
		a.stop(fin.Err) // a timeout, like a signal, does not wait for a stalled reader
	}

	out := outcome{Finished: fin, took: time.Since(started), lossAllowed: opts.allowFailures}
	out.journaled = fin.Resumable || fin.AgentsStarted > 0 && h.answeredNothing(fin.RunID)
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
		if err := a.printJSON(outcome{Finished: tool.Finished{Result: res}}.report()); err != nil {
			a.complain(err)
		}
	}
	return status
}
