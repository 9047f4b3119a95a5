package engine

import "errors"

// publish announces a child that has started.
func (r *Run) publish(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil && !c.concluded {
		c.published = true
		if r.started == nil {
			r.started = map[int]*call{}
		}
		r.started[c.seq] = c
		r.events.emit(c.event(EventAgentStart))
	}
}

// conclude gives a call its answer, unless it has one, and queues it for the script.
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
	if c.key != "" && a.succeeded() {
		// Answers reach the script in the journal's order.
		r.replay.appending.Lock()
		defer r.replay.appending.Unlock()
		r.record(c, a)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if !fits || r.ctx.Err() != nil {
		return // settle supplies the agent-end
	}
	c.answer = a
	c.charged += size
	r.announce(c)
	if a.fault != nil && errors.Is(a.fault.Cause, ErrProviderUnusable) {
		r.stop(a.fault)
	}
	r.answered = append(r.answered, c)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// announce reports how a call ended. The caller holds the lock.
func (r *Run) announce(c *call) {
	end := c.ended(OutcomeCompleted)
	if a := &c.answer; !a.succeeded() {
		end.Outcome, end.Reason, end.Message = OutcomeFailed, a.Failure, a.Message
		if a.fault != nil {
			end.Reason, end.Message = ReasonError, a.fault.Message
		}
		r.tally.failures = append(r.tally.failures, Failure{c.seq, clip(end.Label), end.Reason, end.Message})
	}
	if c.published {
		delete(r.started, c.seq)
		// The events keep the call's options, so their charge moves to the last of them.
		kept := callCost + len(c.request.Options)
		c.charged -= kept
		r.events.push(end, kept)
	}
}
