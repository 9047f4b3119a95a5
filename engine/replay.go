package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
)

// terms say when a recorded outcome may answer a call.
type terms struct {
	question string // a hash of what the call asks, and of what would answer it
	reuse    reuse
	writes   bool   // running it may change what later calls would find
	refusal  *Error // why it cannot run, if that is known already
}

// reuse is when a retry may take an earlier run's answer.
type reuse int

const (
	byCause            reuse = iota // if the same outcome led to the call
	whileNothingWrites              // also for the same question, until something that writes has run
	always                          // for the same question, whatever led to it
	byExactCause                    // not even if a failure that comes later than before has changed only the order
	never
)

// A replayer matches a run's calls to its history. Only the owner uses it.
//
// A call's key is its question, its cause (the outcome whose delivery led to it),
// and how many equal calls were made since that delivery. Start order plays no
// part, so agents may finish in any order; and a changed step changes the key of
// everything that follows from it.
type replayer struct {
	past
	seed uint64

	cause     string
	equal     map[string]int
	unmatched []*call // made since the script was last idle
	ready     []*call // have a recorded outcome and are not yet concluded, the earliest first
	underway  bool    // one of those is on its way to the script
	agents    int     // how many were answered from the history

	wrote bool // something that writes has run live
	// A call that fails again does so later than before, so what waited for it and
	// for others now has another cause. While nothing else has changed, an answer
	// still matches if its own cause has come about.
	late, changed bool
	happened      map[string]bool
}

// occasion names the delivery of a call's outcome. A failure is the same
// occasion in every attempt, and never that of a success.
func (c *call) occasion() string {
	if c.key == "" || c.answer.succeeded() {
		return c.key
	}
	return digest(c.key, "failed")
}

// delivering makes c the cause of the calls that the script makes next.
func (p *replayer) delivering(c *call) {
	if c.recorded != nil && c.kind != KindWorkflow {
		p.underway = false
	}
	if c.key == "" || c.withdrawn {
		return
	}
	// A workflow only carries on its caller's turn.
	if c.kind != KindWorkflow {
		p.cause, p.equal = c.occasion(), nil
	}
	if len(p.answers) == 0 {
		return
	}
	if p.happened == nil {
		p.happened = map[string]bool{"": true}
	}
	switch p.happened[c.occasion()] = true; {
	case !c.answer.succeeded() && p.failed[c.key]:
		p.late = true
	case c.recorded != nil && c.recorded.from != "":
		p.happened[c.recorded.from] = true
	case c.kind != KindTimer && c.kind != KindWorkflow:
		p.changed = true
	}
}

func (p *replayer) assignKey(c *call) {
	if p.equal == nil {
		p.equal = map[string]int{}
	}
	p.equal[c.question]++
	c.key, c.cause = digest(c.question, p.cause, strconv.Itoa(p.equal[c.question])), p.cause
}

// matchByKey gives a call the outcome that it had before, if there is one to reuse.
func (p *replayer) matchByKey(c *call) {
	if o := p.own[c.key]; o != nil {
		if c.recorded = o; p.answers[c.key] != nil {
			p.answers[c.key].used = true
		}
		delete(p.own, c.key)
	} else if o := p.answers[c.key]; o != nil && !o.used && c.reuse != never {
		c.recorded, o.used = o, true
	}
}

// matchByQuestion gives a call an answer that another cause led to, if its terms allow that.
func (p *replayer) matchByQuestion(c *call) {
	anyCause := c.reuse == always || c.reuse == whileNothingWrites && !p.wrote
	if c.reuse == never || c.reuse == byExactCause || !anyCause && (!p.late || p.changed) {
		return
	}
	candidates := p.byQuestion[c.question]
	for len(candidates) > 0 && candidates[0].used {
		candidates = candidates[1:]
		p.byQuestion[c.question] = candidates
	}
	if i := slices.IndexFunc(candidates, func(o *outcome) bool { return !o.used && (anyCause || p.happened[o.cause]) }); i >= 0 {
		c.recorded, candidates[i].used = candidates[i], true
	}
}

func (p *replayer) makeReady(c *call) {
	at, _ := slices.BinarySearchFunc(p.ready, c, func(a, b *call) int { return cmp.Compare(a.recorded.position, b.recorded.position) })
	p.ready = slices.Insert(p.ready, at, c)
}

func digest(fields ...string) string {
	var text []byte
	for _, field := range fields {
		text = append(binary.AppendUvarint(text, uint64(len(field))), field...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// matchCalls logs the script's new calls, and sorts them into recorded and live
// ones. It does so between turns, as the provider may have to wait.
func (r *Run) matchCalls() error {
	p := &r.replay
	calls := p.unmatched
	p.unmatched = nil
	found := make([]terms, len(calls))
	find := func() error {
		for i := 0; i < len(calls) && r.ctx.Err() == nil; i++ {
			found[i] = calls[i].work.terms(r)
		}
		return r.ctx.Err()
	}
	var err error
	if r.route.hasTerms() && slices.ContainsFunc(calls, func(c *call) bool { return c.kind == KindAgent }) {
		err = r.await("the provider", find)
	} else {
		err = find()
	}
	if err != nil {
		return err
	}
	for i, c := range calls { // all of them first, so that none takes another's own answer
		c.terms = found[i]
		p.assignKey(c)
		p.matchByKey(c)
	}
	for _, c := range calls {
		// One that was under way at a crash must leave the answers to those that got them.
		if _, underWay := p.asked[c.key]; c.recorded == nil && !c.withdrawn && (!underWay || c.reuse != whileNothingWrites) {
			p.matchByQuestion(c)
		}
		if c.writes && (c.recorded == nil || c.recorded.own) {
			p.wrote = true
		}
		if _, logged := p.asked[c.key]; !logged && !c.withdrawn {
			e := c.entry(c.event(EntryCall))
			e.Question, e.Cause, e.Replayed = c.question, c.cause, false
			c.work.describe(&e)
			r.record(record{Entry: e})
		}
		switch {
		case c.withdrawn:
		case c.recorded != nil && c.kind != KindWorkflow:
			p.makeReady(c)
		case c.refusal != nil:
			r.held = append(r.held, func() { r.conclude(c, answer{fault: c.refusal}) })
		default:
			c.work.start(r)
		}
	}
	return nil
}

// replayNext concludes the earliest recorded call that the script has asked for.
func (r *Run) replayNext() error {
	p := &r.replay
	c := shift(&p.ready)
	switch {
	case c.withdrawn:
		return nil
	case c.kind == KindTimer && !c.recorded.own && r.hasLiveWork():
		// Fired at once, a timeout would give a call that is tried again no time at all.
		c.recorded = nil
		c.work.start(r)
		return nil
	case c.kind == KindAgent:
		p.agents++
	}
	p.underway = true
	return r.concludeAsRecorded(c)
}

// hasLiveWork reports whether the script waits for anything but timers and recorded calls.
func (r *Run) hasLiveWork() bool {
	live := r.unanswered.all - r.unanswered.timers
	for _, c := range r.replay.ready {
		if c.kind != KindTimer {
			live--
		}
	}
	return live > 0
}

// concludeAsRecorded reads a call's answer only now, so that few are held at a time.
func (r *Run) concludeAsRecorded(c *call) error {
	a := c.recorded.failure
	if a.succeeded() {
		if a.Value = r.readData(c.recorded.ref); a.Value == nil {
			return r.ctx.Err()
		}
	}
	if c.kind == KindAgent && a.fault == nil {
		r.publish(c)
	}
	r.conclude(c, a)
	return nil
}

// readData returns an answer of the history's. If it cannot, it ends the run,
// rather than pay again for what may be recorded.
func (r *Run) readData(ref int64) (value []byte) {
	err := r.contain("the log", func() (err error) {
		value, err = r.log.Data(ref)
		return err
	})
	if err == nil && !json.Valid(value) {
		err = errors.New("an answer is not JSON")
	}
	if err != nil {
		r.stop(Errorf(ErrAgentResult, "the run's log cannot be read: %w", err))
		return nil
	}
	return value
}

// keyFor returns the key that a provider or a function is given for a call.
func (r *Run) keyFor(c *call) string {
	if r.log == nil {
		return r.id + "-" + strconv.Itoa(c.seq)
	}
	return digest(strconv.FormatUint(r.replay.seed, 16), c.key)
}
