package engine

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/corral-run/corral/internal/jsontext"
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
	// These two never change once the run has started, so its agents may read them.
	recoverable bool // its agents can outlive this attempt
	strays      *strays

	cause     string
	causeLive bool           // it was not recorded
	delivered map[string]int // by question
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
	// Until those calls have ended, it is too soon to pay for a question that has an answer.
	retrying int
	deferred []*call
}

// occasion names the delivery of a call's outcome. A failure is the same
// occasion in every attempt, and never that of a success.
func (c *call) occasion() string {
	if c.key == "" || c.answer.succeeded() {
		return c.key
	}
	return failureOf(c.key)
}

func failureOf(key string) string { return digest(key, "failed") }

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
		p.cause, p.causeLive, p.equal = c.occasion(), c.recorded == nil, nil
	}
	if len(p.answers) == 0 {
		return
	}
	if p.isRetried(c) {
		p.retrying--
	}
	if p.happened == nil {
		p.happened = map[string]bool{"": true}
	}
	switch p.happened[c.occasion()] = true; {
	case !c.answer.succeeded() && p.failed[c.question] != nil:
		for _, key := range p.failed[c.question] {
			p.happened[failureOf(key)] = true
		}
		p.late, p.failed[c.question] = true, []string{} // so that many equal failures take no longer than one
	case c.recorded != nil && c.recorded.from != "":
		p.happened[c.recorded.from] = true
	case c.kind != KindTimer && c.kind != KindWorkflow:
		p.changed = true
	}
}

// isRetried reports whether an agent that failed in an earlier run is running again.
func (p *replayer) isRetried(c *call) bool {
	return c.kind == KindAgent && c.recorded == nil && p.failed[c.question] != nil
}

// seedAfter is the state of Math.random once c is delivered. It owes nothing to
// the order of deliveries, which a retry may change.
func (p *replayer) seedAfter(c *call) uint64 {
	if p.delivered == nil {
		p.delivered = map[string]int{}
	}
	p.delivered[c.question]++
	seed, _ := strconv.ParseUint(digest(strconv.FormatUint(p.seed, 16), c.question, strconv.Itoa(p.delivered[c.question]))[:16], 16, 64) // it is hex
	return seed
}

func (p *replayer) assignKey(c *call) {
	if p.equal == nil {
		p.equal = map[string]int{}
	}
	p.equal[c.question]++
	c.key, c.cause = digest(c.question, p.cause, strconv.Itoa(p.equal[c.question])), p.cause
}

// mayReuse reports whether an earlier run's outcome could serve a new call. A pause
// after something live, such as one between two tries, must take its time.
func (p *replayer) mayReuse(c *call) bool {
	return c.reuse != never && (c.kind != KindTimer || !p.causeLive)
}

// mayYetMatch reports whether a call would get an answer if those that are being retried all fail again.
func (p *replayer) mayYetMatch(c *call) bool {
	return (p.retrying > 0 || p.late) && !p.changed && c.kind == KindAgent && !p.isRetried(c) &&
		slices.ContainsFunc(p.byQuestion[c.question], func(o *outcome) bool { return !o.used })
}

// matchByKey gives a call the outcome that it had before, if there is one to reuse.
func (p *replayer) matchByKey(c *call) {
	if o := p.own[c.key]; o != nil {
		if c.recorded = o; p.answers[c.key] != nil {
			p.answers[c.key].used = true
		}
		delete(p.own, c.key)
	} else if o := p.answers[c.key]; o != nil && !o.used && p.mayReuse(c) {
		c.recorded, o.used = o, true
	}
}

// matchByQuestion gives a call an answer that another cause led to, if its terms allow that.
func (p *replayer) matchByQuestion(c *call) {
	anyCause := c.reuse == always || c.reuse == whileNothingWrites && !p.wrote
	if !p.mayReuse(c) || c.reuse == byExactCause || !anyCause && (!p.late || p.changed) {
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
		if before := p.agentsAsked[c.seq]; before != nil && before.Question != c.question && r.asksAsBefore(c, before) {
			c.question = before.Question
		}
		p.assignKey(c)
		p.matchByKey(c)
	}
	for _, c := range calls {
		_, logged := p.asked[c.key]
		// One that was under way at a crash must leave the answers to those that got them.
		if c.recorded == nil && !c.withdrawn && (!logged || c.reuse != whileNothingWrites) {
			p.matchByQuestion(c)
		}
		if !logged && !c.withdrawn {
			e := c.entry(c.event(EntryCall))
			e.Question, e.Cause, e.Replayed = c.question, c.cause, false
			c.work.describe(&e)
			r.record(record{Entry: e})
		}
		if c.recorded == nil && p.mayYetMatch(c) {
			p.deferred = append(p.deferred, c)
		} else {
			r.dispatch(c)
		}
	}
	return nil
}

// asksAsBefore reports whether the script has made the very call that it made at this
// point of an earlier attempt. Their questions can then differ only in what would answer them.
func (r *Run) asksAsBefore(c *call, before *Entry) bool {
	var now Entry
	if c.work.describe(&now); c.kind != KindAgent || before.Cause != r.replay.cause || !bytes.Equal(now.Options, before.Options) {
		return false
	}
	return bytes.Equal(now.Data, r.readData(before.Ref))
}

// matchDeferred is for when the calls that were being retried have ended, or one
// has succeeded. An answer may be what another call was waiting for, so none goes
// live while any matches.
func (r *Run) matchDeferred() {
	p := &r.replay
	for i, c := range p.deferred {
		if p.matchByQuestion(c); c.recorded != nil {
			p.deferred = slices.Delete(p.deferred, i, i+1)
			r.dispatch(c)
			return
		}
	}
	for len(p.deferred) > 0 {
		r.dispatch(shift(&p.deferred))
	}
}

// dispatch queues a call to be replayed, or sets it going.
func (r *Run) dispatch(c *call) {
	p := &r.replay
	if c.writes && (c.recorded == nil || c.recorded.own) {
		p.wrote = true
	}
	if p.isRetried(c) && len(p.answers) > 0 {
		p.retrying++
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
		if a.Value = r.readAnswer(c.recorded.ref); a.Value == nil {
			return r.ctx.Err()
		}
	}
	if c.kind == KindAgent && a.fault == nil {
		r.publish(c)
	}
	r.conclude(c, a)
	return nil
}

// readData returns the Data of an entry of the history's. If it cannot, it ends the
// run, rather than pay again for what may be recorded.
func (r *Run) readData(ref int64) (data []byte) {
	err := r.contain("the log", func() (err error) {
		data, err = r.log.Data(ref)
		return err
	})
	if err != nil {
		r.stop(Errorf(ErrAgentResult, "the run's log cannot be read: %w", err))
		return nil
	}
	return data
}

// readAnswer is [Run.readData] for what must be JSON.
func (r *Run) readAnswer(ref int64) []byte {
	value := r.readData(ref)
	if !jsontext.Valid(value, jsontext.StandardDepth) {
		r.stop(Errorf(ErrAgentResult, "the run's log cannot be read: an answer is not JSON"))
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
