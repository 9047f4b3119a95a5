package engine

import "time"

// EventType says which fields of an [Event] are set.
type EventType string

// A run emits one start, then any number of the next six, then one end. Each
// agent-start has exactly one agent-end.
const (
	EventStart      EventType = "start"
	EventPhase      EventType = "phase"
	EventLog        EventType = "log"
	EventAgentStart EventType = "agent-start"
	EventAgentEnd   EventType = "agent-end"
	EventWait       EventType = "wait"     // the agents are waiting out a usage limit
	EventQuestion   EventType = "question" // the run has a question for a person
	EventEnd        EventType = "end"
)

// Outcome says how a child ended.
type Outcome string

// The ways in which a child ends.
const (
	OutcomeCompleted Outcome = "completed"
	OutcomeFailed    Outcome = "failed"
	OutcomeCancelled Outcome = "cancelled"
)

// Event is one step of a run. Its text comes from scripts and agents: clean it
// before showing it on a terminal.
type Event struct {
	Type  EventType `json:"type"`
	RunID string    `json:"runId,omitzero"`
	Time  time.Time `json:"time"`

	Meta    *Meta     `json:"meta,omitzero"`    // start
	Title   string    `json:"title,omitzero"`   // phase
	Message string    `json:"message,omitzero"` // log, wait, and a failed agent-end
	Until   time.Time `json:"until,omitzero"`   // wait
	Ask     *Question `json:"ask,omitzero"`     // question

	// On agent-start and agent-end.
	Seq   int     `json:"seq,omitzero"`
	Label string  `json:"label,omitzero"`
	Phase *string `json:"phase,omitzero"` // nil outside any phase
	// Unlabelled says that the script gave no label, so Label is the start of the prompt.
	Unlabelled bool `json:"-"`
	Replayed   bool `json:"replayed,omitzero"`

	Outcome Outcome `json:"outcome,omitzero"` // agent-end
	Reason  Reason  `json:"reason,omitzero"`  // a failed agent-end
	Usage   Usage   `json:"usage,omitzero"`   // agent-end, and the total on end

	// On end, as in the [Result].
	StopReason    StopReason  `json:"stopReason,omitzero"`
	AgentsStarted int         `json:"agentsStarted,omitzero"`
	AgentsFailed  int         `json:"agentsFailed,omitzero"`
	Errors        []LostError `json:"errors,omitzero"`
	Dropped       int         `json:"dropped,omitzero"`
	// Code is that of the run's error. In a log, it is also on a call that ended in a contract error.
	Code Code `json:"code,omitzero"`
	// Status says how a Ralph loop ended.
	Status string `json:"status,omitzero"`
}
