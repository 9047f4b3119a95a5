package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool/audit"
)

// Details are all that is kept of a run, but its transcripts.
type Details struct {
	Status
	// Records are the audit record.
	Records []audit.Record
	// Result is nil while the run is live. Its Value is nil if it is not kept.
	Result *Finished
	Args   json.RawMessage
	// Narration is the script's phase and log events.
	Narration []engine.Event

	// Where the content is that was not read with the rest.
	argsRef int64
	refs    map[*Call]contentRefs
}

// contentRefs are the rows of a call that have its content.
type contentRefs struct{ call, end int64 }

// Get returns a run. With content, that has its args, and its calls' prompts, options
// and answers. Without, their labels and phases are cut to 200 characters too.
func (m *Manager) Get(ctx context.Context, tenant, id string, content bool) (*Details, error) {
	rec, err := m.find(ctx, tenant, id)
	var d *Details
	if err == nil {
		d, err = m.details(ctx, rec, RowFilter{WithData: content})
	}
	if err == nil && !rec.State.Live() {
		d.Result, err = m.resultOf(ctx, rec)
	}
	return d, about("show", id, err)
}

// resultOf leaves the Value nil if it is not kept.
func (m *Manager) resultOf(ctx context.Context, rec Record) (*Finished, error) {
	fin, err := m.readFinished(ctx, rec)
	if errors.Is(err, ErrNoContent) {
		fin.Value, err = nil, nil
	}
	return &fin, err
}

// Page is [Manager.Get] with content, but with no narration, and only the calls and audit
// records of so many numbers after a seq. It ends early once their content passes 8 MiB, so
// that neither its time nor its memory grows with the run. Only a first page with calls has the
// args. next is the seq that the next page comes after, or 0 if there is none.
func (m *Manager) Page(ctx context.Context, tenant, id string, after, limit int) (d *Details, next int, err error) {
	rec, err := m.find(ctx, tenant, id)
	if err == nil {
		d, err = m.details(ctx, rec, RowFilter{Calls: &[2]int{after, after + limit}, Types: pageTypes})
	}
	if err == nil {
		d.OpenQuestions = rec.OpenQuestions // which this page's calls alone would not give
		next, err = m.fill(ctx, rec.Key, d, after+limit)
	}
	if err == nil && d.argsRef != 0 && after == 0 && limit > 0 {
		d.Args, err = m.cfg.Store.Data(ctx, d.argsRef)
	}
	if err == nil && !rec.State.Live() {
		d.Result, err = m.resultOf(ctx, rec)
	}
	return d, next, about("show", id, err)
}

var pageTypes = []engine.EventType{
	engine.EventStart, entryArgs, entryResumed, engine.EventEnd, engine.EntryCall, engine.EventAgentStart, engine.EntryCallStart,
	engine.EventQuestion, engine.EntryReply, engine.EntryStep, engine.EntryUsage, engine.EventAgentEnd, engine.EntryCallEnd,
}

// fill gives a page's calls their content, and drops those that there is no room for. The page reaches to the seq last.
func (m *Manager) fill(ctx context.Context, key Key, d *Details, last int) (next int, err error) {
	room := 8 << 20
	for i, c := range d.Calls {
		if room <= 0 {
			next, d.Calls = d.Calls[i-1].Seq, d.Calls[:i]
			d.Records = slices.DeleteFunc(d.Records, func(r audit.Record) bool { return r.Seq > next })
			return next, nil
		}
		refs := d.refs[c]
		for _, ref := range slices.DeleteFunc([]int64{refs.call, refs.end}, func(ref int64) bool { return ref == 0 }) {
			rows, err := m.cfg.Store.Rows(ctx, key, RowFilter{After: ref - 1, Limit: 1, WithData: true})
			entries, damage := decode(rows)
			if err = cmp.Or(err, damage); err != nil || len(rows) == 0 {
				return 0, cmp.Or(err, ErrNoContent)
			}
			d.takeContent(&entries[0], ref, false)
			room -= rows[0].size()
		}
	}
	later, err := m.cfg.Store.Rows(ctx, key, RowFilter{Calls: &[2]int{last, math.MaxInt32}, Types: []engine.EventType{engine.EntryCall, engine.EventAgentStart}, Limit: 1})
	if len(later) == 0 {
		return 0, err
	}
	return last, nil
}

// Asked returns a run's request to be shown. Unlike [Manager.Request] it also
// gives one that had a key struck from it, which must not be started again.
func (m *Manager) Asked(ctx context.Context, tenant, id string) (Request, error) {
	stored, err := m.findRequest(ctx, tenant, id)
	if errors.Is(err, errNoRequest) {
		err = fmt.Errorf("it was stored by an earlier version: %w", ErrNoContent)
	}
	return stored.Request, about("show", id, err)
}

// Call returns one call of a run, with its content and its transcript.
func (m *Manager) Call(ctx context.Context, tenant, id string, seq int) (*Call, error) {
	rec, err := m.find(ctx, tenant, id)
	d := &Details{}
	if err == nil && seq > 0 {
		d, err = m.details(ctx, rec, RowFilter{Seq: seq, WithData: true})
	}
	if err == nil && len(d.Calls) == 0 {
		err = notFoundError("it has no such call")
	}
	if err != nil {
		return nil, about("show", id, err)
	}
	c := d.Calls[0]
	if rec.State.Ended() && c.Ended.IsZero() {
		c.State, c.Ended, c.Doing, c.Question = CallCancelled, rec.Ended, engine.Step{}, nil
	}
	return c, nil
}

func (m *Manager) details(ctx context.Context, rec Record, filter RowFilter) (*Details, error) {
	d := &Details{refs: map[*Call]contentRefs{}}
	keep := audit.SinkFunc(func(r audit.Record) error { d.Records = append(d.Records, r); return nil })
	recorder := audit.NewRecorder(keep, m.cfg.Logger, rec.Parent, rec.ResumedFrom)
	_, err := m.scanRows(ctx, rec.Key, filter, func(e *engine.Entry, row *Row) {
		if !filter.WithData {
			abridge(e)
		}
		for _, event := range d.Apply(e) {
			if recorder.OnEvent(event); event.Type == engine.EventLog || event.Type == engine.EventPhase {
				d.Narration = append(d.Narration, event)
			}
		}
		d.takeContent(e, row.Ref, filter.Seq > 0)
	})
	if rec.State == Interrupted {
		d.interrupt()
	}
	rec.OpenQuestions = d.OpenQuestions // a reply may have been posted since
	d.Summary = rec.Summary
	return d, err
}

func (d *Details) takeContent(e *engine.Entry, ref int64, withTranscript bool) {
	if e.Type == entryArgs {
		d.Args, d.argsRef = e.Data, ref
	}
	at, isCall := d.indexOf(e.Seq)
	if !isCall {
		return
	}
	switch c := d.Calls[at]; {
	case e.Type == engine.EntryCall:
		c.Label, c.Prompt, c.Options, c.Answer, d.refs[c] = e.Label, string(e.Data), e.Options, nil, contentRefs{call: ref}
		if e.Phase != nil {
			c.Phase = *e.Phase
		}
	case e.Ends():
		c.Answer, d.refs[c] = e.Data, contentRefs{d.refs[c].call, ref}
	case e.Type == engine.EntryStep && withTranscript:
		c.Transcript = append(c.Transcript, TimedStep{e.Time, e.Step})
	}
}
