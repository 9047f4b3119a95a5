package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
)

// Create implements [runs.Store].
func (s *Store) Create(_ context.Context, run runs.Record, rows []runs.Row) error {
	owner, err := s.ownerFor(run)
	if err != nil {
		return err
	}
	key, record := run.Key, []byte(jsontext.Marshal(run))
	commit, used := s.commit.do, inUse
	if !run.State.Live() { // it is history being brought in, whose other copy is about to go
		commit, used = s.commit.doSynced, usedAt(cmp.Or(run.Used, time.Now()))
	}
	return commit(func(s session) (refusal, err error) {
		retries := run.Journal != key.ID && owner.Valid
		if retries {
			const query = `SELECT 1 FROM runs WHERE n IN (` + ofJournal + `) AND NOT ended LIMIT 1`
			if open, err := s.one(query, []any{key.Tenant, run.Journal}, new(int)); open || err != nil {
				return runs.ErrInUse, err
			}
		}
		var n int64
		added, err := s.one(`INSERT INTO runs (tenant, id, journal, dir, listed, started, used, ended, owner, kept, bytes, record)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT DO NOTHING RETURNING n`,
			[]any{key.Tenant, key.ID, run.Journal, run.Parent.Dir, !run.Unlisted, run.Started.UnixMilli(), used,
				run.State.Ended(), owner, run.Resumable, contentBytes(rows), record}, &n)
		if !added || err != nil {
			return runs.ErrExists, err
		}
		if err = s.insert(n, rows); err == nil && retries {
			err = s.markJournal(key.Tenant, run.Journal, inUse)
		}
		return nil, err
	})
}

// ofJournal selects the runs of the tenant $1 and the journal $2. Most journals
// have one run, which then needs no place in an index.
const ofJournal = `SELECT n FROM runs WHERE tenant = $1 AND id = $2 UNION ALL SELECT n FROM runs WHERE tenant = $1 AND journal = $2 AND journal <> id`

// ownerFor is this store for a live run, and nobody for any other.
func (s *Store) ownerFor(run runs.Record) (owner sql.NullString, err error) {
	if run.State.Live() {
		owner.String, err = s.owners.enlist()
		owner.Valid = true
	}
	return owner, err
}

func contentBytes(rows []runs.Row) (bytes int) {
	for _, row := range rows {
		bytes += len(row.Content) + len(row.Data)
	}
	return bytes
}

func (s session) insert(run int64, rows []runs.Row) error {
	stmt, err := s.statements.get(`INSERT INTO entries (run, type, seq, head, content, data) VALUES ($1, $2, $3, $4, $5, $6)`)
	for i := 0; i < len(rows) && err == nil; i++ {
		row := &rows[i]
		_, err = stmt.Exec(run, string(row.Type), row.Seq, orNull(row.Head), orNull(row.Content), orNull(row.Data))
	}
	return err
}

func orNull(blob []byte) any {
	if len(blob) == 0 {
		return nil
	}
	return blob
}

// Append implements [runs.Store].
func (s *Store) Append(_ context.Context, run runs.Record, rows []runs.Row) error {
	record := []byte(jsontext.Marshal(run))
	return s.commit.do(func(s session) (refusal, err error) {
		var n int64
		if owned, err := s.one(`SELECT n FROM runs WHERE tenant = $1 AND id = $2 AND owner = $3`, []any{run.Key.Tenant, run.Key.ID, s.owners.own()}, &n); !owned || err != nil {
			return runs.ErrInUse, err
		}
		err = s.exec(`UPDATE runs SET bytes = bytes + $2, record = $3 WHERE n = $1`, n, contentBytes(rows), record)
		if err == nil && !run.State.Live() {
			err = s.release(run)
		}
		if err == nil {
			err = s.insert(n, rows)
		}
		return nil, err
	})
}

// release leaves a run without an owner.
func (s session) release(run runs.Record) error {
	if err := s.exec(`UPDATE runs SET owner = NULL, ended = $3 WHERE tenant = $1 AND id = $2`, run.Key.Tenant, run.Key.ID, run.State.Ended()); err != nil {
		return err
	}
	return s.markJournal(run.Key.Tenant, run.Journal, usedAt(time.Now()))
}

// inUse is the time of last use of a journal that has a live run. It hides the journal from pruning.
var inUse sql.NullInt64

func usedAt(t time.Time) sql.NullInt64 { return sql.NullInt64{Int64: t.UnixMilli(), Valid: true} }

// markJournal gives the runs of a journal one age, since each needs the answers of the others.
func (s session) markJournal(tenant, journal string, used sql.NullInt64) error {
	return s.exec(`UPDATE runs SET used = CASE WHEN owner IS NULL THEN $3 END WHERE n IN (`+ofJournal+`)`, tenant, journal, used)
}

// Claim implements [runs.Store].
func (s *Store) Claim(_ context.Context, key runs.Key) (run runs.Record, err error) {
	owner, err := s.owners.enlist()
	if err != nil {
		return run, err
	}
	err = s.commit.do(func(s session) (refusal, err error) {
		found, err := s.records(`WHERE tenant = $1 AND id = $2`, key.Tenant, key.ID)
		switch {
		case len(found) == 0 || err != nil:
			return runs.ErrNotFound, err
		case found[0].State != runs.Interrupted:
			return runs.ErrInUse, nil
		}
		run = found[0]
		run.State = runs.Running
		err = s.exec(`UPDATE runs SET owner = $3, record = $4 WHERE tenant = $1 AND id = $2`, key.Tenant, key.ID, owner, []byte(jsontext.Marshal(run)))
		if err == nil {
			err = s.markJournal(key.Tenant, run.Journal, inUse)
		}
		return nil, err
	})
	return run, err
}

// Signal implements [runs.Store].
func (s *Store) Signal(_ context.Context, key runs.Key) error {
	return s.commit.do(func(s session) (refusal, err error) {
		return nil, s.exec(`UPDATE runs SET signalled = 1 WHERE tenant = $1 AND id = $2`, key.Tenant, key.ID)
	})
}

// Forget implements [runs.Store].
func (s *Store) Forget(_ context.Context, keys []runs.Key) error {
	defer s.commit.scrub(true)
	return s.commit.do(func(s session) (refusal, err error) {
		var found []int64
		for _, key := range keys {
			var n int64
			var owner string
			known, err := s.one(`SELECT n, coalesce(owner, '') FROM runs WHERE tenant = $1 AND id = $2`, []any{key.Tenant, key.ID}, &n, &owner)
			if err != nil || s.owners.alive(owner) {
				return runs.ErrInUse, err
			}
			if known {
				found = append(found, n)
			}
		}
		for i := 0; i < len(found) && err == nil; i++ {
			err = s.forget(found[i])
		}
		return nil, err
	})
}
