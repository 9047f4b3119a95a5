package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun"
	"github.com/corral-run/corral/runs"
)

// maxListed failures keep a summary on one screen. --json has them all.
const maxListed = 10

// An outcome is all that there is to say of a run.
type outcome struct {
	runs.Finished
	took        time.Duration
	lossAllowed bool // --allow-failures
	where       whereabouts
	unkept      error        // why a run that completed has no value
	plan        *dryrun.Plan // set for a dry run
}

// summarize tells a person how a run went. valueLost says that they did not get its value.
func (a *app) summarize(o outcome, valueLost bool) {
	say := a.console.Printf
	say("%s", o.headline())
	for _, f := range o.Failures[:min(len(o.Failures), maxListed)] {
		say("  failed #%d %s: %s", f.Seq, progress.Line(f.Label, progress.NameLimit), progress.Cause(f.Reason, f.Message))
	}
	if more := len(o.Failures) - maxListed; more > 0 {
		say("  and %d more, which --json lists", more)
	}
	for _, lost := range o.Errors[:min(len(o.Errors), maxListed)] {
		say("  lost: %s", progress.Line(lost.String(), progress.CauseLimit))
	}
	if more := len(o.Errors) - maxListed; more > 0 {
		say("  and %d more kinds of error, which --json lists", more)
	}
	if len(o.UsageByModel) > 1 {
		for _, u := range o.UsageByModel {
			say("  %s: %s", progress.Line(cmp.Or(u.Model, "other models"), progress.NameLimit), describeUsage(u))
		}
	}
	for _, note := range o.Notes {
		say("note: %s", progress.Block(note))
	}
	if o.plan != nil {
		a.showPlan(o.plan)
	}
	if o.Err != nil {
		a.complain(o.Err)
	} else if o.Ralph != nil && o.plan == nil {
		say("%s", o.Ralph.Headline())
		if o.Ralph.CheckFailure != "" {
			say("The check said: %s", progress.Block(o.Ralph.CheckFailure))
		}
	}
	resume := fmt.Sprintf("%s (or repeat its command with --resume %s)", o.where.command("resume", o.RunID), o.RunID)
	switch {
	case !o.Resumable:
	case o.Err != nil:
		say("To go on without paying for the same answers again: %s", resume)
	case valueLost:
		say("To get the value: %s", o.where.command("wait", o.RunID))
	case len(o.Failures) > 0 && o.Ralph == nil:
		say("To retry what failed and keep the rest: %s", resume)
	}
}

func (o outcome) headline() string {
	verdict := string(o.StopReason)
	switch {
	case o.StopReason == engine.Errored:
		verdict = "failed"
	case o.StopReason == engine.Completed && o.Ralph != nil: // a round that failed was tried again
		verdict = "ended"
	case o.StopReason == engine.Completed && o.Lost():
		verdict = "completed with failures"
	}
	if o.took > 0 {
		verdict += " in " + progress.Duration(o.took)
	}
	facts := []string{describeAgents(o.AgentsStarted, len(o.Failures), o.AgentsReplayed)}
	if o.Usage.Total() > 0 {
		facts = append(facts, describeUsage(o.Usage))
	}
	if o.PeakMemory > 0 { // unknown for a run whose process died
		facts = append(facts, progress.Duration(o.CPUTime)+" CPU", humanize.IBytes(uint64(o.PeakMemory))+" peak memory")
	}
	return verdict + ": " + strings.Join(facts, ", ")
}

func describeAgents(started, failed, replayed int) string {
	var details []string
	if failed > 0 {
		details = append(details, fmt.Sprint(failed, " failed"))
	}
	if replayed > 0 {
		details = append(details, fmt.Sprint(replayed, " replayed"))
	}
	if details == nil {
		return progress.Count(started, "agent")
	}
	return fmt.Sprintf("%s (%s)", progress.Count(started, "agent"), strings.Join(details, ", "))
}

func describeUsage(u engine.Usage) string {
	cached, cost := "", ""
	if u.CachedTokens > 0 {
		cached = fmt.Sprintf(", %s of them cached", humanize.Comma(u.CachedTokens))
	}
	if u.Cost > 0 {
		cost = ", " + u.Cost.String()
	}
	return fmt.Sprintf("%s (%s in%s, %s out)%s", progress.Count(u.Total(), "token"), humanize.Comma(u.InputTokens), cached, humanize.Comma(u.OutputTokens), cost)
}

func (a *app) showPlan(plan *dryrun.Plan) {
	a.console.Printf("Dry run: nothing real ran. The plan, which real answers may change, is %s, at most %d at once.",
		progress.Count(plan.Agents, "agent"), plan.Peak)
	if len(plan.Phases) == 0 {
		return
	}
	t := newTable()
	t.row("", "PHASE", "AGENTS", "AT ONCE")
	for _, phase := range plan.Phases {
		t.row("", cmp.Or(phase.Title, "(none)"), phase.Agents, phase.Peak)
	}
	_, _ = a.console.Write(t.text()) // never fails
}
