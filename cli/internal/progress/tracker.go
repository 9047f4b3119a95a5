package progress

import (
	"fmt"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

const (
	// liveDelay spares short runs the cost, and the flicker, of the live view.
	liveDelay = 150 * time.Millisecond

	// NameLimit is how much of a name, title or label is worth showing.
	NameLimit = 100
	// CauseLimit is how much of a child's cause of failure is worth showing.
	CauseLimit = 500
)

// A Tracker shows the log of one run on a console.
type Tracker struct {
	console *Console
	board   *board
	timer   *time.Timer
	stopped bool // guarded by console.mu

	began    time.Time
	caughtUp bool // an entry has come from after it began
}

// Track starts to show a run. The caller must stop the tracker.
func (c *Console) Track() *Tracker {
	t := &Tracker{console: c, board: &board{}, began: time.Now()}
	if c.terminal != nil {
		t.timer = time.AfterFunc(liveDelay, func() {
			c.update(func() {
				if !t.stopped {
					c.board = t.board
				}
			})
		})
	}
	return t
}

// Stop removes the live view.
func (t *Tracker) Stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
	t.console.update(func() { t.stopped, t.console.board = true, nil })
}

// Entry shows the next entry of the run's log. Those from before the tracker
// began count in the live view, but get only one line between them. It never
// blocks on the reader, and must not be called concurrently.
func (t *Tracker) Entry(e engine.Entry) {
	if !t.caughtUp && !e.Time.Before(t.began) {
		t.caughtUp = true
		if past := t.board.Agents; past != (runs.Tally{}) {
			t.console.Printf("agents so far: %s", ansi.Strip(renderTally(past)))
		}
	}
	for _, event := range t.board.apply(e) {
		if t.caughtUp {
			t.print(event)
		}
	}
}

// print gives an event its line. The live view makes some of them needless.
func (t *Tracker) print(e engine.Event) {
	plain := t.console.terminal == nil
	switch {
	case e.Type == engine.EventPhase:
		t.console.Printf("phase: %s", Line(e.Title, NameLimit))
	case e.Type == engine.EventLog:
		t.console.Printf("  log: %s", Block(e.Message))
	case e.Type == engine.EventWait:
		t.console.Printf("  waiting %s for a usage limit to lift, until %s: %s",
			Duration(e.Until.Sub(e.Time)), e.Until.Local().Format(time.TimeOnly), Line(e.Message, CauseLimit))
	case e.Type == engine.EventAgentStart && plain && !e.Replayed:
		t.console.Printf("  #%d started: %s", e.Seq, Line(e.Label, NameLimit))
	case e.Type == engine.EventAgentEnd && (plain || e.Outcome == engine.OutcomeFailed):
		t.console.Printf("  #%d %s", e.Seq, describeEnd(e, t.board.took(e.Seq)))
	}
}

func describeEnd(e engine.Event, took time.Duration) string {
	label := Line(e.Label, NameLimit)
	if e.Replayed {
		return "replayed: " + label
	}
	cost := Duration(took)
	if used := spent(e.Usage); used != "" {
		cost += ", " + used
	}
	text := fmt.Sprintf("%s: %s (%s)", e.Outcome, label, cost)
	if e.Outcome == engine.OutcomeFailed {
		text += ": " + Cause(e.Reason, e.Message)
	}
	return text
}

// Cause says on one line why a child failed.
func Cause(reason engine.Reason, message string) string {
	if message == "" {
		return Line(string(reason), NameLimit)
	}
	return Line(string(reason), NameLimit) + ": " + Line(message, CauseLimit)
}
