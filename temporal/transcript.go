package temporal

import (
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
)

const (
	// stepNews is how long steps wait for a report to carry them, before they get
	// one of their own.
	stepNews = 500 * time.Millisecond
	// maxSteps is a little more than an engine keeps, so that it marks the cut.
	maxSteps = 1024
	// maxBatchBytes bounds the steps in one report.
	maxBatchBytes = 128 << 10
)

// A step is an [engine.Step].
type step struct {
	Kind   text `json:"kind"`
	Tool   text `json:"tool,omitzero"`
	Text   text `json:"text,omitzero"`
	Failed bool `json:"failed,omitzero"`
}

func stepOf(s engine.Step) step {
	return step{clipName(string(s.Kind)), clipName(s.Tool), clip(s.Text), s.Failed}
}

func (s step) local() engine.Step {
	return engine.Step{Kind: engine.StepKind(s.Kind), Tool: string(s.Tool), Text: string(s.Text), Failed: s.Failed}
}

func clipName(name string) text { return text(chars.Cut(name, 200, "…")) }

// A batch is consecutive steps of a transcript. From counts the steps before
// them, so a batch that is sent again, or overlaps another, counts once.
type batch struct {
	From  int    `json:"from,omitzero"`
	Steps []step `json:"steps"`
}

func (b batch) end() int { return b.From + len(b.Steps) }

// after returns the part of the batch that follows the transcript's first n steps.
func (b batch) after(n int) batch {
	skip := min(max(n-b.From, 0), len(b.Steps))
	if b.From, b.Steps = b.From+skip, b.Steps[skip:]; len(b.Steps) == 0 {
		b.Steps = nil
	}
	return b
}

// head returns the first steps that fit in so many bytes, and at least one.
func (b batch) head(bytes int) batch {
	if len(b.Steps) == 0 {
		return batch{}
	}
	for i, s := range b.Steps {
		if bytes -= sizeOf(encode(s)); bytes < 0 && i > 0 {
			return batch{b.From, b.Steps[:i]}
		}
	}
	return b
}

// transcribe keeps a step for the next report. The child does not wait for that.
func (l *lease) transcribe(s engine.Step) {
	l.update(func(p *progress) {
		if p.Transcript.end() < maxSteps {
			p.Transcript.Steps = append(p.Transcript.Steps, stepOf(s))
		}
	})
	l.remind()
}

// remind has a report sent soon, if there are steps that the host has not heard.
func (l *lease) remind() {
	if len(l.unheard().Steps) > 0 {
		nudge(l.stepped)
	}
}

func (l *lease) unheard() batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Transcript
}
