package engine

import (
	"cmp"
	"time"
)

// An outcome is how a call ended in an earlier attempt or run.
type outcome struct {
	cause    string
	position int    // in the order in which the script got them
	own      bool   // from this run's own log
	from     string // the key that an earlier run had it under, unless this run got it live
	used     bool
	ref      int64
	failure  answer // without a ref
}

// A past is a [History], indexed for matching.
type past struct {
	mark string // the observer's, from the latest attempt that had one

	// From the run's own interrupted attempts.
	own         map[string]*outcome
	asked       map[string]time.Time // the calls, with when each timer or question was due
	agentsAsked map[int]*Entry       // by Seq, if the history says to keep their outcomes
	replies     map[string]int64     // by their refs
	narration   int                  // entries
	recovered   bool

	// From the runs that it retries.
	answers    map[string]*outcome
	byQuestion map[string][]*outcome
	failed     map[string][]string // the keys, by question
	// oneRandomStream is how version 1 of the journal drew its random numbers, and so made its prompts.
	oneRandomStream bool

	// begun are the functions that were started and never ended, by key, with their questions.
	begun                      map[string]string
	ownReadings, olderReadings map[string]Readings
}

func newPast(h History) past {
	if len(h.Own)+len(h.Earlier) == 0 {
		return past{}
	}
	p := past{
		own: map[string]*outcome{}, asked: map[string]time.Time{}, replies: map[string]int64{}, recovered: len(h.Own) > 0,
		answers: map[string]*outcome{}, byQuestion: map[string][]*outcome{}, failed: map[string][]string{},
		begun: map[string]string{}, ownReadings: map[string]Readings{}, olderReadings: map[string]Readings{},
	}
	if h.KeepOwn {
		p.agentsAsked = map[int]*Entry{}
	}
	calls := map[string]*Entry{}
	for i := range h.Earlier {
		p.addEarlier(&h.Earlier[i], len(h.Own)+i, calls)
	}
	for i := range h.Own {
		p.addOwn(&h.Own[i], i, calls)
	}
	return p
}

// follow keeps track of which calls were made, and of which functions are in the air.
func (p *past) follow(e *Entry, calls map[string]*Entry) (made *Entry) {
	if made = calls[e.Key]; made == nil {
		made = e // version 1 of the journal kept nothing but answers
	}
	switch {
	case e.Type == EntryCall:
		calls[e.Key] = e
	case e.Type == EntryMark:
		p.mark = e.Title
	case e.Type == EntryCallStart:
		p.begun[e.Key] = made.Question
	case e.Ends():
		delete(p.begun, e.Key)
		delete(p.begun, e.From)
	}
	return made
}

func (p *past) addEarlier(e *Entry, position int, calls map[string]*Entry) {
	switch made := p.follow(e, calls); {
	case e.Type == EntryReadings:
		if _, ok := p.olderReadings[e.Key]; !ok {
			p.olderReadings[e.Key] = Readings{Clock: e.Readings.Clock} // the budget is a fresh one
		}
	case e.Type == EntryCall && e.Kind == KindTimer && p.answers[e.Key] != nil:
		p.answers[e.Key].used = true // unless it fires in this run too: a timeout that was beaten stays beaten
	case e.Outcome == OutcomeCompleted && e.Kind == KindTimer && e.Replayed && p.answers[e.From] != nil:
		p.answers[e.From].used = false
	case e.Outcome == OutcomeFailed:
		p.failed[made.Question] = append(p.failed[made.Question], e.Key)
	case e.Outcome == OutcomeCompleted && e.Ref != 0 && !e.Replayed: // a copy would let one answer serve twice
		p.offer(e, made, position)
		p.oneRandomStream = p.oneRandomStream || e.Kind == ""
	}
}

// offer lets an answer serve a call of a later run.
func (p *past) offer(end, made *Entry, position int) {
	if old := p.answers[end.Key]; old != nil {
		old.used = true
	}
	o := &outcome{from: end.Key, cause: made.Cause, position: position, ref: end.Ref}
	p.answers[end.Key], p.byQuestion[made.Question] = o, append(p.byQuestion[made.Question], o)
}

func (p *past) addOwn(e *Entry, position int, calls map[string]*Entry) {
	made := p.follow(e, calls)
	o := outcome{from: e.From, position: position, own: true, ref: e.Ref}
	switch {
	case e.Type == EntryCall:
		if p.asked[e.Key] = e.Until; p.agentsAsked != nil && e.Kind == KindAgent && e.Ref != 0 {
			p.agentsAsked[e.Seq] = &Entry{Question: e.Question, Cause: e.Cause, Options: e.Options, Ref: e.Ref} // a copy, so that the history can go
		}
	case e.Type == EntryReply && e.Ref != 0:
		p.replies[e.Key] = cmp.Or(p.replies[e.Key], e.Ref)
	case e.Type == EventLog || e.Type == EventPhase:
		p.narration++
	case e.Type == EntryReadings:
		p.ownReadings[e.Key] = e.Readings
	case e.Outcome == OutcomeFailed && e.Code != "":
		o.failure.fault, p.own[e.Key] = &Error{Code: e.Code, Message: e.Message}, &o
	case e.Outcome == OutcomeFailed:
		o.failure.AgentResult, p.own[e.Key] = Failed(e.Reason, e.Message), &o
	case e.Outcome == OutcomeCompleted && e.Ref != 0:
		if p.own[e.Key] = &o; p.answers[e.From] != nil {
			p.answers[e.From].used = true
		}
		// Under other settings the script may take another path, where an effect must still not happen twice.
		p.offer(e, made, position)
	}
}

// readingsOn returns what the script saw on an occasion before, and whether the run's own log has that.
func (p *past) readingsOn(occasion string) (r Readings, own bool) {
	if r, own = p.ownReadings[occasion]; own {
		return r, true
	}
	return p.olderReadings[occasion], false
}

// narratedBefore reports whether the script's next words are in its log already.
func (p *past) narratedBefore() bool {
	p.narration--
	return p.narration >= 0
}

// inTheAir reports whether a function was started with this question, and never
// heard of again. Each such start is reported once, with its key.
func (p *past) inTheAir(key, question string) (string, bool) {
	if _, ok := p.begun[key]; !ok {
		key = ""
		for other, asked := range p.begun {
			if asked == question && (key == "" || other < key) {
				key = other
			}
		}
	}
	delete(p.begun, key)
	return key, key != ""
}
