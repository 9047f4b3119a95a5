package enginetest

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/corral-run/corral/engine"
)

// A Recorder keeps the events of one run.
type Recorder struct {
	mu     sync.Mutex
	events []engine.Event
}

// Record is a listener.
func (r *Recorder) Record(e engine.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

// Events returns what has been recorded.
func (r *Recorder) Events() []engine.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// Check reports how the events of a closed run break the pairing rules.
func (r *Recorder) Check() error {
	events := r.Events()
	if len(events) < 2 || events[0].Type != engine.EventStart || events[len(events)-1].Type != engine.EventEnd {
		return errors.New("the events do not run from a start to an end")
	}
	open := map[int]bool{} // false once ended
	for _, e := range events[1 : len(events)-1] {
		running, seen := open[e.Seq]
		switch {
		case e.Type == engine.EventStart, e.Type == engine.EventEnd,
			e.Type == engine.EventAgentStart && seen, e.Type == engine.EventAgentEnd && !running:
			return fmt.Errorf("an %s event is out of place (seq %d)", e.Type, e.Seq)
		case e.Seq > 0:
			open[e.Seq] = e.Type == engine.EventAgentStart
		}
	}
	for seq, running := range open {
		if running {
			return fmt.Errorf("agent %d has no agent-end", seq)
		}
	}
	return nil
}
