package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// A Function is something of the host's that a script calls as tools.NAME(input).
type Function struct {
	Name string
	// Run gets the input as JSON, and returns JSON. Its error is an ordinary error
	// in the script. It must return soon after ctx ends.
	Run func(ctx context.Context, call Call, input json.RawMessage) (json.RawMessage, error)
	// ReadOnly says that it changes nothing, and Idempotent that running it twice
	// with one [Call.Key] does no harm. Any other function is never run again for
	// a call that was under way at a crash.
	ReadOnly, Idempotent bool
	// Timeout bounds one call. The default is 10 minutes.
	Timeout time.Duration
}

// A Call tells a [Function] whom it runs for.
type Call struct {
	RunID  string
	Seq    int
	Parent Parent
	// Key is the same when the call is made again, after a crash or in a retry.
	Key string
}

// A functionCall is one call of a [Function].
type functionCall struct {
	call
	function *Function
	input    []byte
}

// functions are those that a run offers, and its calls of them.
type functions struct {
	run     *Run
	offered []Function
	held    []*functionCall // the owner's, as a scheduler's are
	turns   chan struct{}   // a semaphore
}

// Function implements [bridge.Host].
func (g *guest) Function(index int, input []byte) (int, error) {
	offered := g.run.functions.offered
	if index < 0 || index >= len(offered) {
		return 0, errors.New("the guest called a function that it was not given")
	}
	c := &functionCall{function: &offered[index], input: input}
	if input == nil {
		c.input = []byte("{}")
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

func (c *functionCall) start(r *Run) {
	if key, begun := r.replay.inTheAir(c.key, c.question); begun && !c.function.ReadOnly && !c.function.Idempotent {
		c.settles = key
		r.conclude(&c.call, failure(reasonUnknown, "it may or may not have happened: the run was stopped while it was under way"))
		return
	}
	r.functions.held = append(r.functions.held, c)
}

// reasonUnknown is the failure of a function whose end nobody saw.
const reasonUnknown Reason = "unknown-outcome"

func (c *functionCall) deliver(g *guest, a *answer) error {
	if a.Failure != "" {
		return g.script.Throw(c.seq, fmt.Sprintf("tools.%s: %s", c.function.Name, a.Message))
	}
	return g.script.ResolveJSON(c.seq, a.Value)
}

// release lets the calls that the script has made so far start.
func (f *functions) release() {
	if len(f.held) == 0 {
		return
	}
	if f.turns == nil {
		f.turns = make(chan struct{}, f.run.limits.MaxConcurrent)
	}
	batch := f.held
	f.held = nil
	f.run.spawn(func() {
		for _, c := range batch {
			select {
			case f.turns <- struct{}{}:
				f.run.spawn(func() { f.supervise(c) })
			case <-f.run.ctx.Done():
				return
			}
		}
	})
}

// supervise makes one call within its time limit.
func (f *functions) supervise(c *functionCall) {
	r := f.run
	defer func() { <-f.turns }()
	// The log must have the start of an effect, or a crash could have it happen twice.
	if r.log != nil {
		if err := r.recordNow(c.entry(c.event(EntryCallStart))); err != nil && !c.function.ReadOnly {
			r.stop(Errorf(ErrAgentStart, "tools.%s was not called, since the run's log cannot be written: %w", c.function.Name, err))
		}
	}
	if r.ctx.Err() != nil {
		return
	}
	timeout := cmp.Or(c.function.Timeout, 10*time.Minute)
	ctx, cancel := context.WithTimeout(r.ctx, timeout)
	defer cancel()
	late := failure(ReasonTimeout, "it was still running after %v", timeout)
	defer context.AfterFunc(ctx, func() {
		if r.ctx.Err() == nil {
			r.conclude(&c.call, late)
		}
	})()
	// This is reached first only if the function called runtime.Goexit.
	defer r.conclude(&c.call, failure(ReasonError, "it stopped without a result"))

	var value json.RawMessage
	err := r.contain("the function", func() (err error) {
		value, err = c.function.Run(ctx, Call{r.id, c.seq, r.parent, r.keyFor(&c.call)}, c.input)
		return err
	})
	switch {
	case err != nil && ctx.Err() != nil:
		r.conclude(&c.call, late)
	case err != nil:
		r.conclude(&c.call, failure(ReasonError, "%v", err))
	case len(value) > r.limits.AnswerBytes:
		r.conclude(&c.call, failure(ReasonTooLarge, "its result is %d bytes, and the limit is %d", len(value), r.limits.AnswerBytes))
	case !json.Valid(value):
		r.conclude(&c.call, failure(ReasonInvalidOutput, "its result is not JSON"))
	default:
		r.conclude(&c.call, answer{AgentResult: AgentResult{Value: value}})
	}
}

func namesOf(offered []Function) (names []string) {
	for i := range offered {
		names = append(names, offered[i].Name)
	}
	return names
}
