package engine

import (
	"slices"
	"unicode/utf16"

	"github.com/corral-run/corral/internal/fair"
	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/internal/wtf8"
)

// A call is one agent() call, from its admission until its answer is delivered.
type call struct {
	seq      int
	request  AgentRequest
	phase    *string
	schema   *schema.Schema
	key      string // in the journal
	labelled bool
	replayed bool
	slot     *fair.Ticket

	// Under the run's lock until the call is concluded, and then the owner's.
	charged   int
	published bool // agent-start was emitted
	concluded bool
	usage     Usage
	setbacks  setbacks
	answer    answer
}

// An answer is a checked result, or else a contract error.
type answer struct {
	AgentResult
	fault *Error
}

func (a *answer) failed() bool { return a.Failure != "" }

func (a *answer) succeeded() bool { return a.fault == nil && !a.failed() }

// callCost is what a call takes besides its text.
const callCost = 1 << 10

// newCall checks a call's options.
func (r *Run) newCall(prompt string, options []byte, phase *string) (*call, error) {
	c := &call{phase: phase, request: AgentRequest{RunID: r.id, Parent: r.parent, Prompt: prompt, Options: options}}
	if err := r.readOptions(c); err != nil {
		return nil, err
	}
	if !c.labelled {
		c.request.Label = defaultLabel(prompt)
	}
	if c.phase != nil {
		c.request.Phase = *c.phase
	}
	return c, r.route.declared.Check(c.request)
}

// compile checks a schema. Most runs use a few schemas many times.
func (r *Run) compile(raw []byte) (*schema.Schema, error) {
	if compiled := r.schemas[string(raw)]; compiled != nil {
		return compiled, nil
	}
	if !r.rules.anySchema {
		if err := schema.CheckSubset(raw); err != nil {
			return nil, Errorf(ErrUnsupportedSchema, "agent() cannot use this schema: %v", err)
		}
	}
	compiled, err := schema.Compile(raw)
	if err != nil {
		return nil, Errorf(ErrUnsupportedSchema, "agent() cannot use this schema: %v", err)
	}
	if r.schemas == nil {
		r.schemas = map[string]*schema.Schema{}
	}
	r.schemas[string(raw)] = compiled
	return compiled, r.charge(len(raw) + compiled.Size())
}

// defaultLabel is the prompt's first line, cut as String.slice would cut it.
func defaultLabel(prompt string) string {
	const most = 48 // UTF-16 units
	var label, cut []byte
	for units := 0; prompt != "" && prompt[0] != '\n'; {
		char, size := wtf8.DecodeRune(prompt)
		if units == most-1 {
			cut = slices.Clone(label)
		}
		if high, _ := utf16.EncodeRune(char); char > 0xffff {
			if units++; units == most-1 {
				cut = wtf8.AppendRune(slices.Clone(label), high)
			}
		}
		if units++; units > most {
			return string(cut) + "…"
		}
		label, prompt = append(label, prompt[:size]...), prompt[size:]
	}
	return string(label)
}

// admitCall counts a call against the cap, and queues it for replay or for a slot.
func (r *Run) admitCall(c *call) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if r.admitted == r.limits.MaxAgents {
		return Errorf(ErrAgentCap, "this run has used all of its %d agents; give each agent more to do, or end the loop sooner", r.limits.MaxAgents)
	}
	// The options are held twice: as written, and as fields.
	c.charged = callCost + len(c.request.Prompt) + 2*len(c.request.Options)
	if err := r.charge(c.charged); err != nil {
		return err
	}
	r.admitted++
	r.unanswered++
	c.seq, c.request.Seq = r.admitted, r.admitted
	if r.replay.journal != nil {
		r.replay.unmatched = append(r.replay.unmatched, c)
	} else {
		r.held = append(r.held, c)
	}
	return nil
}

func (c *call) event(kind EventType) Event {
	return Event{Type: kind, Seq: c.seq, Label: c.request.Label, Unlabelled: !c.labelled, Phase: c.phase, Replayed: c.replayed}
}

func (c *call) ended(outcome Outcome) Event {
	e := c.event(EventAgentEnd)
	e.Outcome, e.Usage = outcome, c.usage
	return e
}
