package dryrun

import (
	"cmp"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun/internal/placeholder"
)

type child struct {
	request  engine.AgentRequest
	phase    int // in the plan, once it is counted
	counted  bool
	hints    placeholder.Hints
	released chan struct{}
}

// A rehearsal is one run. The provider's lock guards it.
type rehearsal struct {
	held     []*child // by Seq
	expected int      // how many will be held when all have started, if that is known

	// A call's round is one more than that of the answer that led to it.
	rounds []int // by Seq-1
	round  int   // of the latest answer
	loops  loops

	plan    Plan
	phases  map[string]int
	running []int // by phase

	informed bool // by the engine, of when the script waits
	starved  bool // of slots, at least once
	watchdog *time.Timer
	deadline time.Time
}

func newRehearsal() *rehearsal {
	return &rehearsal{plan: Plan{Phases: []PhasePlan{}}, phases: make(map[string]int), loops: make(loops)}
}

// reach gives a round to each new call up to seq.
func (r *rehearsal) reach(seq int) {
	for len(r.rounds) < max(seq, 1) {
		r.rounds = append(r.rounds, r.round+1)
	}
}

func (r *rehearsal) hold(c *child) {
	r.reach(c.request.Seq)
	at, _ := slices.BinarySearchFunc(r.held, c, func(a, b *child) int { return cmp.Compare(a.request.Seq, b.request.Seq) })
	r.held = slices.Insert(r.held, at, c)
}

func (r *rehearsal) drop(c *child) {
	if i := slices.Index(r.held, c); i >= 0 {
		r.held = slices.Delete(r.held, i, i+1)
		if c.counted {
			r.running[c.phase]--
		}
	}
}

// release answers the n oldest children.
func (r *rehearsal) release(n int) {
	r.count()
	r.expected = 0
	for range n {
		c := r.held[0]
		r.drop(c)
		r.round = r.rounds[max(c.request.Seq, 1)-1]
		c.hints = r.loops.hints(c.request, r.round)
		close(c.released)
	}
}

// count adds the new children to the plan. It waits until now so that they come
// in the order of their calls, not that of their goroutines.
func (r *rehearsal) count() {
	r.plan.Peak = max(r.plan.Peak, len(r.held))
	for _, c := range r.held {
		if c.counted {
			continue
		}
		title := c.request.Phase
		if _, ok := r.phases[title]; !ok {
			r.phases[title] = len(r.plan.Phases)
			r.plan.Phases, r.running = append(r.plan.Phases, PhasePlan{Title: title}), append(r.running, 0)
		}
		c.phase, c.counted = r.phases[title], true
		r.running[c.phase]++
		phase := &r.plan.Phases[c.phase]
		phase.Peak = max(phase.Peak, r.running[c.phase])
		phase.Agents++
		r.plan.Agents++
	}
}

// watch restarts the watchdog.
func (r *rehearsal) watch() {
	patience := blindPatience
	if len(r.held) == 0 || r.informed && !r.starved && r.expected == 0 { // the script is computing
		patience = forgetAfter
	} else if r.informed && !r.starved {
		patience = slotPatience
	}
	r.deadline = time.Now().Add(patience)
	r.watchdog.Reset(patience)
}
