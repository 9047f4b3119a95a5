package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
)

// An ownedRun is one taking of a run by an owner.
type ownedRun struct {
	n int64
	// uncounted is the bytes of its latest content, which the table does not have yet. Counting
	// each append would rewrite the tenant's sums every time. A crash leaves the count that much short.
	uncounted int64
}

const maxUncounted = 16 << 10

// take commits a change that gives the store the run whose number it sets, unless ctx has ended.
func (s *Store) take(ctx context.Context, key runs.Key, change func(*transaction, *int64) (refusal, err error)) error {
	if err := s.db.Enlist(); err != nil {
		return unavailable(err)
	}
	var owner *Owner
	var n int64
	err := s.do(func(t *transaction) (refusal, err error) {
		owner = t.Owner()
		if ctx.Err() != nil {
			return context.Cause(ctx), nil
		}
		return change(t, &n)
	})
	if err == nil {
		owner.runs.Store(key, &ownedRun{n: n})
	}
	return err
}

// Create implements [runs.Store].
func (s *Store) Create(ctx context.Context, run runs.Record, rows []runs.Row) error {
	key, record := run.Key, []byte(jsontext.Marshal(run))
	insert := func(t *transaction, n *int64, owner any, used sql.NullInt64) (refusal, err error) {
		added, err := one(t, `INSERT INTO runs (tenant, id, journal, dir, name, listed, started, used, ended, state, asking, owner, kept, bytes, record)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) ON CONFLICT DO NOTHING RETURNING n`,
			byKey(key, Text(run.Journal), Text(run.Parent.Dir), Fold(run.Name), !run.Unlisted, run.Started.UnixMilli(), used,
				run.State.Ended(), string(run.State), run.OpenQuestions, owner, run.Resumable, contentBytes(rows), record), n)
		if !added || err != nil {
			return runs.ErrExists, err
		}
		t.add(key.Tenant, *n, rows)
		return nil, nil
	}
	if !run.State.Live() { // it is history being brought in, whose other copy is about to go
		return s.commit(&write{synced: true, change: func(t *transaction) (refusal, err error) {
			return insert(t, new(int64), nil, usedAt(cmp.Or(run.Used, time.Now())))
		}})
	}
	return s.take(ctx, key, func(t *transaction, n *int64) (refusal, err error) {
		if run.Journal == key.ID {
			return insert(t, n, t.Owner().Name, inUse)
		}
		if err := t.Lock(key.Tenant, run.Journal); err != nil {
			return nil, err
		}
		var all, open, kept int
		const query = `SELECT count(*), count(*) FILTER (WHERE NOT ended), count(*) FILTER (WHERE kept) FROM runs WHERE n IN (` + ofJournal + `)`
		if _, err := one(t, query, []any{key.Tenant, Text(run.Journal)}, &all, &open, &kept); open > 0 || err != nil {
			return runs.ErrInUse, err
		} else if all > 0 && kept == 0 { // it has been deleted since the retry was planned
			return runs.ErrNoContent, nil
		}
		if refusal, err := insert(t, n, t.Owner().Name, inUse); refusal != nil {
			return refusal, err
		}
		return nil, t.markJournal(key.Tenant, run.Journal, inUse)
	})
}

// Fold returns a name as searches compare it: in one case, whatever the database thinks of letters.
func Fold(name string) []byte { return append([]byte{}, strings.ToLower(strings.ToUpper(name))...) }

// ofJournal selects the runs of the tenant $1 and the journal $2. Most journals
// have one run, which then needs no place in an index.
const ofJournal = `SELECT n FROM runs WHERE tenant = $1 AND id = $2 UNION ALL SELECT n FROM runs WHERE tenant = $1 AND journal = $2 AND journal <> id`

func contentBytes(rows []runs.Row) (bytes int64) {
	for i := range rows {
		bytes += int64(len(rows[i].Content) + len(rows[i].Data))
	}
	return bytes
}

const insertEntries = `INSERT INTO entries (run, type, seq, head, content, data) VALUES ()`

// add gives a run rows, and the ledger their usage.
func (t *transaction) add(tenant string, run int64, rows []runs.Row) {
	for i := range rows {
		row := &rows[i]
		t.entries = append(t.entries, []any{run, string(row.Type), int64(row.Seq), orNull(row.Head), orNull(row.Content), orNull(row.Data)})
		t.ledger.add(tenant, row.Spent)
	}
}

func orNull(blob []byte) []byte {
	if len(blob) == 0 {
		return nil
	}
	return blob
}

// If a run has another owner after all, as when someone has deleted the lock file
// of this one, its record would be null. The database then refuses the transaction.
const updateRecord = `UPDATE runs SET state = $3, asking = $4, bytes = bytes + $5, record = CASE WHEN owner = $2 THEN $6 END WHERE n = $1`

// Append implements [runs.Store]. It asks the database nothing, so a batch takes one round trip.
func (s *Store) Append(ctx context.Context, run runs.Record, rows []runs.Row) error {
	record := []byte(jsontext.Marshal(run))
	var owner *Owner
	var owned *ownedRun
	var uncounted int64
	err := s.together(&write{blind: true, change: func(t *transaction) (refusal, err error) {
		owner = t.Owner()
		found, ok := owner.runs.Load(run.Key)
		if ctx.Err() != nil {
			return context.Cause(ctx), nil
		} else if !ok {
			return runs.ErrInUse, nil
		}
		owned = found.(*ownedRun)
		var counted int64
		uncounted = owned.uncounted + contentBytes(rows)
		if uncounted > maxUncounted || run.State != runs.Running {
			counted, uncounted = uncounted, 0
		}
		t.records = append(t.records, []any{owned.n, owner.Name, string(run.State), int64(run.OpenQuestions), counted, record})
		t.add(run.Key.Tenant, owned.n, rows)
		if !run.State.Live() {
			t.released = append(t.released, &run)
		}
		return nil, nil
	}})
	if err != nil {
		return err
	}
	owned.uncounted = uncounted
	if !run.State.Live() {
		owner.runs.CompareAndDelete(run.Key, owned) // unless it has been claimed again already
	}
	return nil
}

// release leaves a run without an owner.
func (t *transaction) release(run *runs.Record) error {
	if err := t.Exec(`UPDATE runs SET owner = NULL, ended = $3 WHERE tenant = $1 AND id = $2`, byKey(run.Key, run.State.Ended())...); err != nil {
		return err
	}
	return t.markJournal(run.Key.Tenant, run.Journal, usedAt(time.Now()))
}

// inUse is the time of last use of a journal that has a live run. It hides the journal from pruning.
var inUse sql.NullInt64

func usedAt(t time.Time) sql.NullInt64 { return sql.NullInt64{Int64: t.UnixMilli(), Valid: true} }

// markJournal gives the runs of a journal one age, since each needs the answers of the others.
func (t *transaction) markJournal(tenant, journal string, used sql.NullInt64) error {
	return t.Exec(`UPDATE runs SET used = CASE WHEN owner IS NULL THEN CAST($3 AS BIGINT) END WHERE n IN (`+ofJournal+`)`, tenant, Text(journal), used)
}

// locked returns a run, or nil, with its journal locked: nobody else can then take, retry or prune it.
func (t *transaction) locked(key runs.Key) (*stored, error) {
	var journal Text
	known, err := one(t, `SELECT journal FROM runs WHERE tenant = $1 AND id = $2`, byKey(key), &journal)
	if !known || err != nil {
		return nil, err
	}
	if err := t.Lock(key.Tenant, string(journal)); err != nil {
		return nil, err
	}
	found, err := records(t, `WHERE tenant = $1 AND id = $2`, byKey(key)...)
	if len(found) == 0 || err != nil {
		return nil, err
	}
	return &found[0], nil
}

// Claim implements [runs.Store].
func (s *Store) Claim(ctx context.Context, key runs.Key) (run runs.Record, err error) {
	err = s.take(ctx, key, func(t *transaction, n *int64) (refusal, err error) {
		found, err := t.locked(key)
		switch {
		case found == nil:
			return runs.ErrNotFound, err
		case found.State != runs.Interrupted:
			return runs.ErrInUse, nil
		}
		run, *n = found.Record, found.n
		run.State = runs.Running
		err = t.Exec(`UPDATE runs SET owner = $2, state = $3, record = $4 WHERE n = $1`, *n, t.Owner().Name, string(run.State), []byte(jsontext.Marshal(run)))
		if err == nil {
			err = t.markJournal(key.Tenant, run.Journal, inUse)
		}
		return nil, err
	})
	return run, err
}

// Signal implements [runs.Store].
func (s *Store) Signal(_ context.Context, key runs.Key) error {
	return s.do(func(t *transaction) (refusal, err error) {
		return nil, t.Exec(`UPDATE runs SET signalled = TRUE WHERE tenant = $1 AND id = $2`, byKey(key)...)
	})
}

// Forget implements [runs.Store].
func (s *Store) Forget(_ context.Context, keys []runs.Key) error {
	return s.do(func(t *transaction) (refusal, err error) {
		var known []int64
		for _, key := range keys {
			found, err := t.locked(key)
			if err != nil {
				return nil, err
			} else if found == nil {
				continue
			}
			journal, err := records(t, `WHERE n IN (`+ofJournal+`) AND NOT ended`, key.Tenant, Text(found.Journal))
			if err != nil || slices.ContainsFunc(journal, func(run stored) bool { return run.State.Live() }) {
				return runs.ErrInUse, err
			}
			known = append(known, found.n)
		}
		for i := 0; i < len(known) && err == nil; i++ {
			err = t.forget(known[i])
		}
		return nil, err
	})
}
