package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
)

type runsOptions struct {
	options
	limit  config.Count
	delete bool
}

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runs [ID [SEQ]]",
		Short: "List the runs, show one, or show one of its calls",
		Long: `List the latest runs. With an id, show that run and its calls in brief.
With a call's number too, show all that it was asked, did and answered.`,
		Args: operands(0, 2, "give at most a run's id and a call's number"),
	}
	opts := &runsOptions{options: options{flags: cmd.Flags()}}
	opts.flags.BoolVar(&opts.delete, "delete", false, "delete the run's journal, with its script, prompts and answers; its record stays")
	opts.flags.Var(&opts.limit, "limit", "list this many of the latest runs (default 50)")
	opts.addLookupFlags(a)
	cmd.RunE = func(_ *cobra.Command, operands []string) error {
		switch {
		case opts.delete && len(operands) != 1:
			return errors.New("--delete needs the id of a run, and nothing more")
		case len(operands) > 0 && opts.flags.Changed("limit"):
			return errors.New("--limit is for the list, and does not go with an id")
		}
		return a.withRuns(&opts.options, func(r *records) error { return a.lookUp(r, operands, opts) })
	}
	return cmd
}

func (a *app) lookUp(r *records, operands []string, opts *runsOptions) error {
	switch {
	case len(operands) == 0:
		return a.listRuns(r, opts)
	case opts.delete:
		return a.deleteJournal(r, opts.tenant, operands[0])
	case len(operands) == 1:
		return a.showRun(r, opts.tenant, operands[0])
	}
	seq, err := strconv.Atoi(operands[1])
	if err != nil {
		return fmt.Errorf("%.80q is not the number of a call", operands[1])
	}
	return a.showCall(r, opts.tenant, operands[0], seq)
}

func (a *app) listRuns(r *records, opts *runsOptions) error {
	latest, total, err := r.List(a.ctx, opts.tenant, runs.ListOptions{Limit: opts.limit.Int()})
	if err != nil {
		return failure{err}
	}
	if total > len(latest) {
		defer a.console.Printf("These are the latest %d of %s; --limit lists more.", len(latest), progress.Count(total, "run"))
	}
	if a.json {
		return a.printJSON(jsontext.Marshal(append([]runs.Summary{}, latest...)))
	}
	if total == 0 {
		place := r.stateDir
		if variable := r.file.Store.URLEnv; variable != "" {
			place = "the database at $" + variable
		}
		a.console.Printf("There are no runs in %s.", place)
		return nil
	}
	t := newTable()
	t.row("ID", "STARTED", "STATE", "AGENTS", "FAILED", "TOKENS", "COST", "JOURNAL", "NAME")
	for _, run := range latest {
		journal := "-"
		if run.Resumable {
			journal = "kept"
		}
		t.row(run.RunID, clock(run.Started), describeState(run), run.AgentsStarted, run.AgentsFailed,
			humanize.Comma(run.Usage.Total()), describeCost(run.Usage), journal, run.Name)
	}
	return a.print(t.text())
}

func (a *app) deleteJournal(r *records, tenant, id string) error {
	rec, err := r.Find(a.ctx, tenant, id)
	if err == nil {
		err = r.Delete(a.ctx, tenant, rec.RunID)
	}
	if err != nil {
		return err
	}
	a.console.Printf("Deleted the journal of run %s.", rec.RunID)
	if a.json {
		return a.printJSON(jsontext.Marshal(map[string]string{"deleted": rec.RunID}))
	}
	return nil
}

func describeState(run runs.Summary) string {
	switch {
	case run.State == runs.Errored && run.Code != "":
		return fmt.Sprintf("%s (%s)", run.State, string(run.Code))
	case run.Status != "" && run.Status != string(ralph.Complete):
		return fmt.Sprintf("%s (%s)", run.State, run.Status)
	case run.OpenQuestions > 0:
		return fmt.Sprintf("%s (%s)", run.State, progress.Count(run.OpenQuestions, "question"))
	case !run.Until.IsZero():
		return fmt.Sprintf("%s until %s", run.State, clock(run.Until))
	}
	return string(run.State)
}

func describeCost(u engine.Usage) string {
	if u.Cost == 0 {
		return "-"
	}
	return u.Cost.String()
}

func clock(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.DateTime)
}
