package engine

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/corral-run/corral/bridge"
	"github.com/corral-run/corral/internal/schema"
)

// A guest is a run's script, and the run as the script sees it: it implements
// [bridge.Host]. Only the goroutine that owns it, the owner, uses it.
type guest struct {
	run    *Run
	script *bridge.Script
	meter  meter
	senses senses
	idle   idleness

	collecting time.Duration // spent on garbage before suspending

	args     json.RawMessage // until the script starts
	units    []unit
	schemas  map[schemaUse]*schema.Schema
	ignored  []string         // the unknown options that have been noted
	causes   map[string]error // of the providers' faults, by message
	narrated int              // bytes
	lost     lostErrors
}

// A unit is the script, or one workflow that it called.
type unit struct {
	name, source string
	phase        *string
}

var errNoSuchUnit = errors.New("the guest named a workflow that it is not running")

func (g *guest) Tick() error { return g.meter.tick() }

func (g *guest) Grow(bytes int64) error { return g.run.account.Grow(g.run.ctx, bytes) }

func (g *guest) Shrink(bytes int64) { g.run.account.Shrink(bytes) }

func (g *guest) Phase(unit int, title string) error {
	if unit < 0 || unit >= len(g.units) {
		return errNoSuchUnit
	}
	g.units[unit].phase = &title
	return g.narrate(Event{Type: EventPhase, Title: title})
}

func (g *guest) Log(message string) error {
	return g.narrate(Event{Type: EventLog, Message: message})
}

// narrate passes on what the script says. That counts against its memory until
// the listener and the log have had it.
func (g *guest) narrate(e Event) error {
	const eventCost = 1 << 10 // in a queue that grows by doubling
	r, size := g.run, len(e.Title)+len(e.Message)
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if g.narrated += max(1, size); g.narrated > r.limits.OutputBytes {
		return Errorf(ErrOutputLimit, "log() and phase() were given over %d bytes in all; narrate less", r.limits.OutputBytes)
	}
	if r.events.send != nil {
		if err := r.charge(eventCost/2 + size); err != nil {
			return err
		}
		r.emit(e, eventCost/2+size)
	}
	if r.log != nil && !r.replay.narratedBefore() {
		if err := r.charge(eventCost + size); err != nil {
			return err
		}
		g.recordSaid(record{Entry: Entry{Event: e}, charged: eventCost + size})
	}
	return nil
}

// admit returns the number under which the script will get the call's answer.
func (g *guest) admit(c *call, textBytes int) (int, error) {
	err := g.run.admit(c, textBytes)
	return c.seq, g.forScript(err)
}

// begin runs the script until it first waits.
func (g *guest) begin() error {
	args := g.args
	g.args = nil
	defer g.run.refund(len(args))
	return g.turn("", func() error { return g.script.Start(args, g.run.replay.seed) })
}

// deliver gives the script a call's answer, and runs it until it waits again.
func (g *guest) deliver(c *call) error {
	return g.turn(c.occasion(), func() error {
		if p := &g.run.replay; g.run.log != nil && !p.oneRandomStream {
			g.script.Reseed(p.seedAfter(c))
		}
		if fault := c.answer.fault; fault != nil {
			return g.script.Reject(c.seq, g.catchable(fault))
		}
		return c.work.deliver(g, &c.answer)
	})
}

// turn lets the script compute, on an occasion that has the same name in every attempt.
func (g *guest) turn(occasion string, compute func() error) error {
	if g.idle.suspended {
		g.script.Wake() // suspending was the host's choice, so this is not the script's time
	}
	g.idle = idleness{}
	if g.run.log != nil {
		g.senses.begin(g.run.replay.readingsOn(occasion))
		defer g.recordReadings(occasion)
	}
	return g.meter.turn(compute)
}

// catchable hands a fault to the script, and remembers its cause in case it comes back.
func (g *guest) catchable(fault *Error) *bridge.Fault {
	if fault.Cause != nil && len(g.causes) < g.run.limits.MaxAgents {
		if g.causes == nil {
			g.causes = map[string]error{}
		}
		g.causes[fault.Message] = fault.Cause
	}
	return &bridge.Fault{Code: string(fault.Code), Message: fault.Message}
}

// forScript turns the faults that a script may catch into the bridge's kind.
// Any other error stops the script.
func (g *guest) forScript(err error) error {
	if fault, ok := errors.AsType[*Error](err); ok && fault.Code.catchable() {
		return g.catchable(fault)
	}
	return err
}

// close frees the script and what was held for it. Closing reports its last rejections.
func (g *guest) close() {
	if g.script != nil {
		g.script.Close()
	}
	g.script, g.args, g.units, g.schemas = nil, nil, nil, nil
}
