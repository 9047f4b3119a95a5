package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/runjson"
	"github.com/corral-run/corral/runs"
)

// showRun prints a run, with each of its calls in brief.
func (a *app) showRun(r *records, tenant, id string) error {
	run, err := r.Get(a.ctx, tenant, id, true)
	if err != nil {
		return err
	}
	open, _ := r.Questions(a.ctx, tenant, run.RunID) // a run with no journal shows none
	if a.json {
		return a.printJSON(runjson.Run(run, open, true))
	}
	t := newTable()
	t.row("run", run.RunID)
	t.row("name", run.Name)
	t.rowIf("resumed from", run.ResumedFrom)
	t.row("started", clock(run.Started))
	if run.Ended.IsZero() {
		t.row("state", describeState(run.Summary))
	} else {
		t.row("state", describeState(run.Summary)+" after "+progress.Duration(run.Ended.Sub(run.Started)))
	}
	t.row("agents", describeAgents(run.AgentsStarted, run.AgentsFailed, 0))
	t.row("usage", describeUsage(run.Usage))
	t.rowIf("args", string(run.Args))
	if run.Result != nil && run.Result.Err != nil {
		t.row("error", run.Result.Err)
	} else if run.Result != nil {
		t.rowIf("value", string(run.Result.Value))
	}
	if run.Result != nil {
		for _, lost := range run.Result.Errors {
			t.row("lost", lost.String())
		}
		for _, note := range run.Result.Notes {
			t.row("note", note)
		}
	}
	if run.Resumable {
		t.row("journal", "kept")
	} else {
		t.row("journal", "none")
	}
	if len(run.Calls) > 0 && run.Resumable {
		defer a.console.Printf("To see all of one call: %s", r.where.command("runs", run.RunID, "SEQ"))
	}
	text := append(t.text(), listCalls(run.Calls)...)
	for _, q := range open {
		text = fmt.Appendf(text, "\n%s\n%s\n", describeQuestion(q), progress.Clean(r.where.howToAnswer(run.RunID, q)))
	}
	return a.print(text)
}

// listCalls gives each call a row of a table, and a few lines beneath that.
func listCalls(calls []*runs.Call) (text []byte) {
	if len(calls) == 0 {
		return nil
	}
	t := newTable()
	t.row("#", "KIND", "STATE", "TIME", "TOKENS", "COST", "PHASE", "LABEL")
	for _, c := range calls {
		t.row(c.Seq, c.Kind, describeCallState(c), timeTaken(c), humanize.Comma(c.Usage.Total()), describeCost(c.Usage), cmp.Or(c.Phase, "-"), c.Label)
	}
	rows := bytes.SplitAfter(t.text(), []byte("\n"))
	text = append([]byte("\n"), rows[0]...)
	for i, c := range calls {
		text = append(text, rows[i+1]...)
		for _, detail := range [][2]string{
			{"asked", c.Prompt}, {"tools", describeTools(c.Tools)}, {"doing", describeStep(c.Doing)}, {"answered", answerText(c.Answer)}, {"failed", c.Message},
		} {
			if brief := progress.Line(detail[1], progress.NameLimit); brief != "" {
				text = fmt.Appendf(text, "    %-9s %s\n", detail[0]+":", brief)
			}
		}
	}
	return text
}

// showCall prints all that is kept of one call.
func (a *app) showCall(r *records, tenant, id string, seq int) error {
	c, err := r.Call(a.ctx, tenant, id, seq)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(runjson.Call(c))
	}
	t := newTable()
	t.row("call", fmt.Sprintf("#%d (%s)", c.Seq, c.Kind))
	t.rowIf("label", c.Label)
	t.rowIf("phase", c.Phase)
	t.row("state", describeCallState(c))
	t.row("started", clock(c.Started))
	t.row("time", timeTaken(c))
	t.rowIf("model", c.Usage.Model)
	t.row("usage", describeUsage(c.Usage))
	t.rowIf("tools", describeTools(c.Tools))

	var transcript strings.Builder
	for _, step := range c.Transcript {
		fmt.Fprintf(&transcript, "%s %s\n", clock(step.Time), progress.Block(describeStep(step.Step)))
	}
	text := t.text()
	for _, part := range [][2]string{
		{"Asked", c.Prompt}, {"Options", strings.TrimPrefix(string(c.Options), "{}")}, {"Transcript", transcript.String()},
		{"Answered", answerText(c.Answer)}, {"Failed", c.Message},
	} {
		if part[1] != "" {
			text = fmt.Appendf(text, "\n%s:\n    %s\n", part[0], progress.Block(part[1]))
		}
	}
	return a.print(text)
}

func describeCallState(c *runs.Call) string {
	switch {
	case c.Replayed:
		return "replayed"
	case c.Reason != "":
		return fmt.Sprintf("%s (%s)", c.State, c.Reason)
	}
	return string(c.State)
}

func timeTaken(c *runs.Call) string {
	if c.Ended.IsZero() {
		return "-"
	}
	return progress.Duration(c.Ended.Sub(cmp.Or(c.Started, c.Asked, c.Ended)))
}

func describeTools(uses map[string]int) string {
	var tools []string
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		tools = append(tools, fmt.Sprintf("%s ×%d", name, uses[name]))
	}
	return strings.Join(tools, ", ")
}

// describeStep gives "" for the zero step.
func describeStep(step engine.Step) string {
	what := strings.TrimSpace(string(step.Kind) + " " + step.Tool)
	switch {
	case step.Kind == engine.StepCut:
		return "(the rest was not kept)"
	case step.Failed:
		what += " (failed)"
	}
	if step.Text == "" {
		return what
	}
	return what + ": " + step.Text
}

// answerText shows a string as its text, and any other answer as its JSON.
func answerText(answer json.RawMessage) string {
	var text string
	if bytes.HasPrefix(answer, []byte(`"`)) && json.Unmarshal(answer, &text) == nil {
		return text
	}
	return string(answer)
}
