package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A tally is what a run's result will say of its agents. The run's lock guards it.
type tally struct {
	failures []Failure
	usage    Usage
	byModel  []Usage
	notes    []string
	repeats  map[string]int // how often each note was made

	waitsUntil time.Time // the end of the last pause that was announced
}

func (t *tally) spend(u Usage) {
	t.usage = t.usage.Add(u)
	t.byModel = AddByModel(t.byModel, u)
}

// note keeps a message, or counts it again. It reports false if it has no room.
func (t *tally) note(message string, room int) bool {
	if t.repeats[message] == 0 {
		if len(t.notes) > room {
			return false
		}
		if t.repeats == nil {
			t.repeats = map[string]int{}
		}
		t.notes = append(t.notes, message)
	}
	t.repeats[message]++
	return true
}

// fill copies the tally into a result. Children that outlive their run may still add to it.
func (t *tally) fill(res *Result) {
	res.Usage, res.UsageByModel = t.usage, slices.Clone(t.byModel)
	res.Failures = t.failures
	slices.SortFunc(res.Failures, func(a, b Failure) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, note := range t.notes {
		if n := t.repeats[note]; n > 1 {
			note = fmt.Sprintf("%s (%d times)", note, n)
		}
		res.Notes = append(res.Notes, note)
	}
}

// spend counts the tokens of one model call, and ends the run at its budget. It
// returns once the log has them, so that they still count after a crash.
func (r *Run) spend(c *agentCall, u Usage) {
	u = u.bounded()
	r.mu.Lock()
	c.usage = c.usage.Add(u)
	if u.OutputTokens > 0 {
		c.setbacks = setbacks{}
	}
	r.tally.spend(u)
	r.checkBudget()
	r.mu.Unlock()
	if r.log != nil {
		_ = r.recordNow(Entry{Event: Event{Type: EntryUsage, Seq: c.seq, Usage: u}}) // agents go on without a log
	}
}

// checkBudget needs the lock, once the run has begun.
func (r *Run) checkBudget() {
	if spent := r.tally.usage.Total(); r.budget > 0 && spent >= r.budget {
		r.stop(Errorf(ErrTokenBudget, "the agents have used %d tokens, and the budget is %d", spent, r.budget))
	}
}

func (r *Run) spent() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tally.usage.Total()
}

// note keeps a provider's note, for later attempts too.
func (r *Run) note(message string) {
	if message = clip(message); r.noteUnrecorded(message) && r.log != nil {
		r.record(record{Entry: Entry{Event: Event{Type: EntryNote, Message: message}}})
	}
}

// noteUnrecorded is for a note that a later attempt would make again. It reports whether the result will have it.
func (r *Run) noteUnrecorded(message string) bool {
	r.mu.Lock()
	kept := !r.settled && r.tally.note(message, r.limits.MaxAgents)
	r.mu.Unlock()
	if !kept {
		r.engine.logger.Warn(message, "run", r.id)
	}
	return kept
}
