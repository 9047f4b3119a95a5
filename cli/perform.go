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

// perform does a run. In the foreground, it shows the progress, prints the value
// and sums up. inputs are the files that the run was read from.
func (a *app) perform(h *host, opts *loopOptions, inputs []string, req runs.Request) error {
	if req.Loop != nil && h.permissions.ReadOnly() && h.rehearsal == nil {
		a.console.Printf("These agents cannot write, so the loop can only read and report. %s", opts.howToAllowWriting())
	}
	req.Parent = cmp.Or(req.Parent, engine.Parent{ID: commandLine, Dir: h.dir})
	a.runConfig(h, opts, req.Parent).Prepare(&req)
	req.ResumeFrom, req.Nested = opts.resume, nested()
	events, err := a.openEventLog(opts.events, append(inputs, h.file.Path))
	if err != nil {
		return err
	}
	if events != nil {
		req.OnEvent = events.write
	}
	a.describeFunctions(h.functions, req.Parent.Dir, namedIn(req.Script))
	notice, stopAsking := a.takeQuestions(h.runs, req.Parent.Tenant, h.where, !req.NoContent)
	defer stopAsking()
	if a.detached != nil {
		if req.NoContent { // or else its questions can wait, and need nobody's attention
			req.OnEntry = notice
		}
		defer events.close()
		return a.performDetached(h, req)
	}
	var notes []string
	if h.rehearsal != nil {
		req.Functions = h.functions.Functions(req.Parent.Tenant) // for the rehearsals that have engines of their own
		notes = supplyArgs(a.ctx, &req.Request)
	}
	unwatched := req.Request
	unwatched.OnEvent = nil

	started, tracker := time.Now(), a.console.Track()
	req.OnEntry = func(e engine.Entry) {
		if e.Type == engine.EventStart {
			if a.announce(e.RunID, e.Meta.Name, opts.resume); h.rehearsal != nil {
				a.console.Printf("%s", dryRunNotice)
			}
		}
		tracker.Entry(e)
		notice(e)
	}
	fin, err := h.runs.Run(a.ctx, req)
	stopAsking()
	tracker.Stop()
	notes = append(notes, events.close()...)
	if err != nil {
		return err
	}
	if fin.StopReason == engine.Cancelled {
		a.stop(fin.Err) // a timeout, like a signal, does not wait for a stalled reader
	}
	if h.standsFor != nil && req.Loop == nil {
		notes = append(notes, otherRefusals(a.ctx, unwatched, h.standsFor, fin.Err)...)
	}
	if h.provider == nil && errors.Is(fin.Err, engine.ErrProviderUnusable) {
		notes = append(notes, "the script needs agents: give --provider, --exec or --dry-run, or set default_provider in the configuration file")
	}
	fin.Notes = append(fin.Notes, notes...)

	out := outcome{Finished: fin, took: time.Since(started), lossAllowed: opts.allowFailures, where: h.where}
	if h.rehearsal != nil {
		out.plan = new(h.rehearsal.Plan())
	}
	return a.conclude(out)
}

// announce gives the run's id first of all: a killed process says nothing later.
func (a *app) announce(id, name, resumed string) {
	line := fmt.Sprintf("run %s: %s", id, progress.Line(name, progress.NameLimit))
	if resumed == id {
		line += " (recovering)"
	} else if resumed != "" {
		line += fmt.Sprintf(" (resuming %s)", resumed)
	}
	a.console.Printf("%s", line)
}

// conclude reports an outcome, and returns its exit status as an error.
func (a *app) conclude(out outcome) error {
	var err error
	switch {
	case a.json:
		err = a.printJSON(out.report().with(out.Value))
	case out.StopReason == engine.Completed && out.unkept == nil:
		err = a.printJSON(out.Value)
	}
	a.summarize(out, err != nil)
	status := exitCompleted
	if err = cmp.Or(err, out.unkept); err != nil {
		a.complain(err)
		status = exitFailed
	}
	switch {
	case out.StopReason == engine.Cancelled || err != nil && errors.Is(err, context.Cause(a.ctx)):
		status = exitCancelled
	case out.StopReason != engine.Completed:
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
		if err := a.printJSON(outcome{Finished: runs.Finished{Result: res}}.report().with(nil)); err != nil {
			a.complain(err)
		}
	}
	return status
}
