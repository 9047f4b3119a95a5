package dryrun

import (
	"context"
	"fmt"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/schema"
)

// marker starts every piece of text that the schema leaves free.
const marker = "[dry run]"

// A script that asks the same kind of question round after round is probably
// in a loop, waiting for some answer. These are tried in turn, each for long
// enough to end a loop that wants it several times running.
var moods = [...]schema.Hints{
	{},
	{Nothing: true},
	{Nothing: true, Contrary: true},
	{Contrary: true},
}

const roundsPerMood = 4

// hints steers the answer to a kind of question that has been asked in so many earlier rounds.
func hints(round int) schema.Hints {
	turn := round / roundsPerMood
	h := moods[turn%len(moods)]
	h.Text = marker
	if turn >= len(moods) { // nothing has worked: try the other values of enums, and new text
		h.Rotate = round
		h.Text = fmt.Sprintf("%s round %d", marker, round+1)
	}
	return h
}

func answer(ctx context.Context, req engine.AgentRequest, round int) engine.AgentResult {
	if req.Schema == nil {
		return engine.AgentResult{Text: marker + " No agent ran; this stands in for its answer."}
	}
	compiled, err := schema.Compile(req.Schema)
	var value []byte
	if err == nil {
		value, err = compiled.Placeholder(ctx, hints(round))
	}
	if err != nil {
		return engine.Failed(engine.ReasonInvalidOutput, "the dry run has no placeholder: "+err.Error())
	}
	return engine.AgentResult{Text: string(value), Value: value}
}
