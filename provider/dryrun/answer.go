package dryrun

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/provider/dryrun/internal/placeholder"
)

const (
	// marker starts every piece of text that the schema leaves free.
	marker     = "[dry run]"
	textAnswer = marker + " No agent ran; this stands in for its answer."
)

func answer(ctx context.Context, req engine.AgentRequest, hints placeholder.Hints) engine.AgentResult {
	switch {
	case req.Schema == nil && strings.Contains(req.Prompt, "JSON"): // the script may well parse it
		return engine.AgentResult{Text: `{"dryRun":"` + textAnswer + `"}`}
	case req.Schema == nil:
		return engine.AgentResult{Text: textAnswer}
	}
	compiled, err := schema.CompileAny(req.Schema)
	var value []byte
	if example := ownPlaceholder(req.Schema); err == nil && example != nil && compiled.Validate(ctx, example) == nil {
		value = example
	} else if err == nil {
		value, err = placeholder.For(ctx, compiled, hints)
	}
	if err != nil {
		return engine.Failed(engine.ReasonInvalidOutput, "the dry run has no placeholder: "+err.Error())
	}
	return engine.AgentResult{Text: string(value), Value: value}
}

// ownPlaceholder returns the first of a schema's examples that has the marker in it,
// or nil. That is how a script says what to answer, if it has rules that a schema cannot state.
func ownPlaceholder(schema []byte) []byte {
	for _, example := range gjson.GetBytes(schema, "examples").Array() {
		if strings.Contains(example.Raw, marker) {
			return []byte(example.Raw)
		}
	}
	return nil
}
