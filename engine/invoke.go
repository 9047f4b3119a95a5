package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/schema"
)

// A functionCall is one call of a [Function].
type functionCall struct {
	call
	function *Function
	input    []byte
	schema   *schema.Schema
	reply    json.RawMessage // to its approval, if that was given before a crash
}

// functions are those that a run offers, and its calls of them.
type functions struct {
	offered []Function
	turns   chan struct{} // a semaphore
	// lastInLine is closed once the latest call has had its turn to start, so that
	// calls start in order. Only the owner uses it.
	lastInLine chan struct{}
	effects    effects
}

func (f *functions) names() (names []string) {
	for i := range f.offered {
		names = append(names, f.offered[i].Name)
	}
	return names
}

// Function implements [bridge.Host].
func (g *guest) Function(index int, input []byte) (seq int, err error) {
	offered := g.run.functions.offered
	if index < 0 || index >= len(offered) {
		return 0, errors.New("the guest called a function that it was not given")
	}
	c := &functionCall{function: &offered[index], input: input}
	if input == nil {
		c.input = []byte("{}")
	}
	if raw := c.function.InputSchema; raw != nil {
		if c.schema, err = g.compile("tools."+c.function.Name, raw); err != nil {
			return 0, g.forScript(err)
		}
	}
	c.kind, c.work, c.label, c.labelled, c.phase = KindFunction, c, c.function.Name, true, g.units[0].phase
	return g.admit(&c.call, len(input))
}

func (c *functionCall) terms(*Run) terms {
	t := terms{question: digest("function", c.function.Name, string(c.input))}
	if !c.function.ReadOnly {
		t.writes, t.reuse = true, always
	}
	return t
}

func (c *functionCall) describe(e *Entry) { e.Data = c.input }

// reasonUnknown is the failure of a function whose end nobody saw.
const reasonUnknown Reason = "unknown-outcome"

func (c *functionCall) start(r *Run) {
	key, begun := r.replay.inTheAir(c.key, c.question)
	r.held = append(r.held, func() {
		if begun && !c.function.repeatable() {
			c.settles = key
			r.conclude(&c.call, failure(reasonUnknown, "it may or may not have happened: the run was stopped while it was under way. Find out which before resuming once more, as that calls it again"))
			return
		}
		f := &r.functions
		if f.turns == nil {
			f.turns = make(chan struct{}, r.limits.MaxFunctions)
		}
		before, started := f.lastInLine, make(chan struct{})
		f.lastInLine, c.reply = started, r.replyTo(c.key)
		r.spawn(func() { c.proceed(r, before, sync.OnceFunc(func() { close(started) })) })
	})
}

func (c *functionCall) deliver(g *guest, a *answer) error {
	if a.Failure != "" {
		return g.script.Throw(c.seq, fmt.Sprintf("tools.%s: %s", c.function.Name, a.Message))
	}
	return g.script.ResolveJSON(c.seq, a.Value)
}

// proceed takes a call through its check and its approval. It waits for the call
// before it to get going, and says when it has itself.
func (c *functionCall) proceed(r *Run, before <-chan struct{}, handOn func()) {
	defer handOn()
	if before != nil {
		<-before
	}
	if c.schema != nil {
		if err := r.validate(c.schema, c.input); err != nil {
			r.conclude(&c.call, answer{fault: Errorf(ErrInvalidArgument, "the input of tools.%s does not fit its schema: %s", c.function.Name, clip(err.Error()))})
			return
		}
	}
	switch {
	case r.route.declared.Instant:
		r.conclude(&c.call, r.placeholder(c.function.OutputSchema))
	case c.function.Approval:
		approval := Question{Text: fmt.Sprintf("Allow this call of tools.%s?", c.function.Name), Schema: approvalSchema, Function: c.function.Name, Input: c.input}
		r.pose(&c.call, approval, c.reply, func(reply json.RawMessage) {
			if string(reply) == "true" {
				r.spawn(func() { c.invoke(r, func() {}) })
			} else {
				r.conclude(&c.call, failure(ReasonRefusal, "the person refused this call"))
			}
		})
	default:
		c.invoke(r, handOn)
	}
}

// invoke runs the function in its turn, within its time limit. One that outlasts
// that by the grace period loses its turn, whatever it is still doing.
func (c *functionCall) invoke(r *Run, handOn func()) {
	select {
	case r.functions.turns <- struct{}{}:
	case <-r.ctx.Done():
		return
	}
	vacate := sync.OnceFunc(func() { <-r.functions.turns })
	defer vacate()
	if !c.function.repeatable() {
		if !r.beginEffect() {
			return
		}
		defer r.endEffect()
	}
	if !c.recordStart(r, handOn) {
		return
	}
	timeout := cmp.Or(c.function.Timeout, 10*time.Minute)
	late := failure(ReasonTimeout, "it was still running after %v", timeout)
	if !c.function.repeatable() {
		late.Message += ", and may or may not have happened"
	}
	ctx := r.contextFor(&c.call, timeout, func() { r.overrun(&c.call, late, vacate) })
	if ctx == nil {
		c.recordNotRun(r)
		return
	}
	defer ctx.Close()
	// This is reached first only if the function called runtime.Goexit.
	defer r.conclude(&c.call, failure(ReasonError, "it stopped without a result"))

	var value json.RawMessage
	err := r.contain("the function", func() (err error) {
		value, err = c.function.Run(capacity.WithAgent(ctx, r.parent.Tenant, ctx.StopClock), Call{r.id, c.seq, r.parent, r.keyFor(&c.call)}, bytes.Clone(c.input))
		return err
	})
	switch {
	case err != nil && ctx.Err() != nil:
		r.conclude(&c.call, late)
	case err != nil:
		r.conclude(&c.call, failure(ReasonError, "%v", err))
	case len(value) > r.limits.AnswerBytes:
		r.conclude(&c.call, failure(ReasonTooLarge, "its result is %d bytes, and the limit is %d", len(value), r.limits.AnswerBytes))
	case len(value) == 0:
		r.conclude(&c.call, valueAnswer([]byte("null")))
	case !jsontext.Valid(value, jsontext.StandardDepth):
		r.conclude(&c.call, failure(ReasonInvalidOutput, "its result is not JSON"))
	default:
		r.conclude(&c.call, valueAnswer(bytes.Clone(value)))
	}
}

// recordStart reports whether the function may run. The log must have the start
// of an effect first, or a crash could have it happen twice.
func (c *functionCall) recordStart(r *Run, handOn func()) bool {
	defer handOn()
	if r.log == nil || r.ctx.Err() != nil {
		return r.ctx.Err() == nil
	}
	err := r.recordNow(c.entry(c.event(EntryCallStart)))
	if err != nil && !c.function.ReadOnly {
		r.stop(Errorf(ErrAgentStart, "tools.%s was not called, since the run's log cannot be written: %w", c.function.Name, err))
	}
	if r.ctx.Err() != nil {
		c.recordNotRun(r)
		return false
	}
	return true
}

// recordNotRun tells a later attempt that nothing came of a start which the log has.
func (c *functionCall) recordNotRun(r *Run) {
	if r.log != nil {
		r.recordOutcome(&c.call, nil, nil, nil)
	}
}

// placeholder is the answer of a function or a person in a dry run.
func (r *Run) placeholder(shape json.RawMessage) answer {
	value := json.RawMessage("null")
	if rehearser, ok := r.route.Provider.(Rehearser); ok {
		err := r.contain("the provider", func() (err error) {
			value, err = rehearser.Placeholder(r.ctx, shape)
			return err
		})
		if err != nil {
			return failure(ReasonInvalidOutput, "the dry run has no placeholder: %v", err)
		}
	}
	return valueAnswer(value)
}
