package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/runjson"
	"github.com/corral-run/corral/runs"
)

// commandOnRun completes a command whose operand is the id of a stored run.
func (a *app) commandOnRun(cmd *cobra.Command, do func(*records, runs.Record, *options) error) *options {
	opts := &options{flags: cmd.Flags()}
	opts.addLookupFlags(a)
	cmd.Args = operands(1, 1, "give the id of one run")
	cmd.RunE = func(_ *cobra.Command, ids []string) error {
		return a.withRuns(opts, func(r *records) error {
			rec, err := r.Find(a.ctx, opts.tenant, ids[0])
			if err != nil {
				return err
			}
			return do(r, rec, opts)
		})
	}
	return opts
}

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait ID",
		Short: "Follow a run, and print its value",
		Long: `Follow a run until it stops, and then print and exit as run would.
Ctrl-C ends only the wait.`,
	}
	a.commandOnRun(cmd, a.wait).addAllowFailuresFlag()
	return cmd
}

func (a *app) wait(r *records, rec runs.Record, opts *options) error {
	events, err := a.openEventLog(opts.events, []string{r.file.Path})
	if err != nil {
		return err
	}
	a.announce(rec.RunID, rec.Name, rec.ResumedFrom)
	var status runs.Status
	tracker := a.console.Track()
	notice, stopAsking := a.takeQuestions(r.Manager, opts.tenant, r.where, true)
	fin, err := r.Follow(a.ctx, opts.tenant, rec.RunID, func(e engine.Entry) {
		tracker.Entry(e)
		notice(e)
		for _, event := range status.Apply(&e) {
			events.write(event)
		}
	})
	stopAsking()
	tracker.Stop()
	fin.Notes = append(fin.Notes, events.close()...)

	out := outcome{Finished: fin, lossAllowed: opts.allowFailures, where: r.where}
	switch {
	case a.ctx.Err() != nil && err != nil:
		rec.AgentsStarted, rec.Usage = status.AgentsStarted, status.Usage
		return a.abandon(r, rec)
	case errors.Is(err, runs.ErrNoContent):
		out.unkept = errors.New("the run completed, but its value was not kept, or has been deleted")
	case err != nil:
		return failure{err}
	}
	if !status.Ended.IsZero() {
		out.took = status.Ended.Sub(status.Started)
	}
	if !opts.flags.Changed("allow-failures") && fin.Lost() {
		out.lossAllowed = r.allowsFailures(a.ctx, rec)
	}
	return a.conclude(out)
}

// allowsFailures reports whether a run was launched with --allow-failures.
func (r *records) allowsFailures(ctx context.Context, rec runs.Record) (allowed bool) {
	req, _ := r.Request(ctx, rec.Parent.Tenant, rec.RunID) // without one, no flag is known
	l, _ := parseLaunch(req.Host)
	for _, value := range l.Flags["allow-failures"] {
		allowed, _ = strconv.ParseBool(value)
	}
	return allowed
}

// abandon ends a wait that the user has stopped, and leaves the run alone.
func (a *app) abandon(r *records, rec runs.Record) error {
	err := engine.Errorf(engine.ErrCancelled, "the wait was ended (%v), and the run goes on", context.Cause(a.ctx))
	a.console.Printf("The run goes on. To stop it: %s", r.where.command("cancel", rec.RunID))
	if a.json {
		soFar := engine.Result{StopReason: engine.Cancelled, Err: err, AgentsStarted: rec.AgentsStarted, Usage: rec.Usage}
		rep := outcome{Finished: runs.Finished{RunID: rec.RunID, Resumable: rec.Resumable, Result: soFar}}.report()
		rep.State = runs.Running
		_ = a.printJSON(rep.with(nil)) // the status says that there is no result
	}
	return exitStatus(exitCancelled)
}

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a run, whichever process has it",
		Long:  "Stop a run and its agents, and return once they have stopped. The run keeps its answers, for resume.",
	}
	a.commandOnRun(cmd, a.cancel)
	return cmd
}

func (a *app) cancel(r *records, rec runs.Record, opts *options) error {
	state := rec.State
	// If its process dies before it has stopped the run, the run is ours to end.
	for !state.Ended() {
		if err := r.Cancel(a.ctx, opts.tenant, rec.RunID); err != nil {
			return failure{err}
		}
		fin, err := r.Wait(a.ctx, opts.tenant, rec.RunID)
		if a.ctx.Err() != nil {
			return context.Cause(a.ctx)
		} else if err != nil && !errors.Is(err, runs.ErrNoContent) {
			return failure{err}
		}
		state = fin.State()
	}
	if state == runs.Cancelled && !rec.State.Ended() {
		a.console.Printf("Cancelled run %s.", rec.RunID)
	} else {
		a.console.Printf("Run %s had already ended: its state is %s.", rec.RunID, state)
	}
	if a.json {
		return a.printJSON(runjson.State(rec.RunID, state))
	}
	return nil
}
