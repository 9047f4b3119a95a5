package ralph

import (
	_ "embed"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/wtf8"
)

//go:embed loop.js
var source string

// script adds the top-level return, which would keep the file from being type-checked.
var script = source + "return play()"

var meta = engine.Meta{Name: "ralph", Description: "Work towards one objective with a fresh agent in every round."}

// failed is the script's status for a round that gave no usable report.
const failed Status = "failed"

// A stretch is one engine run: the rounds up to the next claim of completion.
// It is the Input of loop.js.
type stretch struct {
	objective       string
	firstRound      int
	maxRounds       int
	maxHandoffChars int
	previous        *Report
	checkFailure    string
}

func (s stretch) args() []byte {
	return fmt.Appendf(nil, `{"objective":%s,"firstRound":%d,"maxRounds":%d,"maxHandoffChars":%d,"previous":%s,"checkFailure":%s}`,
		wtf8.AppendQuote(nil, s.objective), s.firstRound, s.maxRounds, s.maxHandoffChars,
		s.previous.json(), wtf8.AppendQuote(nil, s.checkFailure))
}

// ending is the Ending of loop.js.
type ending struct {
	status  Status
	report  *Report
	problem string
}

// readEnding checks the script's value against the rounds that the engine counted.
func (s stretch) readEnding(data []byte, lastRound int) (ending, error) {
	value := gjson.ParseBytes(data)
	if !hasExactly(value, "status", "roundsStarted", "report", "problem") {
		return ending{}, errors.New("the value has the wrong keys")
	}
	if value.Get("roundsStarted").Num != float64(lastRound) || lastRound < s.firstRound {
		return ending{}, errors.New("the value has the wrong number of rounds")
	}
	end := ending{status: Status(value.Get("status").Str), problem: value.Get("problem").Str}
	if end.status == failed && value.Get("report").Type == gjson.Null {
		return end, nil
	}
	var err error
	if end.report, err = readReport(value.Get("report"), s.maxHandoffChars); err != nil {
		return ending{}, err
	}
	agrees := end.status == end.report.Status
	if end.report.Status == Continue {
		agrees = end.status == BudgetLimited && lastRound == s.maxRounds
	}
	if !agrees && end.status != failed {
		return ending{}, errors.New("the value's status does not follow from its report")
	}
	return end, nil
}
