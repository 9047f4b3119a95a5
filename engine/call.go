package engine

import (
	"errors"

	"github.com/corral-run/corral/internal/wtf8"
)

// A Kind is a kind of call.
type Kind string

// What a script can call, and then wait for.
const (
	KindAgent    Kind = "agent"
	KindFunction Kind = "function"
	KindQuestion Kind = "question"
	KindTimer    Kind = "timer"
	KindWorkflow Kind = "workflow"
)

// A call is something that the script waits for. Calls of every kind take one
// path, which docs/architecture.md draws: admit, match against the log, run,
// conclude, record, deliver.
type call struct {
	seq      int
	kind     Kind
	work     work
	label    string
	labelled bool
	phase    *string

	// Set by the owner before the call runs, if the run has a log.
	terms
	key, cause string
	recorded   *outcome // what answers it, unless it runs live

	settles string // the key of an earlier start of this call that never ended

	withdrawn bool // the owner's: the script no longer waits for it

	// Under the run's lock until the call is concluded, and then the owner's.
	charged   int
	published bool // agent-start was emitted
	concluded bool
	usage     Usage
	answer    answer
}

// work is what is particular to a kind of call.
type work interface {
	// terms is called on another goroutine if it has to ask the provider, which may wait.
	terms(*Run) terms
	// describe fills in what the call asks, for the log.
	describe(*Entry)
	// start sets the call going, without blocking. It ends in [Run.conclude].
	start(*Run)
	// deliver gives the script an answer that is no contract error.
	deliver(*guest, *answer) error
}

// An answer is a checked result, or else a contract error.
type answer struct {
	AgentResult
	fault *Error
}

func valueAnswer(value []byte) answer { return answer{AgentResult: AgentResult{Value: value}} }

func (a *answer) succeeded() bool { return a.fault == nil && a.Failure == "" }

// callCost is what a call takes besides its text.
const callCost = 1 << 10

// admit counts a call against its cap, and queues it to be matched or started.
func (r *Run) admit(c *call, textBytes int) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	switch agents := r.admitted.agents; {
	case c.kind == KindAgent && agents == r.limits.MaxAgents:
		return Errorf(ErrAgentCap, "this run has used all of its %d agents; give each agent more to do, or end the loop sooner", agents)
	case c.kind != KindAgent && r.admitted.all-agents == r.limits.MaxCalls:
		return Errorf(ErrAgentCap, "this run has used all of its %d calls besides agents (timers, functions, questions and workflows); end the loop sooner", r.limits.MaxCalls)
	}
	c.charged = callCost + textBytes
	if err := r.charge(c.charged); err != nil {
		return err
	}
	r.admitted.add(c, 1)
	r.unanswered.add(c, 1)
	if c.seq = r.admitted.all; r.watcher != nil {
		r.observeAdmission(c)
	}
	if r.log != nil {
		r.replay.unmatched = append(r.replay.unmatched, c)
	} else {
		c.work.start(r)
	}
	return nil
}

// A census counts calls.
type census struct{ all, agents, timers int }

func (n *census) add(c *call, more int) {
	n.all += more
	switch c.kind {
	case KindAgent:
		n.agents += more
	case KindTimer:
		n.timers += more
	}
}

// conclude gives a call its answer, unless it has one. The script gets it once
// the log has it, and so in the log's order.
func (r *Run) conclude(c *call, a answer) {
	r.mu.Lock()
	first := !c.concluded
	c.concluded = true
	r.mu.Unlock()
	if !first {
		return
	}
	size := len(a.Text) + len(a.Value)
	fits := r.ctx.Err() == nil && r.charge(size) == nil
	var data []byte
	if r.log != nil && a.succeeded() {
		if data = a.Value; data == nil {
			data = wtf8.AppendQuote(nil, a.Text)
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if !fits || r.ctx.Err() != nil { // settle supplies the agent-end
		if data != nil && c.recorded == nil { // what was paid for is worth keeping even now
			r.recordOutcome(c, &a, data, nil)
		}
		return
	}
	c.answer = a
	c.charged += size
	if r.announce(c); r.watcher != nil {
		r.observeEnd(c, &c.answer)
	}
	if a.fault != nil && errors.Is(a.fault.Cause, ErrProviderUnusable) {
		r.stop(a.fault)
	}
	if r.log == nil || c.recorded != nil && c.recorded.own {
		r.offer(c)
	} else {
		r.logAndOffer(c, data)
	}
}

// logAndOffer offers a call once its outcome is stored. A copy of an earlier run's
// can be made again after a crash, so a few small ones go ahead of the log, as long
// as they pass nothing that is waiting for it. The caller holds the lock.
func (r *Run) logAndOffer(c *call, data []byte) {
	const few, small = 256, 16 << 10
	ahead := c.recorded != nil && r.unstored.waiting == 0 && r.unstored.ahead < few && len(data) < small
	count := &r.unstored.waiting
	if ahead {
		count = &r.unstored.ahead
		r.offer(c)
	}
	*count++
	r.recordOutcome(c, &c.answer, data, func(error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if *count--; !ahead {
			r.offer(c)
		}
	})
}

// recordOutcome is a function of its own because an entry is large. In its callers,
// it would double the stack of every agent, with a log or without.
//
//go:noinline
func (r *Run) recordOutcome(c *call, a *answer, data []byte, stored func(error)) {
	r.record(record{Entry: c.outcomeEntry(c.ended(a), data), stored: stored})
}

// announce reports how a call ended. The caller holds the lock.
func (r *Run) announce(c *call) {
	end := c.ended(&c.answer)
	if c.kind == KindAgent && end.Outcome == OutcomeFailed {
		r.tally.failures = append(r.tally.failures, Failure{c.seq, clip(end.Label), end.Reason, end.Message})
	}
	if c.published {
		delete(r.started, c.seq)
		// The events keep the call's label, so its charge moves to the last of them.
		kept := min(callCost+len(c.label), c.charged)
		c.charged -= kept
		r.emit(end, kept)
	}
}

// offer queues a concluded call for the script. The caller holds the lock.
func (r *Run) offer(c *call) {
	if r.settled {
		return
	}
	r.answered = append(r.answered, c)
	r.wake.ring()
}

func (c *call) event(kind EventType) Event {
	return Event{Type: kind, Seq: c.seq, Label: c.label, Unlabelled: !c.labelled, Phase: c.phase, Replayed: c.recorded != nil}
}

// ended is the agent-end of a call with the given answer, or of a cancelled one for nil.
func (c *call) ended(a *answer) Event {
	e := c.event(EventAgentEnd)
	switch e.Usage = c.usage; {
	case a == nil:
		e.Outcome = OutcomeCancelled
	case a.fault != nil:
		e.Outcome, e.Reason, e.Message = OutcomeFailed, ReasonError, a.fault.Message
	case a.Failure != "":
		e.Outcome, e.Reason, e.Message = OutcomeFailed, a.Failure, a.Message
	default:
		e.Outcome = OutcomeCompleted
	}
	return e
}

// entry is an event of the call as the log has it, where only the first has its name.
func (c *call) entry(e Event) Entry {
	if e.Type != EntryCall {
		e.Label, e.Phase = "", nil
	}
	return Entry{Event: e, Kind: c.kind, Key: c.key}
}

func (c *call) outcomeEntry(end Event, data []byte) Entry {
	e := c.entry(end)
	if e.Data = data; !c.published {
		e.Type = EntryCallEnd
	}
	if c.answer.fault != nil {
		e.Code = c.answer.fault.Code
	}
	if e.From = c.settles; c.recorded != nil {
		e.From = c.recorded.from
	}
	return e
}
