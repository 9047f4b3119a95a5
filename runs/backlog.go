package runs

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
)

// A backlog is what an attempt had yet to store when it lost its lease, such as answers that
// came during an outage. The script saw none of it. It goes into the log if the run has had no
// other attempt since, and otherwise only its usage is kept, in the ledger.
type backlog struct {
	key  Key
	rows []Row
	// doubtful is how many of the first rows were in a write that may have been committed after all.
	doubtful int
	// resumptions is how many the log had, the attempt's own included.
	resumptions int
	// unasked has the calls that ended while they waited for a person. A reply
	// may have been posted meanwhile, so a later attempt must decide those afresh.
	unasked map[int]bool
	// ended is when the attempt ended the run, if it got so far.
	ended time.Time
}

// backlog is for a writer that is closed.
func (w *writer) backlog(resumptions int) *backlog {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := &backlog{key: w.rec.Key, rows: w.pending, doubtful: w.doubtful, resumptions: resumptions, unasked: map[int]bool{}, ended: w.status.Ended}
	for _, c := range w.status.Calls {
		if c.Started.IsZero() && (c.Kind == engine.KindQuestion || c.Kind == engine.KindFunction) {
			b.unasked[c.Seq] = true
		}
	}
	return b
}

// resolve drops the rows that the store has. It must be sure by now that the write will never land.
func (b *backlog) resolve(ctx context.Context, store Store) error {
	if b.doubtful == 0 {
		return nil
	}
	// A write is all or nothing, and each entry has its time, so one row tells. One with a head is never deleted.
	sample := b.rows[max(0, slices.IndexFunc(b.rows[:b.doubtful], func(row Row) bool { return row.Head != nil }))]
	stored, err := store.Rows(ctx, b.key, RowFilter{Seq: sample.Seq, Types: []engine.EventType{sample.Type}})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(stored, func(row Row) bool {
		return bytes.Equal(row.Head, sample.Head) && (row.Head != nil || bytes.Equal(row.Content, sample.Content))
	}) {
		b.rows = b.rows[b.doubtful:]
	}
	b.doubtful = 0
	return nil
}

// overtaken reports whether the run has had another attempt.
func (b *backlog) overtaken(ctx context.Context, store Store) (bool, error) {
	resumed, err := store.Rows(ctx, b.key, RowFilter{Types: []engine.EventType{entryResumed}})
	return len(resumed) > b.resumptions, err
}

// restore adds the backlog to a run that has just been claimed.
func (b *backlog) restore(lease context.Context, store Store, rec *Record) error {
	if b == nil || len(b.rows) == 0 {
		return nil
	}
	overtaken, err := b.overtaken(lease, store)
	if err != nil {
		return err
	}
	if overtaken || !rec.Resumable {
		return b.bill(lease, store)
	}
	if err := b.resolve(lease, store); err != nil {
		return err
	}
	b.rows = slices.DeleteFunc(b.rows, func(row Row) bool {
		return row.Type == engine.EventEnd || row.Type == engine.EntryCallEnd && b.unasked[row.Seq]
	})
	b.doubtful = len(b.rows)
	if err := store.Append(lease, *rec, b.rows); err != nil {
		return err
	}
	if slices.ContainsFunc(b.rows, func(row Row) bool { return slices.Contains(outcomeTypes, row.Type) }) {
		rec.Fruitless, rec.CutShort = 0, 0
	}
	b.rows, b.doubtful = nil, 0
	return nil
}

// giveUpOn bills the backlog once the run has gone on without it.
func (b *backlog) giveUpOn(lease context.Context, store Store, rec Record) error {
	if len(b.rows) == 0 {
		return nil
	}
	if !rec.State.Ended() {
		if overtaken, err := b.overtaken(lease, store); !overtaken {
			return err
		}
	}
	return b.bill(lease, store)
}

// bill keeps only the usage. It is tried once, since a bill must not count anything twice.
func (b *backlog) bill(lease context.Context, store Store) error {
	if err := b.resolve(lease, store); err != nil {
		return err
	}
	spent := b.spent()
	if b.rows = nil; len(spent) == 0 {
		return nil
	}
	return store.Charge(lease, b.key.Tenant, spent)
}

func (b *backlog) spent() (spent []Spending) {
	for _, row := range b.rows {
		if row.Spent != nil {
			spent = append(spent, *row.Spent)
		}
	}
	return spent
}

// billLater is for a run that nobody will take up. It waits until the old lease has run out.
func (m *Manager) billLater(b *backlog) {
	if len(b.spent()) == 0 {
		return
	}
	m.inBackground(func() {
		for len(b.rows) > 0 {
			select {
			case <-time.After(time.Second):
			case <-m.closing:
				return
			}
			lease := m.lease()
			if rec, err := m.cfg.Store.Find(lease, b.key); err == nil && !rec.State.Live() {
				_ = b.bill(lease, m.cfg.Store) // which keeps the rows if it is safe to try again
			}
		}
	})
}
