package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"unicode/utf8"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
)

// A plan is how an attempt relates to what is stored.
type plan struct {
	how     beginning
	rec     Record
	durable bool           // it is refused if it cannot be stored
	from    ralph.Progress // of a loop, in the runs that it retries

	difference string        // between a retry and the run that it retries, if one is known
	caveat     string        // for the result's notes
	verdict    *engine.Error // that the attempt ends with, before it does anything
}

type beginning int

const (
	fresh      beginning = iota
	retrying             // a new run, with the answers of earlier ones
	recovering           // the same run, after it was interrupted
	reloading            // the same run, which this manager still owns
)

func (m *Manager) plan(ctx context.Context, req *Request) (p plan, err error) {
	id := req.ID
	if id == "" {
		id = engine.NewRunID()
	}
	if m.cfg.Store != nil {
		if err := storable(id, req.Parent); err != nil {
			return p, err
		}
	}
	if req.MustSurvive && (m.holdsKey(req.Script, string(req.Args)) || req.Loop != nil && m.holdsKey(req.Loop.Objective)) {
		return p, engine.Errorf(engine.ErrInvalidArgument, "the request holds an API key or a token of this host's, which is never stored, so the run could not survive a restart")
	}
	p.rec = Record{
		Key: keyOf(req.Parent.Tenant, id), Parent: req.Parent, Journal: id, Tag: req.Tag, Unlisted: req.Nested,
		Summary: Summary{RunID: id, Resumable: !req.NoContent && m.cfg.Store != nil},
		Seed:    rand.Uint64(), //nolint:gosec // it only seeds Math.random
	}
	if req.ResumeFrom != "" {
		err = m.planResuming(context.WithoutCancel(ctx), req, &p)
	}
	return p, about("resume", req.ResumeFrom, err)
}

// storable refuses names that would not come back from a store as they went in.
func storable(id string, parent engine.Parent) error {
	const maxIDBytes = 1000 // a database limits the keys of its indexes
	if len(id) > maxIDBytes {
		return engine.Errorf(engine.ErrInvalidArgument, "the run's id is %d bytes, and the limit is %d", len(id), maxIDBytes)
	}
	for what, name := range map[string]string{"id": id, "tenant": parent.Tenant, "parent's id": parent.ID} {
		if !utf8.ValidString(name) {
			return engine.Errorf(engine.ErrInvalidArgument, "the run's %s is not UTF-8 text: %.80q", what, name)
		}
	}
	return nil
}

func (m *Manager) planResuming(ctx context.Context, req *Request, p *plan) error {
	earlier, err := m.find(ctx, req.Parent.Tenant, req.ResumeFrom)
	switch {
	case err != nil:
		return err
	case req.NoContent:
		return errors.New("this run is to keep no journal")
	case earlier.State.Live(), req.onlyRecover && earlier.State.Ended():
		return ErrInUse
	}
	stored, err := m.readRequest(ctx, earlier)
	if err == nil && req.onlyRecover && req.Loop != nil { // a deploy's new settings are for new loops, as this one's log needs its old ones
		req.Loop.MaxRounds = nil
		req.Loop.Config, err = req.Loop.Config.WithShape(stored.loopShape())
	}
	switch {
	case err == nil:
		if p.difference = stored.difference(req); req.Recover && earlier.State == Interrupted && p.difference == "" && m.fits(&stored, req) {
			p.how, p.rec, p.from = recovering, earlier, stored.From
			return nil
		}
	case !errors.Is(err, errNoRequest):
		return err
	}
	if req.onlyRecover && p.difference != "" {
		return fmt.Errorf("its request is no longer the stored one: %s", p.difference)
	}
	p.how, p.rec.ResumedFrom, p.rec.Journal, p.rec.Seed = retrying, earlier.RunID, earlier.Journal, earlier.Seed
	if req.Loop != nil {
		return m.findProgress(ctx, earlier, req, p)
	}
	return nil
}

var outcomeTypes = []engine.EventType{engine.EventAgentEnd, engine.EntryCallEnd}

// isNewAnswer reports whether an entry has an answer that its run paid for.
func isNewAnswer(e engine.Entry) bool {
	return e.Ends() && e.Ref != 0 && !e.Replayed && e.Kind != engine.KindTimer && e.Kind != engine.KindWorkflow
}

// findProgress finds how far a loop came, in the latest run of a journal that had its objective.
func (m *Manager) findProgress(ctx context.Context, earlier Record, req *Request, p *plan) error {
	journal, err := m.journalOf(ctx, earlier)
	for i := 0; i < len(journal) && err == nil; i++ {
		stored, readErr := m.readRequest(ctx, journal[i])
		switch {
		case readErr == nil && stored.difference(req) == "":
			p.from, p.caveat = stored.From, ""
		case readErr == nil, errors.Is(readErr, ErrNoContent):
			continue
		case errors.Is(readErr, errNoRequest):
			p.caveat = fmt.Sprintf("run %s was stored by an earlier version, which kept no objective; its rounds were taken to be for this one", journal[i].RunID)
		default:
			return readErr
		}
		_, err = m.scan(ctx, journal[i].Key, RowFilter{Types: outcomeTypes, WithData: true}, func(e *engine.Entry) {
			if readErr != nil && e.Seq == 1 && !e.Replayed { // that version began again if the cap had changed
				p.from = ralph.Progress{}
			}
			if !isNewAnswer(*e) || e.Kind == engine.KindFunction {
				return
			}
			// An unchecked claim to have met an unknown objective must not end this one.
			next := p.from.After(req.Loop.Config, e.Data)
			if readErr == nil || req.Loop.Config.Verify != nil || next.Report == nil || next.Report.Status != ralph.Complete {
				p.from = next
			}
		})
	}
	return err
}

// earlierEntries returns what the engine matches against, of the runs that a run retries.
func (m *Manager) earlierEntries(ctx context.Context, rec Record) (all []engine.Entry, err error) {
	journal, err := m.journalOf(ctx, rec)
	types := append([]engine.EventType{engine.EntryCall, engine.EntryCallStart, engine.EntryReadings, engine.EntryMark}, outcomeTypes...)
	for i := 0; i < len(journal) && err == nil; i++ {
		if journal[i].Key != rec.Key && journal[i].Resumable {
			_, err = m.scan(ctx, journal[i].Key, RowFilter{Types: types}, func(e *engine.Entry) {
				e.Options, e.Label, e.Message = nil, "", ""
				all = append(all, *e)
			})
		}
	}
	return all, err
}

// supersede ends the interrupted runs of a journal that a new run retries, so
// that nobody recovers them beside it.
func (m *Manager) supersede(ctx context.Context, rec Record) error {
	journal, err := m.journalOf(ctx, rec)
	for i := 0; i < len(journal) && err == nil; i++ {
		switch state := journal[i].State; {
		case state.Live():
			err = ErrInUse
		case state == Interrupted:
			err = m.closeInterrupted(journal[i].Key, Cancelled, cancelled(fmt.Errorf("it was interrupted, and run %s went on from it", rec.RunID)))
		}
	}
	return err
}

func (p *plan) nothingReused() string {
	return fmt.Sprintf("nothing of run %s was reused: %s", p.rec.ResumedFrom, cmp.Or(p.difference,
		"its first calls were asked differently, or of another provider, model, command or agent type, or with other permissions"))
}
