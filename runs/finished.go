package runs

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/ralph"
)

// Finished is a run that is no longer live. If it was interrupted, its
// StopReason is "interrupted" and its error INTERRUPTED.
type Finished struct {
	engine.Result
	RunID string
	// Resumable reports that the run's content is kept.
	Resumable bool
	// Ralph is set for a loop.
	Ralph *ralph.Outcome
}

// State is the state that the run was left in.
func (f Finished) State() State { return State(f.StopReason) }

// An ending is the stored form of a result, less its value and what its end event has.
type ending struct {
	Error          *engine.Error    `json:"error,omitzero"`
	Failures       []engine.Failure `json:"failures,omitzero"`
	Notes          []string         `json:"notes,omitzero"`
	UsageByModel   []engine.Usage   `json:"usageByModel,omitzero"`
	AgentsReplayed int              `json:"agentsReplayed,omitzero"`
	CPUTime        time.Duration    `json:"cpuTime,omitzero"`
	PeakMemory     int64            `json:"peakMemory,omitzero"`
	Ralph          *ralph.Outcome   `json:"ralph,omitzero"`
}

// entry returns the last entry of the run's log.
func (f Finished) entry() engine.Entry {
	fault, _ := errors.AsType[*engine.Error](f.Err)
	e := engine.Entry{Event: f.End(), Data: f.Value, Options: jsontext.Marshal(ending{
		fault, f.Failures, f.Notes, f.UsageByModel, f.AgentsReplayed, f.CPUTime, f.PeakMemory, f.Ralph,
	})}
	if e.Time = time.Now(); f.Ralph != nil {
		e.Status = string(f.Ralph.Status)
	}
	return e
}

// stopped is the result of a run that got no further than its summary.
func stopped(s Summary, state State, fault *engine.Error) Finished {
	return Finished{RunID: s.RunID, Resumable: s.Resumable, Result: engine.Result{
		StopReason: engine.StopReason(state), Value: json.RawMessage("null"), Err: fault, AgentsStarted: s.AgentsStarted, Usage: s.Usage,
	}}
}

func interrupted(why string) *engine.Error {
	return engine.Errorf(engine.ErrInterrupted, "the run was interrupted: %s; resume it to go on", why)
}

// readFinished returns the result of a run that is not live. It fails with
// [ErrNoContent] if the run completed and its value is not kept.
func (m *Manager) readFinished(ctx context.Context, rec Record) (Finished, error) {
	if rec.State == Interrupted {
		return stopped(rec.Summary, Interrupted, interrupted("its process died or shut down")), nil
	}
	fin := stopped(rec.Summary, rec.State, engine.Errorf(rec.Code, "its message is not kept"))
	entries, err := m.entries(ctx, rec.Key, RowFilter{Types: []engine.EventType{engine.EventEnd}, WithData: true})
	if err != nil || len(entries) == 0 || entries[0].Options == nil {
		if err == nil && rec.AgentsFailed > 0 {
			fin.Failures, err = m.recordedFailures(ctx, rec.Key)
		}
		if err == nil && rec.State == Completed {
			fin.Err, err = nil, ErrNoContent
		}
		return fin, err
	}
	var stored ending
	end := &entries[0]
	err = json.Unmarshal(end.Options, &stored)
	fin.Value, fin.Errors, fin.Dropped, fin.Ralph = end.Data, end.Errors, end.Dropped, stored.Ralph
	fin.Failures, fin.Notes, fin.UsageByModel, fin.AgentsReplayed = stored.Failures, stored.Notes, stored.UsageByModel, stored.AgentsReplayed
	if end.Message != "" {
		fin.Notes = append(fin.Notes, end.Message)
	}
	if fin.CPUTime, fin.PeakMemory, fin.Err = stored.CPUTime, stored.PeakMemory, nil; stored.Error != nil {
		fin.Err = stored.Error
	}
	return fin, err
}

// recordedFailures returns what a run's record has of them, which is no message.
func (m *Manager) recordedFailures(ctx context.Context, key Key) (failures []engine.Failure, err error) {
	var status Status
	_, err = m.scan(ctx, key, RowFilter{}, func(e *engine.Entry) { status.Apply(e) })
	return status.failures(), err
}

func (s *Status) failures() (failures []engine.Failure) {
	for _, c := range s.Calls {
		if c.Kind == engine.KindAgent && c.State == CallFailed {
			failures = append(failures, engine.Failure{Seq: c.Seq, Label: bounded(c.Label), Reason: c.Reason, Message: c.Message})
		}
	}
	return failures
}
