package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs/internal/legacy"
)

var errNoStore = errors.New("no journal is kept here")

func (m *Manager) find(ctx context.Context, tenant, id string) (Record, error) {
	if m.cfg.Store == nil {
		return Record{}, errNoStore
	}
	rec, err := m.cfg.Store.Find(ctx, keyOf(tenant, id))
	if errors.Is(err, ErrNotFound) { // version 1 of the journal kept only a hash of an unusual id
		if name := legacy.FileName(id); !strings.HasSuffix(name, "-"+id) {
			rec, err = m.cfg.Store.Find(ctx, keyOf(tenant, name))
		}
	}
	rec.Summary = rec.current()
	return rec, err
}

func (m *Manager) entries(ctx context.Context, key Key, filter RowFilter) ([]engine.Entry, error) {
	rows, err := m.cfg.Store.Rows(ctx, key, filter)
	if err != nil {
		return nil, err
	}
	return decode(rows)
}

// journalOf returns the runs that share a run's journal, itself included, the oldest first.
func (m *Manager) journalOf(ctx context.Context, rec Record) ([]Record, error) {
	journal, _, err := m.cfg.Store.List(ctx, Filter{Tenant: rec.Key.Tenant, Journal: rec.Journal})
	slices.Reverse(journal)
	return journal, err
}

// Find returns a run's record, by its id or by a start of that which no other has.
func (m *Manager) Find(ctx context.Context, tenant, id string) (Record, error) {
	rec, err := m.find(ctx, tenant, id)
	return rec, about("find", id, err)
}

// ListOptions narrow a list of runs.
type ListOptions struct {
	Dir    string  // only those whose agents work there
	Before string  // only those older than the run with this id
	States []State // only those in one of these
	Search string  // only those with this in their name, in any case, or at the start of their id
	Asking bool    // only those that wait for a person
	Limit  int     // 50
}

// List returns a tenant's latest runs, and how many it has in all.
func (m *Manager) List(ctx context.Context, tenant string, opts ListOptions) (runs []Summary, total int, err error) {
	if m.cfg.Store == nil {
		return nil, 0, errNoStore
	}
	records, total, err := m.cfg.Store.List(ctx, Filter{
		Tenant: keyOf(tenant, "").Tenant, Dir: opts.Dir, Before: opts.Before, Limit: cmp.Or(opts.Limit, 50),
		States: opts.States, Search: opts.Search, Asking: opts.Asking,
	})
	if errors.Is(err, ErrNotFound) {
		err = about("list the runs before", opts.Before, err)
	}
	return summaries(records), total, err
}

// Attempts returns the runs that retry each other, the given one included, the oldest first.
func (m *Manager) Attempts(ctx context.Context, tenant, id string) ([]Summary, error) {
	rec, err := m.find(ctx, tenant, id)
	var journal []Record
	if err == nil {
		journal, err = m.journalOf(ctx, rec)
	}
	return summaries(journal), about("show", id, err)
}

func summaries(records []Record) []Summary {
	runs := make([]Summary, len(records))
	for i := range records {
		runs[i] = records[i].current()
	}
	return runs
}

// scan reads entries a page at a time, and returns the Ref to go on after.
func (m *Manager) scan(ctx context.Context, key Key, filter RowFilter, take func(*engine.Entry)) (int64, error) {
	return m.scanRows(ctx, key, filter, func(e *engine.Entry, _ *Row) { take(e) })
}

func (m *Manager) scanRows(ctx context.Context, key Key, filter RowFilter, take func(*engine.Entry, *Row)) (_ int64, err error) {
	for more := true; more && err == nil; {
		more, err = m.scanPage(ctx, key, &filter, take)
	}
	return filter.After, err
}

// pageBytes is about the most that a reader of a log holds of it at once.
const pageBytes = 4 << 20

// scanPage moves the filter past the rows that it reads, and reports whether there may be more.
func (m *Manager) scanPage(ctx context.Context, key Key, filter *RowFilter, take func(*engine.Entry, *Row)) (more bool, err error) {
	filter.Limit, filter.MaxBytes = 1000, pageBytes
	rows, err := m.cfg.Store.Rows(ctx, key, *filter)
	if err != nil {
		return false, err
	}
	entries, err := decode(rows)
	bytes := 0
	for i := range entries {
		take(&entries[i], &rows[i])
		filter.After, bytes = rows[i].Ref, bytes+rows[i].size()
	}
	return len(rows) == filter.Limit || bytes >= pageBytes, err
}

func (r *Row) size() int { return len(r.Head) + len(r.Content) + len(r.Data) }

// abridge cuts what a script can make long in an entry, so that a status does not hold it for every call.
func abridge(e *engine.Entry) {
	if e.Label, e.Options = bounded(e.Label), nil; e.Phase != nil {
		e.Phase = new(bounded(*e.Phase))
	}
}

// Wait returns the result of a run once it is no longer live, whichever process
// has it. Ending ctx ends only the wait. For a run that completed and whose value
// is not kept, the error is [ErrNoContent].
func (m *Manager) Wait(ctx context.Context, tenant, id string) (Finished, error) {
	return m.Follow(ctx, tenant, id, nil)
}

// pollEvery is how soon one process sees what another has stored.
const pollEvery = 100 * time.Millisecond

// Follow is [Manager.Wait], and meanwhile gives onEntry the run's log from its
// start, without Data. [Status.Apply] turns that into a status, and into events.
func (m *Manager) Follow(ctx context.Context, tenant, id string, onEntry func(engine.Entry)) (Finished, error) {
	var after int64
	var own *attendant // this manager's, which has all of the result even if the store does not
	for over := false; ; {
		// The state is read first, so that the entries are complete if it is a last one.
		rec, err := m.find(ctx, tenant, id)
		if own == nil {
			own = m.attendantOf(rec.Key)
		}
		if err == nil && onEntry != nil {
			after, err = m.scan(ctx, rec.Key, RowFilter{After: after}, func(e *engine.Entry) { onEntry(*e) })
		}
		var ended <-chan struct{}
		poll := time.After(pollEvery)
		switch {
		case over:
			return *own.finished, nil
		case ctx.Err() != nil:
			return Finished{}, context.Cause(ctx)
		case errors.Is(err, ErrUnavailable) && own == nil: // the store may be back soon
		case err != nil && !errors.Is(err, ErrUnavailable):
			return Finished{}, about("wait for", id, err)
		case own == nil && !rec.State.Live():
			fin, err := m.readFinished(ctx, rec)
			return fin, about("read the result of", id, err)
		case own != nil && onEntry == nil:
			ended, poll = own.ended(), nil
		case own != nil:
			ended = own.ended()
		}
		id = cmp.Or(rec.RunID, id) // a later run may make a short id ambiguous
		select {
		case <-ended:
			over = true
		case <-poll:
		case <-ctx.Done():
		}
	}
}
