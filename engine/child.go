package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/internal/worktime"
)

// supervise runs one child within its time limit. A child that outlasts that, or
// the run, by the grace period loses its slot, whatever it is still doing.
func (r *Run) supervise(c *agentCall) {
	defer r.slots.vacate(c)
	if c.slot.Wait(r.ctx) != nil {
		return
	}
	if r.route.pause.current() != nil && r.sitOut(r.ctx) != nil {
		return
	}
	r.slots.working.Add(1)
	defer r.slots.working.Add(-1)
	if r.beforeAgent != nil && !r.mayStartAgent() {
		return
	}
	ctx := r.contextFor(&c.call, r.limits.AgentTimeout, func() {
		r.overrun(&c.call, r.timedOut(), func() { r.slots.vacate(c) })
	})
	if ctx == nil {
		return
	}
	defer ctx.Close()
	// This is reached first only if the provider called runtime.Goexit.
	defer r.conclude(&c.call, answer{fault: errChildExited})
	r.runChild(ctx, c)
}

// mayStartAgent lets the host hold an agent back, or end the run, as a panic there also does.
func (r *Run) mayStartAgent() bool {
	if err := r.contain("BeforeAgent", func() error { r.beforeAgent(r.ctx); return nil }); err != nil {
		r.stop(Errorf(ErrAgentStart, "agent() could not start a child: %w", err))
	}
	return r.ctx.Err() == nil
}

// contextFor starts the clock of an agent or a function that is about to run. It
// returns nil if the run ended while the observer was being told of that.
func (r *Run) contextFor(c *call, timeout time.Duration, expired func()) *worktime.Context {
	parent := r.ctx
	if r.watcher != nil {
		if parent = r.observeStart(c); parent.Err() != nil {
			return nil
		}
	}
	return worktime.NewWatched(parent, timeout, context.DeadlineExceeded, expired)
}

// overrun concludes a call whose time is up. After the grace period it vacates the
// call's place, which does nothing if the call has gone by then.
func (r *Run) overrun(c *call, late answer, vacate func()) {
	if r.ctx.Err() == nil {
		r.conclude(c, late)
	}
	r.afterGrace(vacate)
}

// afterGrace waits out the grace period and calls f, unless all of the run's children go first.
func (r *Run) afterGrace(f func()) {
	if !within(r.limits.Grace, r.quiet) {
		f()
	}
}

var errChildExited = Errorf(ErrAgentResult, "the agent's provider stopped without a result")

func (r *Run) timedOut() answer {
	return failure(ReasonTimeout, "the agent was still running after %v", r.limits.AgentTimeout)
}

func failure(reason Reason, format string, args ...any) answer {
	return answer{AgentResult: Failed(reason, clip(fmt.Sprintf(format, args...)))}
}

func (r *Run) startChild(ctx *worktime.Context, c *agentCall) (Child, error) {
	req := c.request
	req.Seq, req.Key = c.seq, r.keyFor(&c.call)
	req.OnUsage = func(u Usage) { r.spend(c, u) }
	req.OnNote = r.note
	if r.log != nil {
		req.OnStep = func(step Step) { r.transcribe(c, step) }
	}
	req.OnLimit = func(waiting context.Context, met UsageLimit) error {
		if met != (UsageLimit{}) {
			r.meet(c, met)
		}
		defer ctx.StopClock()()
		r.slots.working.Add(-1)
		defer r.slots.working.Add(1)
		return cmp.Or(r.sitOut(waiting), context.Cause(r.ctx))
	}
	working := capacity.WithAgent(ctx, r.parent.Tenant, ctx.StopClock)
	if r.slots.handOn(); r.replay.recoverable {
		return r.startRecoverable(working, c, &req)
	}
	return r.route.Start(working, req)
}

func (r *Run) runChild(ctx *worktime.Context, c *agentCall) {
	var child Child
	err := r.contain("the provider", func() (err error) {
		child, err = r.startChild(ctx, c)
		return err
	})
	if err != nil {
		r.conclude(&c.call, r.providerFault(ctx, ErrAgentStart, err))
		return
	}
	if _, nothingToClose := child.(ChildFunc); !nothingToClose {
		closeChild := sync.OnceFunc(func() {
			if err := r.contain("the provider", func() error { return child.Close() }); err != nil {
				r.engine.logger.Warn("a child did not close cleanly", "run", r.id, "seq", c.seq, "error", err)
			}
		})
		defer closeChild()
		defer context.AfterFunc(ctx, closeChild)()
	}
	r.publish(&c.call)

	var result AgentResult
	err = r.contain("the provider", func() (err error) {
		result, err = child.Wait()
		return err
	})
	switch {
	case err != nil:
		r.conclude(&c.call, r.providerFault(ctx, ErrAgentResult, err))
	case result.Failure != "" && ctx.Err() != nil:
		r.conclude(&c.call, r.timedOut())
	case r.ctx.Err() == nil || r.log != nil: // what was paid for is worth recording even now
		r.conclude(&c.call, r.check(c, result))
	}
}

// providerFault reads a provider's error.
func (r *Run) providerFault(ctx context.Context, code Code, err error) answer {
	if ctx.Err() != nil {
		return r.timedOut() // or the run has ended, and any answer is dropped
	}
	what := "the agent's provider failed"
	if code == ErrAgentStart {
		what = "agent() could not start a child"
	}
	fault := &Error{Code: code, Message: what + ": " + clip(err.Error()), Cause: err}
	if refusal, ok := errors.AsType[*Error](err); ok && (refusal.Code == ErrUnsupportedOption || refusal.Code == ErrUnsupportedSchema) {
		fault.Code, fault.Message = refusal.Code, clip(refusal.Message)
	}
	return answer{fault: fault}
}

// check holds a child's result to the contract, and keeps only what the script gets.
func (r *Run) check(c *agentCall, result AgentResult) answer {
	size := len(result.Text)
	if c.schema != nil {
		size = len(result.Value)
	}
	switch {
	case result.Failure != "":
		return failure(Reason(clip(string(result.Failure))), "%s", result.Message)
	case size > r.limits.AnswerBytes:
		return failure(ReasonTooLarge, "the answer is %d bytes, and the limit is %d", size, r.limits.AnswerBytes)
	case c.schema == nil:
		return answer{AgentResult: AgentResult{Text: result.Text}}
	case size == 0:
		return failure(ReasonInvalidOutput, "the agent gave no structured value")
	}
	value := bytes.Clone(result.Value) // the provider keeps its own
	switch err := r.validate(c.schema, value); {
	case errors.Is(err, schema.ErrNotJSON):
		return answer{fault: Errorf(ErrAgentResult, "the agent's provider gave a structured value that is not JSON")}
	case err != nil:
		return failure(ReasonInvalidOutput, "the answer does not fit the schema: %v", err)
	}
	return valueAnswer(value)
}
