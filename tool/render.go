package tool

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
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

// bodyOf returns the part of a result that may be long, and the line that leads up to it.
func bodyOf(fin Finished) (caption, body string) {
	switch {
	case fin.Err != nil:
		body = fin.Err.Error()
	case fin.Ralph == nil:
		caption, body = "Result:\n", string(fin.Value)
	default:
		caption, body = "The last report:\n", fin.Ralph.Report.String()
		if fin.Ralph.CheckFailure != "" {
			body += "\nWhat the check gave:\n" + fin.Ralph.CheckFailure
		}
	}
	return caption, wellFormed(body)
}

// render words a run that is not live. It puts the body last, so that a cut
// loses only what can be read in pages.
func (j *job) render(fin Finished) (text string, d details) {
	d = detailsOf(fin, j.notes)
	caption, body := bodyOf(fin)
	head := func(d details) string {
		var text strings.Builder
		if fin.Err == nil && fin.Ralph != nil {
			text.WriteString(fin.Ralph.Headline() + "\n")
		}
		d.writeTo(&text, fin.State())
		return text.String() + caption
	}
	text = head(d)
	if !fin.Resumable || len(chars.Head(body, j.maxChars-chars.Len(text))) == len(body) {
		return text + body, d
	}
	// The note takes room too, and never more than with the largest offset.
	notice := cutNotice(j.maxChars)
	d = d.cutTo(chars.Head(body, j.maxChars-chars.Len(head(d.cutTo(body)))-len(notice)))
	return head(d) + d.shown + notice, d
}

// answer is the result of a workflow or ralph call whose run is not live.
func (j *job) answer(fin Finished) Result {
	text, d := j.render(fin)
	res := Result{Text: text, IsError: fin.Err != nil, Run: Finished{RunID: fin.RunID}}
	if !res.IsError {
		res.Structured = d.withResult(fin.Value)
	}
	return res
}

func cutNotice(maxChars int) string { return fmt.Sprintf("\n[truncated at %d characters]", maxChars) }

func fit(text string, maxChars int) string {
	return wellFormed(chars.Cut(text, maxChars, cutNotice(maxChars)))
}

func wellFormed(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// details is all of a result but its value. Some clients show the model only
// the structured form, so whatever the text says is here too.
type details struct {
	RunID          string             `json:"runId"`
	State          runs.State         `json:"state,omitzero"`
	AgentsStarted  int                `json:"agentsStarted"`
	AgentsReplayed int                `json:"agentsReplayed,omitzero"`
	AgentsFailed   int                `json:"agentsFailed,omitzero"`
	Failures       []engine.Failure   `json:"failures,omitzero"`
	Errors         []engine.LostError `json:"errors,omitzero"`
	Dropped        int                `json:"dropped,omitzero"`
	Usage          engine.Usage       `json:"usage,omitzero"`
	Notes          []string           `json:"notes,omitzero"`
	// These are set if the text has only the start of the body.
	NextOffset *int `json:"nextOffset,omitzero"`
	shown      string
}

func (d details) cutTo(shown string) details {
	d.shown, d.NextOffset = shown, new(len(shown))
	d.Notes = append(slices.Clip(d.Notes), "The text is cut. "+howToRead(d.RunID, len(shown)))
	return d
}

func howToRead(id string, offset int) string {
	return fmt.Sprintf(`For the rest, call runs with action "read", runId %q and offset %d.`, id, offset)
}

func howToGoOn(id string) string {
	return fmt.Sprintf("To go on without paying twice for the agents that finished, call the tool that started it with only resumeFromRunId %q.", id)
}

func detailsOf(fin Finished, notes []string) details {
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
	incomplete := fin.Err != nil || len(fin.Failures) > 0 && fin.Ralph == nil // a loop has tried its failures again
	switch state := fin.State(); {
	case !fin.Resumable:
	case state == runs.Interrupted || state == runs.Cancelled:
		d.Notes = append(d.Notes, howToGoOn(fin.RunID))
	case incomplete && fin.AgentsStarted > len(fin.Failures):
		d.Notes = append(d.Notes, fmt.Sprintf(
			"To try again without paying twice for the agents that finished, repeat the call with resumeFromRunId %q.", fin.RunID))
	}
	d.Notes = append(d.Notes, notes...)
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

var endings = map[runs.State]string{
	runs.Completed:   "finished",
	runs.Cancelled:   "was cancelled",
	runs.Errored:     "failed",
	runs.Interrupted: "was interrupted",
}

func (d details) writeTo(text *strings.Builder, state runs.State) {
	fmt.Fprintf(text, "Run %s %s. Agents: %d started", d.RunID, endings[state], d.AgentsStarted)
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
