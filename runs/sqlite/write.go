package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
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
	key, record, used := run.Key, []byte(jsontext.Marshal(run)), time.Now()
	if !run.State.Live() { // it is history that is being brought in
		used = cmp.Or(run.Ended, run.Started, used)
	}
	return s.commit.do(func(s session) (refusal, err error) {
		retries := run.Journal != key.ID && owner.Valid
		if retries {
			if open, err := s.one(`SELECT 1 FROM runs WHERE n IN (`+ofJournal+`) AND NOT ended LIMIT 1`, []any{key.Tenant, run.Journal}, new(int)); open || err != nil {
				return runs.ErrInUse, err
			}
		}
		var n int64
		added, err := s.one(`INSERT INTO runs (tenant, id, journal, dir, listed, started, used, ended, owner, kept, bytes, record)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT DO NOTHING RETURNING n`,
			[]any{key.Tenant, key.ID, run.Journal, run.Parent.Dir, !run.Unlisted, run.Started.UnixMilli(), used.UnixMilli(),
				run.State.Ended(), owner, run.Resumable, contentBytes(rows), record}, &n)
		if !added || err != nil {
			return runs.ErrExists, err
		}
		if retries {
			err = s.touchJournal(run, used)
		}
		return nil, cmp.Or(err, s.insert(n, rows))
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
	stmt, err := s.prepare(`INSERT INTO entries (run, type, seq, head, content, data) VALUES ($1, $2, $3, $4, $5, $6)`)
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
		args := []any{run.Key.Tenant, run.Key.ID, s.owners.own(), contentBytes(rows), record}
		query := `UPDATE runs SET bytes = bytes + $4, record = $5 WHERE tenant = $1 AND id = $2 AND owner = $3 RETURNING n`
		if !run.State.Live() {
			args = append(args, time.Now().UnixMilli(), run.State.Ended())
			query = `UPDATE runs SET bytes = bytes + $4, record = $5, used = $6, ended = $7, owner = NULL
				WHERE tenant = $1 AND id = $2 AND owner = $3 RETURNING n`
		}
		var n int64
		if owned, err := s.one(query, args, &n); !owned || err != nil {
			return runs.ErrInUse, err
		}
		if !run.State.Live() && run.Journal != run.Key.ID {
			err = s.touchJournal(run, time.Now())
		}
		return nil, cmp.Or(err, s.insert(n, rows))
	})
}

// touchJournal keeps the runs that a run retries for as long as itself.
func (s session) touchJournal(run runs.Record, used time.Time) error {
	return s.exec(`UPDATE runs SET used = $3 WHERE n IN (`+ofJournal+`)`, run.Key.Tenant, run.Journal, used.UnixMilli())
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
		return nil, s.exec(`UPDATE runs SET owner = $3, used = $4, record = $5 WHERE tenant = $1 AND id = $2`,
			key.Tenant, key.ID, owner, time.Now().UnixMilli(), []byte(jsontext.Marshal(run)))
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
func (s *Store) Forget(ctx context.Context, keys []runs.Key) error {
	err := s.commit.do(func(s session) (refusal, err error) {
		for _, key := range keys {
			found, err := s.records(`WHERE tenant = $1 AND id = $2`, key.Tenant, key.ID)
			if err != nil || slices.ContainsFunc(found, isLive) {
				return runs.ErrInUse, err
			}
		}
		for i := 0; i < len(keys) && err == nil; i++ {
			err = s.forget(keys[i])
		}
		return nil, err
	})
	if err == nil {
		// The write-ahead log still has the content. This fails only if another process is reading, whose checkpoint then does it.
		_ = s.reading(ctx).exec(`PRAGMA wal_checkpoint(truncate)`)
	}
	return err
}

func isLive(run runs.Record) bool { return run.State.Live() }

func (s session) forget(key runs.Key) error {
	var n int64
	if found, err := s.one(`UPDATE runs SET kept = 0, bytes = 0 WHERE tenant = $1 AND id = $2 RETURNING n`, []any{key.Tenant, key.ID}, &n); !found || err != nil {
		return err
	}
	if err := s.exec(`DELETE FROM entries WHERE run = $1 AND head IS NULL`, n); err != nil {
		return err
	}
	return s.exec(`UPDATE entries SET content = NULL, data = NULL WHERE run = $1 AND content IS NOT NULL`, n)
}
