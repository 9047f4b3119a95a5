// Package audit keeps an account of runs: which ran for whom, which agents they
// started, and how each ended. It is not a way to recover a run, and holds no
// script, args, prompt, answer, result or error message.
package audit

import (
	"time"

	"github.com/corral-run/corral/engine"
)

// Version is the format of the records that this package writes and reads.
const Version = 1

// Type says which fields of a [Record] are set.
type Type string

// A run's records are one run-start, a start and an end for each agent, and
// one run-end. After a crash or a failed append, the tail is missing.
const (
	RunStart   Type = "run-start"
	AgentStart Type = "agent-start"
	AgentEnd   Type = "agent-end"
	RunEnd     Type = "run-end"
)

// Record is one step of a run. Name, Label and Phase come from the script:
// clean them before showing them on a terminal.
type Record struct {
	Version int       `json:"v"`
	Type    Type      `json:"type"`
	Tenant  string    `json:"tenant,omitzero"`
	RunID   string    `json:"runId"`
	Time    time.Time `json:"time"`

	// On run-start.
	Name        string `json:"name,omitzero"`
	ParentID    string `json:"parentId,omitzero"`
	ResumedFrom string `json:"resumedFrom,omitzero"`

	Seq      int    `json:"seq,omitzero"`      // agent-start and agent-end
	Label    string `json:"label,omitzero"`    // agent-start
	Phase    string `json:"phase,omitzero"`    // agent-start
	Replayed bool   `json:"replayed,omitzero"` // agent-start

	Outcome engine.Outcome `json:"outcome,omitzero"` // agent-end
	Reason  engine.Reason  `json:"reason,omitzero"`  // a failed agent-end
	Usage   engine.Usage   `json:"usage,omitzero"`   // agent-end, and the total on run-end

	// On run-end.
	StopReason    engine.StopReason `json:"stopReason,omitzero"`
	Code          engine.Code       `json:"code,omitzero"`   // unless it completed
	Status        string            `json:"status,omitzero"` // how a Ralph loop ended
	AgentsStarted int               `json:"agentsStarted,omitzero"`
	AgentsFailed  int               `json:"agentsFailed,omitzero"`
}

// A Sink stores records. One run's records come in order, but runs overlap.
// Append should be quick; after an error it gets nothing more of that run.
type Sink interface {
	Append(Record) error
}

// SinkFunc is a plain function used as a [Sink].
type SinkFunc func(Record) error

// Append implements [Sink].
func (f SinkFunc) Append(r Record) error { return f(r) }
