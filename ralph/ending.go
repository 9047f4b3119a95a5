package ralph

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/corral-run/corral/engine"
)

// failed is the script's status for a loop that ends in an error.
const failed Status = "failed"

// ending is the Ending of loop.js.
type ending struct {
	Status        Status  `json:"status"`
	RoundsStarted int     `json:"roundsStarted"`
	Report        *Report `json:"report"`
	Verdict       verdict `json:"verdict"`
	Problem       string  `json:"problem"`
}

// Result reads the result of the loop's run, which must have been closed.
func (l *Loop) Result(res engine.Result) Result {
	out := Result{Result: res}
	out.AgentsStarted += l.input.From.Rounds
	out.AgentsReplayed += l.input.From.Rounds
	if l.input.Check {
		out.Outcome.Verified = new(false)
	}

	fault, _ := errors.AsType[*engine.Error](res.Err)
	if fault == nil {
		fault = l.conclude(&out)
	}
	if fault == nil {
		out.Value = out.Outcome.value()
		return out
	}
	if out.Outcome.RoundsStarted == 0 {
		out.Outcome.RoundsStarted = out.AgentsStarted - int(l.retries.Load())
	}
	// A line of the script would mean nothing to the reader.
	message := strings.TrimPrefix(fault.Message, fmt.Sprintf("line %d: ", fault.Line))
	out.Err = &engine.Error{Code: fault.Code, Message: fmt.Sprintf("round %d: %s", max(out.Outcome.RoundsStarted, 1), message), Cause: fault.Cause}
	if out.Value = json.RawMessage("null"); out.StopReason == engine.Completed {
		out.StopReason = engine.Errored
	}
	return out
}

// conclude fills in the outcome from the script's value, and says why the loop failed, if it did.
func (l *Loop) conclude(res *Result) *engine.Error {
	end, err := l.input.readEnding(res.Value, res.AgentsStarted)
	if err != nil {
		return engine.Errorf(engine.ErrScript, "the loop's script went wrong: %w", err)
	}
	o := &res.Outcome
	o.RoundsStarted, o.Report = end.RoundsStarted, end.Report
	if end.Status == failed {
		if end.Report != nil && end.Verdict.Status != checkPanicked {
			end.Problem += "\nThe last good report: " + end.Report.String()
		}
		return &engine.Error{Code: engine.ErrAgentResult, Message: end.Problem}
	}
	o.Status, o.CheckFailure, o.CheckNotRun = end.Status, end.Verdict.Failure, end.Verdict.Status == checkCannotRun
	if end.Verdict.Status == checkPassed {
		o.Verified = new(true)
	}
	return nil
}

// readEnding checks the script's value against the agents that the engine counted,
// since nothing from a guest is trusted.
func (in *input) readEnding(value []byte, agents int) (end ending, err error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&end); err != nil {
		return end, err
	}
	switch rounds := end.RoundsStarted; {
	case rounds > agents || rounds < agents && in.Retries == 0:
		return end, errors.New("the value has the wrong number of rounds")
	case end.Status == failed && end.Report == nil:
		return end, nil
	case end.Report == nil || !in.explains(&end):
		return end, errors.New("the value's status does not follow from its report")
	}
	// An earlier run may have had a higher limit.
	return end, end.Report.check(max(in.MaxHandoffChars, in.From.Report.size()))
}

// explains reports whether a loop with this input could end so.
func (in *input) explains(end *ending) bool {
	claim := end.Report.Status == Complete
	done := claim && (!in.Check || end.Verdict.Status == checkPassed)
	unfinished := !done && end.Report.Status != Blocked
	switch end.Status {
	case Complete:
		return done
	case Blocked:
		return end.Report.Status == Blocked
	case BudgetLimited:
		return unfinished && end.RoundsStarted >= in.MaxRounds
	case Stalled:
		return unfinished && in.Stall
	}
	return end.Status == failed
}
