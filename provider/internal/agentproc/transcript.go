package agentproc

import (
	"bytes"
	"context"
	"sync"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/secret"
)

// Transcribed returns req for a provider that talks to a model. The keys are
// struck from the steps that it reports, and each usage limit that it waits out
// becomes a step. What the model says is held back until another step follows,
// since the last thing that it says is its answer.
func Transcribed(req engine.AgentRequest, keys secret.Keys) engine.AgentRequest {
	if req.OnStep == nil {
		return req
	}
	given := req
	var mu sync.Mutex
	var said string
	req.OnStep = func(step engine.Step) {
		step.Tool, step.Text = keys.Redact(step.Tool), keys.Redact(step.Text)
		mu.Lock()
		defer mu.Unlock()
		if said != "" {
			given.Report(engine.Step{Kind: engine.StepText, Text: said})
		}
		if said = ""; step.Kind == engine.StepText {
			said = step.Text
		} else {
			given.Report(step)
		}
	}
	req.OnLimit = func(ctx context.Context, limit engine.UsageLimit) error {
		if limit != (engine.UsageLimit{}) {
			req.Report(Retry("waiting for a usage limit to lift: " + limit.Message))
		}
		return given.WaitOut(ctx, limit)
	}
	return req
}

// Retry is the step for a model call that is made again.
func Retry(reason string) engine.Step { return engine.Step{Kind: engine.StepRetry, Text: reason} }

// A Narrator reports each line that is written to it as a step, with the keys
// struck from it. It never fails, and its memory is bounded.
type Narrator struct {
	Report func(engine.Step)
	Keys   secret.Keys

	line []byte
}

const maxNarratedBytes, longestKey = 64 << 10, 8 << 10

func (n *Narrator) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		n.line = append(n.line, piece[:min(len(piece), maxNarratedBytes-len(n.line))]...)
		if piece[len(piece)-1] == '\n' {
			n.Flush()
		}
	}
	return len(p), nil
}

// Flush reports the line so far.
func (n *Narrator) Flush() {
	text := n.Keys.Redact(string(bytes.TrimRight(n.line, " \t\r\n")))
	if len(n.line) == maxNarratedBytes { // it may end in a part of a key
		text = text[:max(len(text)-longestKey, 0)] + "…"
	}
	n.line = n.line[:0]
	if text != "" {
		n.Report(engine.Step{Kind: engine.StepText, Text: text})
	}
}
