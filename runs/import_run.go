package runs

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs/internal/legacy"
	"github.com/corral-run/corral/tool/audit"
)

// An oldRun is what an earlier version kept of one run.
type oldRun struct {
	key Key
	// Any of its files may be missing. It has a journal if it began one, and a pointer if it resumed one.
	journal, pointerFile, recordsFile *legacy.File

	pointer     legacy.Pointer
	records     []audit.Record
	shared      *oldJournal
	answers     []legacy.Answer // those that it added
	lostJournal bool
}

// An oldJournal is what the runs of a chain have in common.
type oldJournal struct {
	id   string
	seed uint64
	used time.Time
}

// take gives the run a file. Only the record's name has an unusual id as it was, so that is given last.
func (r *oldRun) take(file *legacy.File, id string) {
	switch r.key = (Key{file.Tenant, id}); file.Ext {
	case legacy.JournalExt:
		r.journal = file
	case legacy.PointerExt:
		r.pointerFile = file
	case legacy.RecordsExt:
		r.recordsFile = file
	}
}

func (r *oldRun) readPointer() error {
	text, err := r.pointerFile.Read()
	if err == nil {
		r.pointer, err = legacy.ParsePointer(text)
	}
	return err
}

func (r *oldRun) readRecords() error {
	if r.recordsFile == nil {
		return nil
	}
	text, err := r.recordsFile.Read()
	if err == nil {
		r.records, err = legacy.ParseRecords(text, r.key.ID)
	}
	return err
}

// shareOut reads a chain's journal, and gives each run the answers that it added.
func shareOut(file *legacy.File, chain []*oldRun) error {
	text, err := file.Read()
	if err != nil {
		return err
	}
	journal, err := legacy.ParseJournal(text)
	if err != nil {
		return err
	}
	shared := &oldJournal{chain[0].key.ID, journal.Seed, file.ModTime()}
	for _, run := range chain {
		run.shared = shared
	}
	for _, answer := range journal.Answers {
		for len(chain) > 1 && answer.Offset >= chain[1].pointer.Offset {
			chain = chain[1:]
		}
		chain[0].answers = append(chain[0].answers, answer)
	}
	return nil
}

func (r *oldRun) ended() bool {
	return len(r.records) > 0 && r.records[len(r.records)-1].Type == audit.RunEnd
}

// answeredNothing reports whether the run lacks a journal only because it never had an answer to
// keep. Resuming it is then starting again, which for a journal that was deleted would pay twice.
func (r *oldRun) answeredNothing() bool {
	return !r.lostJournal && !slices.ContainsFunc(r.records, func(record audit.Record) bool {
		return record.Outcome == engine.OutcomeCompleted || record.ResumedFrom != ""
	})
}

// convert returns the run as a store has it: its record, the rows of its audit record, and those of its answers.
func (r *oldRun) convert() (rec Record, heads, answers []Row) {
	journal, records := r.shared, r.records
	if journal == nil {
		journal = &oldJournal{r.key.ID, rand.Uint64(), r.recordsFile.ModTime()} //nolint:gosec // it only seeds Math.random
	}
	if len(records) == 0 {
		records = []audit.Record{{Type: audit.RunStart, RunID: r.key.ID, Time: cmp.Or(r.journal, r.pointerFile).ModTime().UTC()}}
	}
	var status Status
	for _, record := range records {
		e := entryOf(record)
		status.Apply(&e)
		row := Row{Type: e.Type, Seq: e.Seq, Head: jsontext.Marshal(storedEntry{Entry: e})}
		if e.Type == engine.EventAgentEnd && !e.Replayed && e.Usage != (engine.Usage{}) {
			row.Spent = &Spending{e.Usage, e.Time}
		}
		heads = append(heads, row)
	}
	for _, answer := range r.answers {
		e := engine.Entry{Event: engine.Event{Type: engine.EntryCallEnd, Outcome: engine.OutcomeCompleted}, Key: answer.Key}
		answers = append(answers, Row{Type: e.Type, Content: jsontext.Marshal(storedEntry{Entry: e}), Data: answer.JSON})
	}
	rec = Record{
		Key: r.key, Summary: status.Summary, Parent: engine.Parent{ID: records[0].ParentID, Tenant: records[0].Tenant},
		Journal: journal.id, Seed: journal.seed, Used: journal.used, Unlisted: len(r.records) == 0,
	}
	rec.ResumedFrom, rec.Resumable = records[0].ResumedFrom, r.shared != nil || r.answeredNothing()
	if !r.ended() {
		rec.State = Interrupted
	}
	return rec, heads, answers
}

// entryOf returns the entry that an audit record is a view of.
func entryOf(r audit.Record) engine.Entry {
	e := engine.Event{
		Time: r.Time, Seq: r.Seq, Label: r.Label, Replayed: r.Replayed, Outcome: r.Outcome, Reason: r.Reason, Usage: r.Usage,
		StopReason: r.StopReason, Code: r.Code, Status: r.Status, AgentsStarted: r.AgentsStarted, AgentsFailed: r.AgentsFailed,
	}
	if r.Phase != "" {
		e.Phase = &r.Phase
	}
	switch r.Type {
	case audit.RunStart:
		e.Type, e.RunID, e.Meta = engine.EventStart, r.RunID, &engine.Meta{Name: r.Name}
	case audit.AgentStart:
		e.Type = engine.EventAgentStart
	case audit.AgentEnd:
		e.Type = engine.EventAgentEnd
	case audit.RunEnd:
		e.Type = engine.EventEnd
	}
	return engine.Entry{Event: e}
}

// store puts all that is known of the run in a store, and reports whether that is on stable storage yet.
func (r *oldRun) store(ctx context.Context, store Store) (synced bool, err error) {
	if r.shared == nil && len(r.records) == 0 {
		return true, nil
	}
	rec, heads, answers := r.convert()
	if err := store.Create(ctx, rec, slices.Concat(heads, answers)); !errors.Is(err, ErrExists) {
		return true, err
	}
	rec, rows, err := lacking(ctx, store, rec, heads, answers)
	if len(rows) == 0 || err != nil {
		return true, err
	}
	if _, err = store.Claim(ctx, rec.Key); err == nil {
		err = store.Append(ctx, rec, rows)
	} else if errors.Is(err, ErrInUse) {
		err = errClash
	}
	return false, err
}

var errClash = errors.New("the store already has a run with its id, to which it cannot be added")

// lacking returns what the files of a run have gained since it was imported, and the record that goes
// with that. Mostly it is nothing, and the earlier import was only stopped before it had removed them.
func lacking(ctx context.Context, store Store, rec Record, heads, answers []Row) (Record, []Row, error) {
	stored, err := store.Find(ctx, rec.Key)
	if err != nil {
		return rec, nil, err
	}
	rows, err := store.Rows(ctx, rec.Key, RowFilter{})
	if err != nil {
		return rec, nil, err
	}
	hasHeads := len(slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return row.Head == nil }))
	hasAnswers := len(rows) - hasHeads
	heads = heads[min(hasHeads, len(heads)):]
	switch {
	case !rec.Unlisted && (stored.Unlisted || !stored.Started.Equal(rec.Started)):
		return rec, nil, errClash
	case len(answers) == 0:
	case stored.Seed == rec.Seed && !stored.Resumable: // it had them, and they were deleted
		answers = nil
	case stored.Seed == rec.Seed:
		answers = answers[min(hasAnswers, len(answers)):]
	case stored.Resumable && hasAnswers == 0 && stored.Journal == rec.Journal: // it had no journal yet
		stored.Seed = rec.Seed
	default:
		return rec, nil, errClash
	}
	if !rec.Unlisted {
		stored.Summary = rec.Summary
	}
	return stored, slices.Concat(heads, answers), nil
}
