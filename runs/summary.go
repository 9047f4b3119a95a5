package runs

import (
	"time"

	"github.com/corral-run/corral/engine"
)

// State says where a run is in its life.
type State string

// A run is live in the first two states, and has ended in the last three.
const (
	Running     State = "running"
	Waiting     State = "waiting"     // only for a person, a timer or a usage limit
	Interrupted State = "interrupted" // its process died or shut down; it can be recovered
	Completed   State = State(engine.Completed)
	Errored     State = State(engine.Errored)
	Cancelled   State = State(engine.Cancelled)
)

// Live reports whether some process is attending to the run.
func (s State) Live() bool { return s == Running || s == Waiting }

// Ended reports whether the run is over for good. It can still be retried, as a new run.
func (s State) Ended() bool { return !s.Live() && s != Interrupted }

// Summary is a run at a glance. Name comes from the script: clean it before
// showing it on a terminal.
type Summary struct {
	RunID       string    `json:"runId"`
	Name        string    `json:"name"`
	State       State     `json:"state"`
	ResumedFrom string    `json:"resumedFrom,omitzero"`
	Started     time.Time `json:"started,omitzero"`
	// Until is when a waiting run will go on by itself.
	Until time.Time `json:"until,omitzero"`
	// OpenQuestions is how many wait for a person.
	OpenQuestions int `json:"openQuestions,omitzero"`

	// These are zero until the run has ended.
	Ended      time.Time         `json:"ended,omitzero"`
	StopReason engine.StopReason `json:"stopReason,omitzero"`
	Code       engine.Code       `json:"code,omitzero"`
	Status     string            `json:"status,omitzero"` // of a Ralph loop

	AgentsStarted int `json:"agentsStarted"`
	AgentsFailed  int `json:"agentsFailed"`
	// Usage is the sum over all of the run's attempts.
	Usage engine.Usage `json:"usage,omitzero"`
	// Resumable says that the run's content is kept.
	Resumable bool `json:"resumable"`
}

// current corrects a summary that was stored some time ago.
func (s Summary) current() Summary {
	if s.State == Waiting && !s.Until.IsZero() && time.Now().After(s.Until) {
		s.State = Running
	}
	if s.State != Waiting {
		s.Until = time.Time{}
	}
	return s
}
