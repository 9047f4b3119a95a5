package tool

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/jsontext"
)

// What agents say of themselves is bounded, so that it cannot crowd out the result.
const (
	maxListed     = 20
	maxLabelChars = 80
	maxCauseChars = 400
)

// Refused returns the result of a call that was turned away before a run began.
func Refused(err error) Result {
	return Result{
		Text:    "Nothing ran. " + err.Error(),
		IsError: true,
		Run:     Finished{Result: engine.Result{Err: err}},
	}
}

// render puts the part that may be long last, so that a cut loses only that.
func render(fin Finished) Result {
	d := detailsOf(fin)
	var text strings.Builder
	if fin.Err == nil && fin.Ralph != nil {
		text.WriteString(fin.Ralph.Headline() + "\n")
	}
	d.writeTo(&text, fin.StopReason)

	res := Result{IsError: fin.Err != nil, Run: fin}
	switch {
	case res.IsError:
		text.WriteString(fin.Err.Error())
	case fin.Ralph == nil:
		text.WriteString("Result:\n")
		text.Write(fin.Value)
	default:
		text.WriteString("The last report:\n" + fin.Ralph.Report.String())
		if fin.Ralph.CheckFailure != "" {
			text.WriteString("\nWhat the check gave:\n" + fin.Ralph.CheckFailure)
		}
	}
	res.Text = text.String()
	if !res.IsError {
		res.Structured = d.withResult(fin.Value)
	}
	return res
}

func fit(text string, maxChars int) string {
	notice := fmt.Sprintf("\n[truncated at %d characters]", maxChars)
	return strings.ToValidUTF8(chars.Cut(text, maxChars, notice), "\uFFFD")
}

// details is all of a result but its value. Some clients show the model only
// the structured form, so whatever the text says is here too.
type details struct {
	RunID          string             `json:"runId"`
	AgentsStarted  int                `json:"agentsStarted"`
	AgentsReplayed int                `json:"agentsReplayed,omitzero"`
	AgentsFailed   int                `json:"agentsFailed,omitzero"`
	Failures       []engine.Failure   `json:"failures,omitzero"`
	Errors         []engine.LostError `json:"errors,omitzero"`
	Dropped        int                `json:"dropped,omitzero"`
	Usage          engine.Usage       `json:"usage,omitzero"`
	Notes          []string           `json:"notes,omitzero"`
}

func detailsOf(fin Finished) details {
	d := details{
		RunID: fin.RunID, AgentsStarted: fin.AgentsStarted, AgentsReplayed: fin.AgentsReplayed,
		AgentsFailed: len(fin.Failures), Dropped: fin.Dropped, Usage: fin.Usage,
	}
	for i, e := range fin.Errors {
		if i > maxListed {
			d.Errors[maxListed].Count += e.Count
			continue
		}
		if e.Message = oneLine(e.Message, maxCauseChars); i == maxListed {
			e = engine.LostError{Kind: engine.LostOthers, Count: e.Count}
		}
		d.Errors = append(d.Errors, e)
	}
	for _, f := range fin.Failures[:min(len(fin.Failures), maxListed)] {
		f.Label, f.Message = oneLine(f.Label, maxLabelChars), oneLine(f.Message, maxCauseChars)
		f.Reason = engine.Reason(oneLine(string(f.Reason), maxLabelChars))
		d.Failures = append(d.Failures, f)
	}
	if fin.Resumable && (fin.Err != nil || len(fin.Failures) > 0) {
		d.Notes = append(d.Notes, fmt.Sprintf(
			"To try again without paying twice for the agents that finished, repeat the call with resumeFromRunId %q.", fin.RunID))
	}
	for _, note := range fin.Notes[:min(len(fin.Notes), maxListed)] {
		d.Notes = append(d.Notes, oneLine(note, maxCauseChars))
	}
	if more := len(fin.Notes) - maxListed; more > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("There are %d more notes.", more))
	}
	return d
}

func oneLine(text string, maxChars int) string {
	return strings.Join(strings.Fields(chars.Cut(text, maxChars, "…")), " ")
}

var endings = map[engine.StopReason]string{
	engine.Completed: "finished",
	engine.Cancelled: "was cancelled",
	engine.Errored:   "failed",
}

func (d details) writeTo(text *strings.Builder, stop engine.StopReason) {
	fmt.Fprintf(text, "Run %s %s. Agents: %d started", d.RunID, endings[stop], d.AgentsStarted)
	if d.AgentsReplayed > 0 {
		fmt.Fprintf(text, ", %d replayed", d.AgentsReplayed)
	}
	if d.AgentsFailed > 0 {
		fmt.Fprintf(text, ", %d failed", d.AgentsFailed)
	}
	if d.Dropped > 0 {
		fmt.Fprintf(text, ", %d dropped", d.Dropped)
	}
	if d.Usage.Total() > 0 {
		fmt.Fprintf(text, ". Tokens: %d in, %d out", d.Usage.InputTokens, d.Usage.OutputTokens)
	}
	if d.Usage.Cost > 0 {
		fmt.Fprintf(text, ", costing %v", d.Usage.Cost)
	}
	text.WriteString(".\n")
	for _, e := range d.Errors {
		fmt.Fprintf(text, "- Lost: %v\n", e)
	}
	for _, f := range d.Failures {
		fmt.Fprintf(text, "- Agent %d (%s) failed: %s\n", f.Seq, f.Label, strings.TrimSuffix(string(f.Reason)+": "+f.Message, ": "))
	}
	if more := d.AgentsFailed - len(d.Failures); more > 0 {
		fmt.Fprintf(text, "- %d more failed.\n", more)
	}
	for _, note := range d.Notes {
		text.WriteString(note + "\n")
	}
}

// withResult splices the value in, since encoding it again would respell it.
func (d details) withResult(value json.RawMessage) json.RawMessage {
	return jsontext.With(jsontext.Marshal(d), "result", value)
}
