package engine

import (
	"errors"
	"time"

	"github.com/corral-run/corral/bridge"
)

// execute is the goroutine that owns the guest.
func (r *Run) execute() {
	presize()
	defer r.settle()
	var err error
	if fault := r.contain("the run", func() error { err = r.drive(); return nil }); fault != nil {
		err = fault
	}
	r.stop(r.explain(err))
}

// drive gives the script one answer at a time, letting it run as far as it can
// after each. A resumed run depends on that to make the same calls.
func (r *Run) drive() error {
	err := r.meter.stretch(r.begin)
	for err == nil && r.script.Result() == nil {
		switch {
		case len(r.replay.unmatched) > 0:
			err = r.matchCalls()
		case len(r.nestings) > 0:
			err = r.nest()
		case len(r.replay.ready) > 0:
			err = r.replayNext()
		case r.unanswered == 0:
			err = Errorf(ErrDeadlock, "the script is waiting for a promise that nothing can settle: no agent is running, and there are no timers")
		default:
			var c *call
			if c, err = r.nextAnswer(); err == nil {
				err = r.deliver(c)
			}
		}
	}
	return err
}

func (r *Run) begin() error {
	args := r.args
	r.args = nil
	defer r.refund(len(args))
	return r.script.Start(args, r.replay.seed())
}

// A script that has waited for a while is suspended, unless it is large. Both
// that and waking it take time in proportion to its heap, so the wait does too.
const (
	suspendAfter      = time.Millisecond
	suspendAfterBytes = 64 << 10 // of growth, for each further suspendAfter
	suspendUpTo       = 2 << 20
)

// nextAnswer starts the calls that the script has made, and waits for one to end.
func (r *Run) nextAnswer() (*call, error) {
	if idler, ok := r.route.Provider.(Idler); ok {
		_ = r.contain("the provider", func() error {
			idler.Idle(r.id, r.admitted, min(r.unanswered, r.limits.MaxConcurrent))
			return nil
		})
	}
	r.releaseCalls()
	var suspend <-chan time.Time
	for {
		if c := r.takeAnswer(); c != nil {
			return c, nil
		}
		if growth := r.script.Growth(); suspend == nil && growth <= suspendUpTo {
			suspend = r.after(suspendAfter * time.Duration(1+growth/suspendAfterBytes))
		}
		select {
		case <-r.wake:
		case <-suspend:
			r.script.Suspend()
		case <-r.ctx.Done():
			return nil, r.ctx.Err()
		}
	}
}

func (r *Run) after(d time.Duration) <-chan time.Time {
	if r.idle == nil {
		r.idle = time.NewTimer(d)
	} else {
		r.idle.Reset(d)
	}
	return r.idle.C
}

func (r *Run) takeAnswer() *call {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.answered) == 0 {
		return nil
	}
	return shift(&r.answered)
}

// shift takes the first of a queue, and lets go of it.
func shift[T any](queue *[]T) (first T) {
	first, (*queue)[0] = (*queue)[0], first
	*queue = (*queue)[1:]
	return first
}

func (r *Run) deliver(c *call) error {
	r.unanswered--
	r.replay.delivering(c)
	defer r.refund(c.charged)
	return r.meter.stretch(func() error {
		switch a := &c.answer; {
		case a.fault != nil:
			return r.reject(c.seq, a.fault)
		case a.failed():
			return r.script.ResolveJSON(c.seq, []byte("null"))
		case a.Value != nil:
			return r.script.ResolveJSON(c.seq, a.Value)
		default:
			return r.script.ResolveText(c.seq, a.Text)
		}
	})
}

func (r *Run) reject(id int, fault *Error) error {
	return r.script.Reject(id, r.catchable(fault))
}

// catchable hands a fault to the script, and remembers its cause in case it comes back.
func (r *Run) catchable(fault *Error) *bridge.Fault {
	if fault.Cause != nil && len(r.causes) < r.limits.MaxAgents {
		if r.causes == nil {
			r.causes = map[string]error{}
		}
		r.causes[fault.Message] = fault.Cause
	}
	return &bridge.Fault{Code: string(fault.Code), Message: fault.Message}
}

// forScript turns the faults that a script may catch into the bridge's kind.
// Any other error stops the script.
func (r *Run) forScript(err error) error {
	if fault, ok := errors.AsType[*Error](err); ok && fault.Code.catchable() {
		return r.catchable(fault)
	}
	return err
}
