package ralph

import (
	"encoding/json"
	"strconv"

	"github.com/corral-run/corral/internal/jsontext"
)

// Status says how a round or a loop ended.
type Status string

// A report is Continue, Complete or Blocked. An outcome is Complete, Blocked,
// BudgetLimited, which means that the rounds ran out, or Stalled.
const (
	Continue      Status = "continue"
	Complete      Status = "complete"
	Blocked       Status = "blocked"
	BudgetLimited Status = "budget-limited"
	Stalled       Status = "stalled"
)

// Outcome is where a loop stopped. Its text comes from agents.
type Outcome struct {
	Status        Status `json:"status"`
	RoundsStarted int    `json:"roundsStarted"`
	// Report is the last good report, or nil.
	Report *Report `json:"report"`
	// Verified is nil without a [Check], and true only if the check passed.
	Verified *bool `json:"verified,omitzero"`
	// CheckFailure is what the check said, if it failed in the last round.
	CheckFailure string `json:"checkFailure,omitzero"`
	// CheckNotRun says that this failure was an [ErrCannotRun].
	CheckNotRun bool `json:"checkNotRun,omitzero"`
}

// value gives {status, roundsStarted, report}, and verified if there is a check.
func (o Outcome) value() json.RawMessage {
	o.CheckFailure, o.CheckNotRun = "", false
	return jsontext.Marshal(o)
}

// Headline is one sentence on the outcome that claims no more than is known.
// It has no text from agents.
func (o Outcome) Headline() string {
	rounds := strconv.Itoa(o.RoundsStarted) + " rounds"
	if o.RoundsStarted == 1 {
		rounds = "1 round"
	}
	switch {
	case o.Status == Complete && o.Verified != nil && *o.Verified:
		return "The worker reported completion after " + rounds + ", and the check verified it."
	case o.Status == Complete:
		return "The worker reported completion after " + rounds + "; nothing has checked that claim."
	case o.Status == Blocked:
		return "The worker reported a blocker after " + rounds + "."
	case o.Status == Stalled && o.CheckNotRun:
		return "The loop stalled after " + rounds + ": the worker claimed to have finished, but the check cannot be run."
	case o.Status == Stalled:
		return "The loop stalled after " + rounds + ": the workers kept giving the same report, and changed nothing."
	case o.Status == BudgetLimited && o.CheckFailure != "":
		return "The limit of " + rounds + " was reached. The last worker claimed to have finished, but the check failed."
	case o.Status == BudgetLimited:
		return "The limit of " + rounds + " was reached, and the worker reported that work remains."
	}
	return "The loop stopped early, after starting " + rounds + "."
}
