package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/audit"
)

const defaultListed = 50

type runsOptions struct {
	options
	tenant string
	limit  config.Count
	delete bool
}

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runs [ID]",
		Short: "List past runs, show one, or delete its journal",
		Args:  operands(0, 1, "give at most one run id"),
	}
	opts := &runsOptions{options: options{flags: cmd.Flags()}}
	opts.flags.BoolVar(&opts.delete, "delete", false, "delete the run's journal, which holds its agents' answers; its record stays")
	opts.flags.Var(&opts.limit, "limit", fmt.Sprintf("list this many of the latest runs (default %d)", defaultListed))
	opts.text(&opts.tenant, "tenant", "look at the runs of the HTTP server's tenant `NAME`")
	opts.flags.BoolVar(&a.json, "json", false, "print JSON")
	opts.addStateFlags()
	cmd.RunE = func(_ *cobra.Command, ids []string) error {
		switch {
		case len(ids) == 0 && opts.delete:
			return errors.New("--delete needs the id of a run")
		case len(ids) > 0 && opts.flags.Changed("limit"):
			return errors.New("--limit is for the list, and does not go with an id")
		}
		return a.withRuns(&opts.options, func(m *runs.Manager, s *settings) error {
			switch {
			case len(ids) == 0:
				return a.listRuns(m, s, opts)
			case opts.delete:
				return a.deleteJournal(m, opts.tenant, ids[0])
			}
			return a.showRun(m, opts.tenant, ids[0])
		})
	}
	return cmd
}

// A pastRun is what the state folder has on a run.
type pastRun struct {
	runs.Summary
	Records []audit.Record `json:"records,omitzero"`
}

func (a *app) listRuns(m *runs.Manager, s *settings, opts *runsOptions) error {
	summaries, total, err := m.List(a.ctx, opts.tenant, runs.ListOptions{Limit: cmp.Or(opts.limit.Int(), defaultListed)})
	if err != nil {
		return failure{err}
	}
	runs := []pastRun{}
	for _, summary := range summaries {
		runs = append(runs, pastRun{Summary: summary})
	}
	if total > len(runs) {
		defer a.console.Printf("These are the latest %d of %s; --limit lists more.", len(runs), progress.Count(total, "run"))
	}
	if a.json {
		return a.printJSON(jsontext.Marshal(runs))
	}
	if total == 0 {
		a.console.Printf("There are no runs in %s.", s.stateDir)
		return nil
	}
	t := newTable()
	t.row("ID", "STARTED", "OUTCOME", "AGENTS", "FAILED", "TOKENS", "JOURNAL", "NAME")
	for _, r := range runs {
		t.row(r.RunID, clock(r.Started), r.outcome(), r.AgentsStarted, r.AgentsFailed, humanize.Comma(r.Usage.Total()), r.journal(), r.Name)
	}
	return a.print(t.text())
}

func (a *app) showRun(m *runs.Manager, tenant, id string) error {
	d, err := m.Get(a.ctx, tenant, id, false)
	if err != nil {
		return err
	}
	r, records, id := pastRun{d.Summary, d.Records}, d.Records, d.RunID
	if a.json {
		return a.printJSON(jsontext.Marshal(r))
	}
	t := newTable()
	t.row("run", id)
	t.row("name", r.Name)
	if r.ResumedFrom != "" {
		t.row("resumed from", r.ResumedFrom)
	}
	t.row("started", clock(r.Started))
	if r.Ended.IsZero() {
		t.row("outcome", "unfinished: it is still running, or was killed")
	} else {
		t.row("outcome", r.outcome()+" after "+progress.Duration(r.Ended.Sub(r.Started)))
	}
	t.row("agents", describeAgents(r.AgentsStarted, r.AgentsFailed, 0))
	t.row("usage", describeUsage(r.Usage))
	if r.Resumable {
		t.row("journal", "kept, for --resume "+id)
	} else {
		t.row("journal", "none")
	}
	addAgents(t, records)
	return a.print(t.text())
}

func (a *app) deleteJournal(m *runs.Manager, tenant, id string) error {
	if err := m.Delete(a.ctx, tenant, id); err != nil {
		return err
	}
	a.console.Printf("Deleted the journal of run %s.", id)
	if a.json {
		return a.printJSON(jsontext.Marshal(map[string]string{"deleted": id}))
	}
	return nil
}

func (r pastRun) outcome() string {
	switch {
	case r.Status != "":
		return r.Status
	case r.Code != "" && r.StopReason == engine.Errored:
		return fmt.Sprintf("%s (%s)", r.StopReason, string(r.Code))
	}
	return string(r.State)
}

func (r pastRun) journal() string {
	if r.Resumable {
		return "kept"
	}
	return "-"
}

func clock(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.DateTime)
}

func addAgents(t *table, records []audit.Record) {
	var starts []audit.Record
	ends := map[int]audit.Record{}
	for _, r := range records {
		switch r.Type {
		case audit.AgentStart:
			starts = append(starts, r)
		case audit.AgentEnd:
			ends[r.Seq] = r
		}
	}
	if starts == nil {
		return
	}
	t.row()
	t.row("#", "OUTCOME", "TIME", "TOKENS", "PHASE", "LABEL")
	for _, start := range starts {
		outcome, took := "unfinished", "-"
		end, ended := ends[start.Seq]
		if ended {
			outcome, took = string(end.Outcome), progress.Duration(end.Time.Sub(start.Time))
		}
		if end.Reason != "" {
			outcome += " (" + string(end.Reason) + ")"
		}
		if start.Replayed {
			outcome = "replayed"
		}
		t.row(start.Seq, outcome, took, humanize.Comma(end.Usage.Total()), cmp.Or(start.Phase, "-"), start.Label)
	}
}
