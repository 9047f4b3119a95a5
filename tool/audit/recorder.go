package audit

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
)

// maxTextChars bounds each text that a script or a provider chose.
const maxTextChars = 200

// A Recorder turns one run into records. Give it every event, and then the result.
type Recorder struct {
	sink        Sink
	logger      *slog.Logger
	parent      engine.Parent
	resumedFrom string
	stopped     bool

	// Run-end needs both the end event and the result, and a slow listener can
	// put them in either order. Whichever comes second writes it.
	halves atomic.Int32
	end    Record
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
		rec.end.RunID, rec.end.Time = e.RunID, e.Time
		rec.halfEnded()
		return
	default:
		return
	}
	rec.append(r)
}

// Finish gives the run's result, and the status of a Ralph loop if it is one.
func (rec *Recorder) Finish(res engine.Result, status string) {
	end := &rec.end
	end.Type, end.StopReason, end.Status, end.Usage = RunEnd, res.StopReason, status, res.Usage
	end.AgentsStarted, end.AgentsFailed = res.AgentsStarted, len(res.Failures)
	if e, ok := errors.AsType[*engine.Error](res.Err); ok {
		end.Code = e.Code
	}
	rec.halfEnded()
}

func (rec *Recorder) halfEnded() {
	if rec.halves.Add(1) == 2 {
		rec.append(rec.end)
	}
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
