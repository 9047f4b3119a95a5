package progress

import (
	"container/list"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
)

// A board is the state of a run as the live view shows it. An event costs the
// same however many came before it.
type board struct {
	mu      sync.Mutex
	started time.Time
	name    string
	total   tally
	tokens  int64
	paused  time.Time // until then, by a usage limit

	phases  []*phase // declared ones first, then in order of appearance
	byTitle map[string]*phase
	current *phase // the last one announced

	running list.List // of agent, oldest first
	bySeq   map[int]*list.Element
}

type tally struct{ running, done, failed, cancelled int }

type phase struct {
	tally
	title   string
	index   int
	reached bool
}

type agent struct {
	seq     int
	label   string
	phase   *phase // nil outside any phase
	started time.Time
}

func newBoard(started time.Time) *board {
	return &board{started: started, byTitle: map[string]*phase{}, bySeq: map[int]*list.Element{}}
}

// apply records e. For an agent-end it returns how long the agent ran.
func (b *board) apply(e engine.Event) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e.Type {
	case engine.EventStart:
		if e.Meta != nil {
			b.name = Line(e.Meta.Name, NameLimit)
			for _, declared := range e.Meta.Phases {
				b.phase(declared.Title)
			}
		}
	case engine.EventPhase:
		b.current = b.phase(e.Title)
		b.current.reached = true
	case engine.EventWait:
		b.paused = e.Until
	case engine.EventAgentStart:
		b.startAgent(e)
	case engine.EventAgentEnd:
		return b.endAgent(e)
	}
	return 0
}

func (b *board) phase(title string) *phase {
	title = Line(title, NameLimit)
	p := b.byTitle[title]
	if p == nil {
		p = &phase{title: title, index: len(b.phases)}
		b.byTitle[title] = p
		b.phases = append(b.phases, p)
	}
	return p
}

func (b *board) startAgent(e engine.Event) {
	a := agent{seq: e.Seq, label: Line(e.Label, NameLimit), started: e.Time}
	if e.Phase != nil {
		a.phase = b.phase(*e.Phase)
		a.phase.reached = true
		a.phase.running++
	}
	b.total.running++
	b.bySeq[e.Seq] = b.running.PushBack(a)
}

func (b *board) endAgent(e engine.Event) time.Duration {
	element := b.bySeq[e.Seq]
	if element == nil {
		return 0
	}
	delete(b.bySeq, e.Seq)
	a := b.running.Remove(element).(agent)
	b.tokens += e.Usage.Total()
	b.total.end(e.Outcome)
	if a.phase != nil {
		a.phase.end(e.Outcome)
	}
	return e.Time.Sub(a.started)
}

func (t *tally) end(outcome engine.Outcome) {
	t.running--
	switch outcome {
	case engine.OutcomeCompleted:
		t.done++
	case engine.OutcomeFailed:
		t.failed++
	default:
		t.cancelled++
	}
}
