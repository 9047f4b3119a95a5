package engine

// A Step is one line of an agent's transcript. Its text is hostile.
type Step struct {
	Kind StepKind `json:"kind"`
	Tool string   `json:"tool,omitzero"`
	// Text is what the model said, a tool's input or output, or the reason for a retry.
	Text string `json:"text,omitzero"`
	// Failed marks the result of a tool that failed or was refused.
	Failed bool `json:"failed,omitzero"`
}

// A StepKind says what a [Step] is.
type StepKind string

// What an agent does.
const (
	StepText   StepKind = "text"   // the model says something on the way to its answer
	StepTool   StepKind = "tool"   // it calls a tool
	StepResult StepKind = "result" // the tool has ended
	StepRetry  StepKind = "retry"  // a model call is tried again
	StepCut    StepKind = "cut"    // the transcript is full, and the rest is left out
)

// transcriptSize is how much of an agent's transcript has been kept.
type transcriptSize struct{ steps, bytes int }

// admit shortens a step to fit. Once a transcript is long, its steps keep only
// their first words, so that it still shows what the agent is doing.
func (t *transcriptSize) admit(step Step) (Step, bool) {
	const maxSteps, roomyBytes, longText, shortText = 1000, 64 << 10, 2000, 100
	switch t.steps++; {
	case t.steps == maxSteps+1:
		return Step{Kind: StepCut}, true
	case t.steps > maxSteps:
		return Step{}, false
	case t.bytes > roomyBytes:
		step.Text = clipTo(step.Text, shortText)
	default:
		step.Text = clipTo(step.Text, longText)
	}
	step.Kind, step.Tool = StepKind(clipTo(string(step.Kind), 20)), clipTo(step.Tool, shortText)
	t.bytes += len(step.Text)
	return step, true
}

func (r *Run) transcribe(c *agentCall, step Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if step, ok := c.transcript.admit(step); ok {
		r.record(record{Entry: Entry{Event: Event{Type: EntryStep, Seq: c.seq}, Step: step}})
	}
}
