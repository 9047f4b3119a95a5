package ralph

import (
	"fmt"
	"strconv"
)

// Status says how a round or a loop ended.
type Status string

// A report is Continue, Complete or Blocked. An outcome is Complete, Blocked or
// BudgetLimited, which means that the rounds ran out.
const (
	Continue      Status = "continue"
	Complete      Status = "complete"
	Blocked       Status = "blocked"
	BudgetLimited Status = "budget-limited"
)

// Outcome is where a loop stopped. Its text comes from agents.
type Outcome struct {
	Status        Status
	RoundsStarted int
	// Report is the last good report, or nil.
	Report *Report
	// Verified is nil without a [Check], and true only if the check passed.
	Verified *bool
	// CheckFailure is what the check said, if it failed in the last round.
	CheckFailure string
}

// MarshalJSON gives {status, roundsStarted, report}, and verified if there is a check.
func (o Outcome) MarshalJSON() ([]byte, error) { return o.json(), nil }

func (o Outcome) json() []byte {
	out := fmt.Appendf(nil, `{"status":%q,"roundsStarted":%d,"report":%s`, o.Status, o.RoundsStarted, o.Report.json())
	if o.Verified != nil {
		out = strconv.AppendBool(append(out, `,"verified":`...), *o.Verified)
	}
	return append(out, '}')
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
	case o.Status == BudgetLimited && o.CheckFailure != "":
		return "The limit of " + rounds + " was reached. The last worker claimed to have finished, but the check failed."
	case o.Status == BudgetLimited:
		return "The limit of " + rounds + " was reached, and the worker reported that work remains."
	}
	return "The loop stopped early, after starting " + rounds + "."
}
