package engine

import (
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// StopReason says how a run settled.
type StopReason string

// The ways in which a run settles.
const (
	Completed StopReason = "completed"
	Cancelled StopReason = "cancelled"
	Errored   StopReason = "error"
)

// Result is the outcome of a run.
type Result struct {
	StopReason StopReason
	// Value is what the script returned, or null.
	Value json.RawMessage
	// Err is nil if the run completed, and otherwise an [*Error].
	Err error

	// AgentsStarted counts the calls that were admitted, queued ones included.
	AgentsStarted int
	// AgentsReplayed is how many of those were answered from the log.
	AgentsReplayed int
	// Failures lists the children that failed, by Seq.
	Failures []Failure
	// Errors lists what was thrown in the items of parallel() and pipeline(), and
	// the rejections that nothing handled. It has at most 50 entries and a count of the rest.
	Errors []LostError
	// Dropped counts the calls that the script returned without waiting for. A note gives the likely cause.
	Dropped int
	// Notes are things that the holder should know of, such as a kept worktree.
	Notes []string

	// Usage is what providers reported. Replayed answers are free.
	Usage Usage
	// UsageByModel is the same, for each model in the order of their names.
	UsageByModel []Usage
	// CPUTime is the time that the script computed for, parsing included.
	CPUTime time.Duration
	// PeakMemory is the most bytes that the run was charged for at once.
	PeakMemory int64
}

// Lost reports whether the run lost an agent or an item, so that even a value
// that it completed with may lack something.
func (r Result) Lost() bool { return len(r.Failures)+len(r.Errors)+r.Dropped > 0 }

// End returns the end event of a run with this result, without its id and time.
func (r Result) End() Event {
	end := Event{
		Type: EventEnd, StopReason: r.StopReason, Usage: r.Usage, AgentsStarted: r.AgentsStarted,
		AgentsFailed: len(r.Failures), Errors: slices.Clone(r.Errors), Dropped: r.Dropped,
	}
	if fault, ok := errors.AsType[*Error](r.Err); ok {
		end.Code = fault.Code
	}
	return end
}

// Failure is a child that did not complete.
type Failure struct {
	Seq     int    `json:"seq"`
	Label   string `json:"label"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}
