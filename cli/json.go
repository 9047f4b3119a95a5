package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/provider/dryrun"
	"github.com/corral-run/corral/runs"
)

// report is what --json prints, less the value.
type report struct {
	RunID         *string            `json:"runId"` // null if no run began
	State         runs.State         `json:"state,omitzero"`
	StopReason    engine.StopReason  `json:"stopReason"`
	Error         *engine.Error      `json:"error"`
	AgentsStarted int                `json:"agentsStarted"`
	Failures      []engine.Failure   `json:"failures"`
	Errors        []engine.LostError `json:"errors"`
	Dropped       int                `json:"dropped"`

	AgentsReplayed  int            `json:"agentsReplayed"`
	Usage           engine.Usage   `json:"usage"`
	UsageByModel    []engine.Usage `json:"usageByModel,omitzero"`
	CPUMillis       float64        `json:"cpuTimeMs"`
	PeakMemoryBytes int64          `json:"peakMemoryBytes"`
	Notes           []string       `json:"notes"`
	Resumable       bool           `json:"resumable"`
	DryRun          bool           `json:"dryRun,omitzero"`
	Plan            *dryrun.Plan   `json:"plan,omitzero"`
}

func (o outcome) report() report {
	r := report{
		StopReason: o.StopReason, AgentsStarted: o.AgentsStarted, Failures: append([]engine.Failure{}, o.Failures...),
		AgentsReplayed: o.AgentsReplayed, Usage: o.Usage, CPUMillis: float64(o.CPUTime.Microseconds()) / 1000,
		PeakMemoryBytes: o.PeakMemory, Notes: append([]string{}, o.Notes...), Resumable: o.Resumable,
		Errors: append([]engine.LostError{}, o.Errors...), Dropped: o.Dropped, UsageByModel: o.UsageByModel,
		DryRun: o.plan != nil, Plan: o.plan, Error: asEngineError(cmp.Or(o.Err, o.unkept)),
	}
	if o.RunID != "" {
		r.RunID, r.State = &o.RunID, o.State()
	}
	return r
}

func (r report) with(value json.RawMessage) json.RawMessage {
	return jsontext.With(jsontext.Marshal(r), "value", value)
}

// asEngineError gives a mistake in the command line a code too.
func asEngineError(err error) *engine.Error {
	if e, ok := errors.AsType[*engine.Error](err); ok || err == nil {
		return e
	}
	return &engine.Error{Code: engine.ErrInvalidArgument, Message: err.Error()}
}

// printJSON prints one line, or for a terminal an indented form.
func (a *app) printJSON(text json.RawMessage) error {
	if progress.IsTerminal(a.stdout) {
		text = indent(text)
	}
	return a.print(append(progress.CleanJSON(text), '\n'))
}

// indent leaves a deeply nested value alone: its indentation would grow with
// the square of its size.
func indent(text []byte) []byte {
	const maxDepth = 20
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; depth <= maxDepth; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return text
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
		var indented bytes.Buffer
		if depth == 0 && json.Indent(&indented, text, "", "  ") == nil {
			return indented.Bytes()
		}
	}
	return text
}
