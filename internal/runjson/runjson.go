// Package runjson is the JSON of a stored run, which is the same on the command
// line and in the HTTP API. What a script or an agent made goes in as it is
// spelled, since it may be nested too deeply to marshal.
package runjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/wtf8"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/audit"
)

// State is the answer to a request that does not wait for a result.
func State(id string, state runs.State) json.RawMessage {
	return jsontext.Marshal(map[string]any{"runId": id, "state": state})
}

// Run is a run with its open questions, its result and its calls.
func Run(run *runs.Details, open []engine.Question, withArgs bool) json.RawMessage {
	text := jsontext.Marshal(struct {
		runs.Summary
		Usage engine.Usage `json:"usage"`
		ending
		Records   []audit.Record    `json:"records,omitzero"`
		Questions []engine.Question `json:"questions,omitempty"`
	}{run.Summary, run.Usage, endingOf(run.Result), run.Records, open})
	calls := make([][]byte, len(run.Calls))
	for i, c := range run.Calls {
		calls[i] = Call(c)
	}
	if withArgs {
		text = jsontext.With(text, "args", run.Args)
	}
	text = withValue(text, run.Result)
	return jsontext.With(text, "calls", slices.Concat([]byte("["), bytes.Join(calls, []byte(",")), []byte("]")))
}

// Result has those members of a [Run] that say how it ended.
func Result(fin *runs.Finished) json.RawMessage {
	return withValue(jsontext.Marshal(endingOf(fin)), fin)
}

type ending struct {
	Error   *engine.Error      `json:"error"`
	Errors  []engine.LostError `json:"errors,omitempty"`
	Dropped int                `json:"dropped,omitzero"`
	Notes   []string           `json:"notes,omitempty"`
}

func endingOf(fin *runs.Finished) ending {
	if fin == nil {
		return ending{}
	}
	fault, _ := errors.AsType[*engine.Error](fin.Err)
	return ending{fault, fin.Errors, fin.Dropped, fin.Notes}
}

func withValue(object json.RawMessage, fin *runs.Finished) json.RawMessage {
	if fin == nil {
		return jsontext.With(object, "value", nil)
	}
	return jsontext.With(object, "value", fin.Value)
}

// Call always has a prompt, options and an answer.
func Call(c *runs.Call) json.RawMessage {
	head := *c
	head.Prompt, head.Options, head.Answer = "", nil, nil
	text := jsontext.With(jsontext.Marshal(head), "prompt", wtf8.AppendQuote(nil, c.Prompt))
	return jsontext.With(jsontext.With(text, "options", c.Options), "answer", c.Answer)
}
