package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

type contentRefs struct{ prompt, answer int64 }

// Get returns a run. With content, that has its args, and its calls' prompts and answers.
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

// Page is [Manager.Get] with content, but with at most limit calls, from those
// after a seq, and only their audit records. It ends early once their prompts and
// answers pass 8 MiB, so that what it holds does not grow with the run's content.
func (m *Manager) Page(ctx context.Context, tenant, id string, after, limit int) (d *Details, more bool, err error) {
	if d, err = m.Get(ctx, tenant, id, false); err != nil {
		return nil, false, err
	}
	room := 8 << 20
	read := func(ref int64) (data []byte) {
		if ref != 0 && err == nil {
			data, err = m.cfg.Store.Data(ctx, ref)
			room -= len(data)
		}
		return data
	}
	later := slices.DeleteFunc(d.Calls, func(c *Call) bool { return c.Seq <= after })
	n, last := 0, after
	for ; n < min(limit, len(later)) && room > 0; n++ {
		c := later[n]
		c.Prompt, c.Answer, last = string(read(d.refs[c].prompt)), read(d.refs[c].answer), c.Seq
	}
	d.Calls, d.Args = later[:n], read(d.argsRef)
	d.Records = slices.DeleteFunc(d.Records, func(r audit.Record) bool { return r.Seq != 0 && (r.Seq <= after || r.Seq > last) })
	return d, n < len(later), about("show", id, err)
}

// Asked returns a run's request to be shown. Unlike [Manager.Request] it also
// gives one that had a key struck from it, which must not be started again.
func (m *Manager) Asked(ctx context.Context, tenant, id string) (Request, error) {
	rec, err := m.find(ctx, tenant, id)
	var stored storedRequest
	if err == nil {
		stored, err = m.readRequest(ctx, rec)
	}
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
		for _, event := range d.Apply(e) {
			if recorder.OnEvent(event); event.Type == engine.EventLog || event.Type == engine.EventPhase {
				d.Narration = append(d.Narration, event)
			}
		}
		d.takeContent(e, row, filter.Seq > 0)
	})
	if rec.State == Interrupted {
		d.interrupt()
	}
	rec.OpenQuestions = d.OpenQuestions // a reply may have been posted since
	d.Summary = rec.Summary
	return d, err
}

func (d *Details) takeContent(e *engine.Entry, row *Row, withTranscript bool) {
	var ref int64
	if row.HasData {
		ref = row.Ref
	}
	if e.Type == entryArgs {
		d.Args, d.argsRef = e.Data, ref
	}
	at, isCall := d.indexOf(e.Seq)
	if !isCall {
		return
	}
	switch c := d.Calls[at]; {
	case e.Type == engine.EntryCall:
		c.Prompt, c.Options, d.refs[c] = string(e.Data), e.Options, contentRefs{prompt: ref}
	case e.Ends():
		c.Answer, d.refs[c] = e.Data, contentRefs{d.refs[c].prompt, ref}
	case e.Type == engine.EntryStep && withTranscript:
		c.Transcript = append(c.Transcript, TimedStep{e.Time, e.Step})
	}
}
