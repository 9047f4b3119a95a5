package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/worktime"
)

// Why a worker stops a child. An interruption is no fault of the child's or wish of the host's.
var (
	errRecalled = errors.New("the agent was cancelled")
	errTimeout  = errors.New("the agent ran out of time")
	errShutdown = interruption("was shut down")
	errLapsed   = interruption("lost touch with the host")
)

type interruption string

func (i interruption) Error() string { return "the worker " + string(i) }

// serve makes one attempt. Whatever happens is an outcome, never the activity's
// error, so that the usage comes back with it.
func (w *Worker) serve(ctx context.Context, task activity.Info, payload converter.RawValue) converter.RawValue {
	var message request
	var req engine.AgentRequest
	var readOnly bool
	err := w.contain(func() (err error) {
		message, req, err = w.admit(payload)
		readOnly = err == nil && w.confines(req)
		return err
	})
	if err != nil {
		return encode(outcome{Progress: progress{Worker: text(w.cfg.Name)}, Fault: faultOf(err)})
	}
	if w.draining.Load() {
		return encode(outcome{Interrupted: text(errShutdown)})
	}

	ctx, endSpan := w.continueTrace(ctx, message.Trace, task.WorkflowExecution.ID)
	l := w.newLease(ctx, task, message.Host, readOnly)
	defer l.release()
	if message.Transcribe {
		req.OnStep = l.transcribe
	}
	var out outcome
	if l.claim() {
		out = w.runChild(l, req)
	} else {
		out = w.stopped(l.ctx)
	}
	endSpan(out)
	// If a later host may come, the outcome tells it what the agent has cost.
	if out.Interrupted == text(errLapsed) && l.standing().HostWait == 0 {
		terminate(ctx, w.client, l.workflowID(), "its host does not answer")
	}
	return l.seal(out)
}

// seal makes the reply. Steps that it has no room for go ahead in reports, or are
// left out if no host will take those: they never cost an answer.
func (l *lease) seal(out outcome) converter.RawValue {
	for ; ; l.report() {
		out.Progress = l.progress()
		out.Progress.Transcript = batch{}
		reply := encode(out)
		if size := sizeOf(reply); size > l.room {
			progress := out.Progress
			out = failed(engine.ReasonTooLarge, "the answer takes %d bytes, and Temporal's payload limit leaves room for %d; ask for less, or for a file", size, l.room)
			out.Progress = progress
			reply = encode(out)
		}
		steps := l.unheard()
		if len(steps.Steps) == 0 {
			return reply
		}
		out.Progress.Transcript = steps.head(l.room - sizeOf(reply))
		fuller := encode(out)
		fits, lastChance := sizeOf(fuller) <= l.room, l.ctx.Err() != nil || l.standing().away()
		switch {
		case fits && (lastChance || out.Progress.Transcript.end() == steps.end()):
			return fuller
		case lastChance:
			return reply
		}
	}
}

// runChild runs the provider's child until it ends, or outlasts its context by the grace period.
func (w *Worker) runChild(l *lease, req engine.AgentRequest) outcome {
	ctx := worktime.New(l.ctx, w.cfg.AgentTimeout, errTimeout)
	defer ctx.Close()
	req.OnUsage, req.OnNote = l.spend, l.note
	req.OnLimit = func(waiting context.Context, met engine.UsageLimit) error {
		defer ctx.StopClock()()
		return l.waitOut(waiting, met)
	}

	var result engine.AgentResult
	err := errors.New("the provider stopped without a result") // stays so after runtime.Goexit
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = w.contain(func() (err error) { result, err = w.startAndWait(ctx, req, l.started); return err })
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(w.cfg.Grace):
		w.cfg.Logger.Warn("abandoned an agent that does not stop", "workflow", l.workflowID())
		return w.stopped(ctx)
	}

	switch met, limited := errors.AsType[engine.UsageLimit](err); {
	case (err != nil || result.Failure != "") && ctx.Err() != nil:
		return w.stopped(ctx)
	case limited:
		return outcome{Limit: &limit{met.Until, string(clip(met.Message))}}
	case err != nil:
		return outcome{Fault: faultOf(err)}
	case result.Failure != "":
		return failed(result.Failure, "%s", result.Message)
	}
	out := outcome{Text: text(result.Text)}
	if req.Schema != nil {
		out = outcome{Value: text(result.Value)}
	}
	if size := len(out.Text) + len(out.Value); size > w.cfg.AnswerBytes {
		return failed(engine.ReasonTooLarge, "the answer is %d bytes, and the worker's limit is %d", size, w.cfg.AnswerBytes)
	}
	return out
}

func (w *Worker) startAndWait(ctx *worktime.Context, req engine.AgentRequest, started func()) (engine.AgentResult, error) {
	child, err := w.cfg.Provider.Start(capacity.WithAgent(ctx, req.Parent.Tenant, ctx.StopClock), req)
	if err != nil {
		return engine.AgentResult{}, err
	}
	closeChild := sync.OnceFunc(func() {
		if err := w.contain(func() error { return child.Close() }); err != nil {
			w.cfg.Logger.Warn("a child did not close cleanly", "error", err)
		}
	})
	defer closeChild()
	defer context.AfterFunc(ctx, closeChild)()
	started()
	return child.Wait()
}

// stopped is the outcome of a child whose context has ended.
func (w *Worker) stopped(ctx context.Context) outcome {
	cause := context.Cause(ctx)
	if why, ok := errors.AsType[interruption](cause); ok {
		return outcome{Interrupted: text(why)}
	}
	if errors.Is(cause, errTimeout) {
		return failed(engine.ReasonTimeout, "%s", on(text(w.cfg.Name), fmt.Sprintf("the agent was still running after %v", w.cfg.AgentTimeout)))
	}
	return failed(engine.ReasonAborted, "%v", errRecalled)
}
