package runs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
)

// Questions returns those that a run waits for a person to answer, in order. An
// interrupted run's can be answered too.
func (m *Manager) Questions(ctx context.Context, tenant, id string) ([]engine.Question, error) {
	if run := m.unkept(tenant, id); run != nil {
		return run.Questions(), nil
	}
	rec, err := m.find(ctx, tenant, id)
	var open []engine.Entry
	if err == nil {
		open, err = m.openQuestions(ctx, rec, 0)
	}
	return questionsOf(open), about("show", id, err)
}

// unkept returns a run of this manager's whose questions the store does not have,
// or nil. The store then has all that the run's listeners have been told.
func (m *Manager) unkept(tenant, id string) *engine.Run {
	a := m.attendantOf(keyOf(tenant, id))
	if a == nil {
		return nil
	}
	t := a.loaded()
	if t == nil {
		return nil
	}
	t.log.mu.Lock()
	defer t.log.mu.Unlock()
	if t.rec.Resumable {
		return nil
	}
	return t.run
}

func (a *attendant) loaded() *attempt {
	a.starting.Lock()
	defer a.starting.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.attempt
}

// openQuestions returns their entries, each with the Ref of its row. If seq is not 0, it looks only for that one.
func (m *Manager) openQuestions(ctx context.Context, rec Record, seq int) (open []engine.Entry, err error) {
	if rec.State.Ended() {
		return nil, nil
	}
	bySeq, answered := map[int]engine.Entry{}, map[string]bool{}
	_, err = m.scanRows(ctx, rec.Key, RowFilter{Seq: seq, Types: []engine.EventType{engine.EventQuestion, engine.EntryReply}}, func(e *engine.Entry, row *Row) {
		switch e.Ref = row.Ref; {
		case e.Type == engine.EntryReply:
			answered[e.Key] = true // a recovery may ask it again before it has seen this
			delete(bySeq, e.Seq)
		case e.Ask != nil && !answered[e.Key] && (e.Ask.Until.IsZero() || time.Now().Before(e.Ask.Until)):
			bySeq[e.Seq] = *e
		}
	})
	// A question is also closed by its call's end, and by an attempt with other agents that goes back over its
	// number. Those rows are many, so only the ones since the oldest open question, and up to the latest, are read.
	since := RowFilter{After: math.MaxInt64, Calls: &[2]int{}, Types: []engine.EventType{engine.EntryCall, engine.EntryCallEnd}}
	for _, e := range bySeq {
		since.After, since.Calls[1] = min(since.After, e.Ref), max(since.Calls[1], e.Seq)
	}
	if err == nil && len(bySeq) > 0 {
		_, err = m.scanRows(ctx, rec.Key, since, func(e *engine.Entry, row *Row) {
			if e.Type == engine.EntryCall {
				maps.DeleteFunc(bySeq, func(seq int, asked engine.Entry) bool { return seq >= e.Seq && asked.Ref < row.Ref })
			} else if bySeq[e.Seq].Ref < row.Ref {
				delete(bySeq, e.Seq)
			}
		})
	}
	if err == nil && !rec.Resumable && rec.OpenQuestions > 0 {
		err = errors.New("it keeps no journal, so only its own process can show and answer its questions")
	}
	return slices.SortedFunc(maps.Values(bySeq), func(a, b engine.Entry) int { return cmp.Compare(a.Seq, b.Seq) }), err
}

func questionsOf(open []engine.Entry) []engine.Question {
	questions := make([]engine.Question, len(open))
	for i := range open {
		questions[i] = *open[i].Ask
	}
	return questions
}

// Answer gives a person's answer, as JSON, to one of a run's questions, whichever
// process has the run. A seq of 0 is the only one that is open. An answer that
// does not fit is refused, and the question stays open. The first that does wins,
// and later ones get [engine.ErrNoQuestion]. Once Answer returns, it survives a crash.
//
// Never let a model call this: approvals are worth something only if it cannot.
func (m *Manager) Answer(ctx context.Context, tenant, id string, seq int, value json.RawMessage) error {
	if run := m.unkept(tenant, id); run != nil {
		q, err := Pick(run.Questions(), seq)
		if err == nil {
			err = run.Answer(ctx, q.Seq, value)
		}
		return about("answer", id, err)
	}
	rec, err := m.find(ctx, tenant, id)
	if err == nil {
		err = m.answer(ctx, rec, seq, value)
	}
	return about("answer", id, err)
}

// Pick returns the open question with a number, where 0 is the only one.
func Pick(open []engine.Question, seq int) (engine.Question, error) {
	if seq == 0 && len(open) > 1 {
		var numbers []int
		for _, q := range open[:min(len(open), 20)] {
			numbers = append(numbers, q.Seq)
		}
		return engine.Question{}, fmt.Errorf("%d questions are open; say which, of %v", len(open), numbers)
	}
	if i := slices.IndexFunc(open, func(q engine.Question) bool { return seq == 0 || q.Seq == seq }); i >= 0 {
		return open[i], nil
	}
	return engine.Question{}, engine.ErrNoQuestion
}

func (m *Manager) answer(ctx context.Context, rec Record, seq int, value json.RawMessage) error {
	open, err := m.openQuestions(ctx, rec, seq)
	if err != nil {
		return err
	}
	q, err := Pick(questionsOf(open), seq)
	if err == nil {
		err = q.Check(ctx, value)
	}
	if err != nil {
		return err
	}
	asked := open[slices.IndexFunc(open, func(e engine.Entry) bool { return e.Seq == q.Seq })]
	reply := engine.Entry{Event: engine.Event{Type: engine.EntryReply, Time: time.Now(), Seq: q.Seq}, Kind: asked.Kind, Key: asked.Key, Data: bytes.TrimSpace(value)}
	row, struck := encode(&reply, m.keys, true)
	if row.Ref = asked.Ref; struck {
		return errors.New("the answer holds an API key, which is never stored")
	}
	if posted, err := m.cfg.Store.Post(ctx, rec.Key, row); err != nil || !posted {
		return cmp.Or(err, engine.ErrNoQuestion)
	}
	if a := m.attendantOf(rec.Key); a != nil {
		a.mail()
	}
	if q.Until.IsZero() || time.Until(q.Until) > time.Second || !rec.State.Live() {
		return nil
	}
	return m.confirm(ctx, rec, &asked)
}

// confirm waits to see whether an answer that came at the last moment was in time.
func (m *Manager) confirm(ctx context.Context, rec Record, asked *engine.Entry) error {
	for ctx.Err() == nil {
		ends, err := m.entries(ctx, rec.Key, RowFilter{After: asked.Ref, Seq: asked.Seq, Types: outcomeTypes})
		switch {
		case err != nil, len(ends) > 0 && ends[0].Outcome == engine.OutcomeCompleted, len(ends) == 0 && rec.State == Interrupted:
			return err
		case len(ends) > 0, rec.State.Ended():
			return engine.ErrNoQuestion
		}
		time.Sleep(pollEvery / 10)
		if rec, err = m.cfg.Store.Find(ctx, rec.Key); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// mail tells the run that a reply has been posted for it.
func (a *attendant) mail() {
	a.mu.Lock()
	a.mailed = true
	a.mu.Unlock()
	a.wake()
	if t := a.loaded(); t != nil {
		t.readMail()
	}
}

// readMail gives the run the replies that were posted since it read its history.
// It reports false if it should be called again: a run that is still being
// replayed has yet to ask again what it asked before.
func (t *attempt) readMail() (done bool) {
	t.mu.Lock()
	mailed, after := t.mailed, t.mailRead
	t.mailed = false
	t.mu.Unlock()
	if !mailed {
		return true
	}
	done = true
	after, err := t.m.scan(context.Background(), t.key, RowFilter{After: after, Types: []engine.EventType{engine.EntryReply}, WithData: true}, func(reply *engine.Entry) {
		if t.log.awaits(reply) && t.run.Answer(t.ctx, reply.Seq, reply.Data) != nil {
			done = false
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	if done = done && err == nil; done {
		t.mailRead = max(t.mailRead, after)
	}
	t.mailed = t.mailed || !done
	return done
}

// awaits reports whether a reply is to an open question, and not to an earlier one of the same number.
func (w *writer) awaits(reply *engine.Entry) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	at, known := w.status.indexOf(reply.Seq)
	return known && w.status.Calls[at].State == CallWaiting && w.status.Calls[at].key == reply.Key
}
