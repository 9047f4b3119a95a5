package engine

import (
	"errors"
	"slices"
	"strconv"
	"time"
)

// A timerCall is one setTimeout().
type timerCall struct {
	call
	delay time.Duration
	due   time.Time
}

// timers are those of a run that have yet to be delivered. Only the owner uses them.
type timers struct {
	bySeq   map[int]*timerCall
	running []*timerCall // the soonest last
}

// SetTimer implements [bridge.Host].
func (g *guest) SetTimer(delay time.Duration) (int, error) {
	r := g.run
	if !r.rules.Composable {
		return 0, errors.New("the guest called setTimeout(), which its dialect lacks")
	}
	c := &timerCall{delay: delay, due: time.Now().Add(delay + g.senses.skipped)}
	c.kind, c.work, c.label, c.labelled, c.phase = KindTimer, c, delay.String(), true, g.units[0].phase
	seq, err := g.admit(&c.call, 0)
	if err == nil {
		if r.timers.bySeq == nil {
			r.timers.bySeq = map[int]*timerCall{}
		}
		r.timers.bySeq[seq] = c
	}
	return seq, err
}

// ClearTimer implements [bridge.Host].
func (g *guest) ClearTimer(seq int) {
	r := g.run
	c := r.timers.bySeq[seq]
	if c == nil {
		return
	}
	delete(r.timers.bySeq, seq)
	c.withdrawn = true
	r.unanswered.add(&c.call, -1)
	if c.concluded { // only the owner concludes a timer, and it will drop this one's answer
		return
	}
	if r.refund(c.charged); r.watcher != nil {
		r.observeEnd(&c.call, nil)
	}
	if i := slices.Index(r.timers.running, c); i >= 0 {
		r.timers.running = slices.Delete(r.timers.running, i, i+1)
	}
	if c.key != "" && (c.recorded == nil || !c.recorded.own) {
		r.recordOutcome(&c.call, nil, nil, nil)
	}
}

func (c *timerCall) terms(*Run) terms {
	return terms{question: digest("timer", strconv.FormatInt(int64(c.delay), 10))}
}

func (c *timerCall) describe(e *Entry) { e.Until = c.due }

func (c *timerCall) start(r *Run) {
	if due, ok := r.replay.asked[c.key]; ok { // it was set before a crash
		c.due = due
	}
	at, _ := slices.BinarySearchFunc(r.timers.running, c, func(a, b *timerCall) int {
		if order := b.due.Compare(a.due); order != 0 {
			return order
		}
		return b.seq - a.seq
	})
	r.timers.running = slices.Insert(r.timers.running, at, c)
}

func (c *timerCall) deliver(g *guest, _ *answer) error {
	delete(g.run.timers.bySeq, c.seq)
	return g.script.ResolveJSON(c.seq, []byte("null"))
}

// fireTimers concludes the timers that are due, and returns when the next one is, or zero.
func (r *Run) fireTimers() (next time.Time) {
	t, skipped := &r.timers, &r.guest.senses.skipped
	for n := len(t.running); n > 0; n = len(t.running) {
		c := t.running[n-1]
		if wait := time.Until(c.due) - *skipped; wait > 0 {
			if !r.route.declared.Instant || r.unanswered.all > n {
				return c.due.Add(-*skipped)
			}
			*skipped += wait
		}
		t.running = slices.Delete(t.running, n-1, n)
		r.conclude(&c.call, valueAnswer([]byte("null")))
	}
	return time.Time{}
}
