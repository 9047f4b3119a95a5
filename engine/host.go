package engine

import "errors"

// scriptHost is the run as its script sees it. Only the owner calls it.
type scriptHost struct{ *Run }

var errNoSuchUnit = errors.New("the guest named a workflow that it is not running")

func (h scriptHost) Tick() error { return h.meter.tick() }

func (h scriptHost) Grow(bytes int64) error { return h.account.Grow(h.ctx, bytes) }

func (h scriptHost) Shrink(bytes int64) { h.account.Shrink(bytes) }

func (h scriptHost) Spent() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tally.usage.Total()
}

func (h scriptHost) Agent(unit int, prompt string, options []byte) (int, error) {
	if unit < 0 || unit >= len(h.units) {
		return 0, errNoSuchUnit
	}
	c, err := h.newCall(prompt, options, h.units[unit].phase)
	if err == nil {
		err = h.admitCall(c)
	}
	if err != nil {
		return 0, h.forScript(err)
	}
	return c.seq, nil
}

func (h scriptHost) Workflow(name string, args []byte) (int, error) {
	id, err := h.admitNesting(name, args)
	return id, h.forScript(err)
}

func (h scriptHost) Phase(unit int, title string) error {
	if unit < 0 || unit >= len(h.units) {
		return errNoSuchUnit
	}
	h.units[unit].phase = &title
	return h.narrate(Event{Type: EventPhase, Title: title})
}

func (h scriptHost) Log(message string) error {
	return h.narrate(Event{Type: EventLog, Message: message})
}

func (r *Run) narrate(e Event) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if r.narrated += max(1, len(e.Title)+len(e.Message)); r.narrated > r.limits.OutputBytes {
		return Errorf(ErrOutputLimit, "log() and phase() were given over %d bytes in all; narrate less", r.limits.OutputBytes)
	}
	return r.events.emitCharged(e)
}
