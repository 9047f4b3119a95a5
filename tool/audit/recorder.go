package audit

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
)

// maxTextChars bounds each text that a script or a provider chose.
const maxTextChars = 200

// A Recorder turns one run's events into records.
type Recorder struct {
	sink        Sink
	logger      *slog.Logger
	parent      engine.Parent
	resumedFrom string
	stopped     bool
}

// NewRecorder returns a recorder for a run of parent. If the sink fails or
// panics, that is logged and the recording stops.
func NewRecorder(sink Sink, logger *slog.Logger, parent engine.Parent, resumedFrom string) *Recorder {
	return &Recorder{sink: sink, logger: logger, parent: parent, resumedFrom: resumedFrom}
}

// OnEvent is an [engine.Request.OnEvent].
func (rec *Recorder) OnEvent(e engine.Event) {
	r := Record{RunID: e.RunID, Time: e.Time, Seq: e.Seq}
	switch e.Type {
	case engine.EventStart:
		r.Type, r.Name, r.ParentID, r.ResumedFrom = RunStart, bounded(e.Meta.Name), rec.parent.ID, rec.resumedFrom
	case engine.EventAgentStart:
		r.Type, r.Replayed = AgentStart, e.Replayed
		if !e.Unlabelled { // a prompt may open with a secret
			r.Label = bounded(e.Label)
		}
		if e.Phase != nil {
			r.Phase = bounded(*e.Phase)
		}
	case engine.EventAgentEnd:
		r.Type, r.Outcome, r.Reason, r.Usage = AgentEnd, e.Outcome, engine.Reason(bounded(string(e.Reason))), e.Usage
	case engine.EventEnd:
		r.Type, r.StopReason, r.Code, r.Status = RunEnd, e.StopReason, e.Code, e.Status
		r.AgentsStarted, r.AgentsFailed, r.Usage = e.AgentsStarted, e.AgentsFailed, e.Usage
	default:
		return
	}
	rec.append(r)
}

func (rec *Recorder) append(r Record) {
	if rec.stopped {
		return
	}
	var err error
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the sink panicked: %v", p)
		}
		if err != nil {
			rec.stopped = true
			rec.logger.Warn("the run goes on without its audit record", "run", r.RunID, "error", err)
		}
	}()
	r.Version, r.Tenant, r.Time = Version, rec.parent.Tenant, r.Time.UTC()
	err = rec.sink.Append(r)
}

func bounded(text string) string {
	return strings.ToValidUTF8(chars.Cut(text, maxTextChars, "…"), "\uFFFD")
}
