package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
)

// records returns the runs that a clause picks, each in the state that it is in now.
func (s session) records(clause string, args ...any) (found []runs.Record, err error) {
	alive := map[string]bool{}
	err = s.each(`SELECT tenant, id, coalesce(owner, ''), signalled, kept, record FROM runs `+clause, args, func(rows *sql.Rows) error {
		var run runs.Record
		var owner string
		var kept bool
		var record sql.RawBytes
		if err := rows.Scan(&run.Key.Tenant, &run.Key.ID, &owner, &run.Signalled, &kept, &record); err != nil {
			return err
		}
		if err := json.Unmarshal(record, &run); err != nil {
			return fmt.Errorf("%w: the record of run %.80q cannot be read", ErrDamaged, run.Key.ID)
		}
		if run.Resumable = kept; run.State.Live() {
			if _, known := alive[owner]; !known {
				alive[owner] = s.owners.alive(owner)
			}
			if !alive[owner] {
				run.State = runs.Interrupted
			}
		}
		found = append(found, run)
		return nil
	})
	return found, err
}

// Find implements [runs.Store].
func (s *Store) Find(ctx context.Context, key runs.Key) (runs.Record, error) {
	find := func() (runs.Record, error) {
		found, err := s.reading(ctx).records(`WHERE tenant = $1 AND id >= $2 AND id < $3 ORDER BY id LIMIT 2`, key.Tenant, key.ID, key.ID+"\xff")
		switch {
		case err != nil:
			return runs.Record{}, err
		case len(found) == 0 || key.ID == "":
			return runs.Record{}, runs.ErrNotFound
		case len(found) > 1 && found[0].Key != key:
			return runs.Record{}, runs.ErrAmbiguous
		}
		return found[0], nil
	}
	run, err := find()
	if run.State == runs.Interrupted {
		// Its owner may have ended it, and gone, between the reading of its record and that of the lock.
		return find()
	}
	return run, err
}

// List implements [runs.Store].
func (s *Store) List(ctx context.Context, filter runs.Filter) (found []runs.Record, total int, err error) {
	read := s.reading(ctx)
	switch {
	case filter.Interrupted:
		return read.interrupted(filter)
	case filter.Journal != "":
		found, err = read.records(`WHERE n IN (`+ofJournal+`) ORDER BY n DESC`, filter.Tenant, filter.Journal)
		return found, len(found), err
	}
	started, n := int64(math.MaxInt64), int64(0)
	if filter.Before != "" {
		if known, err := read.one(`SELECT started, n FROM runs WHERE tenant = $1 AND id = $2`, []any{filter.Tenant, filter.Before}, &started, &n); !known {
			return nil, 0, cmp.Or(err, runs.ErrNotFound)
		}
	}
	clause, args := `WHERE tenant = $1 AND listed AND (started, n) < ($2, $3)`, []any{filter.Tenant, started, n, cmp.Or(filter.Limit, -1)}
	if filter.Dir != "" {
		clause, args = clause+` AND dir = $5`, append(args, filter.Dir)
	}
	if found, err = read.records(clause+` ORDER BY started DESC, n DESC LIMIT $4`, args...); err == nil {
		_, err = read.one(`SELECT listed FROM tenants WHERE tenant = $1`, []any{filter.Tenant}, &total)
	}
	return found, total, err
}

// interrupted goes from owner to owner, so that it never reads the runs of those that are alive.
func (s session) interrupted(filter runs.Filter) (found []runs.Record, total int, err error) {
	found, err = s.records(`WHERE owner IS NULL AND NOT ended`)
	for owner := ""; err == nil; {
		var more bool
		if more, err = s.one(`SELECT owner FROM runs WHERE owner > $1 AND NOT ended ORDER BY owner LIMIT 1`, []any{owner}, &owner); !more {
			break
		}
		if !s.owners.alive(owner) {
			var left []runs.Record
			left, err = s.records(`WHERE owner = $1 AND NOT ended`, owner)
			found = append(found, left...)
		}
	}
	found = slices.DeleteFunc(found, func(run runs.Record) bool { return filter.Tenant != "" && run.Key.Tenant != filter.Tenant })
	slices.SortFunc(found, func(a, b runs.Record) int { return b.Started.Compare(a.Started) })
	return found, len(found), err
}

// Rows implements [runs.Store].
func (s *Store) Rows(ctx context.Context, key runs.Key, filter runs.RowFilter) (found []runs.Row, err error) {
	const query = `SELECT ref, type, seq, head, content, length(data) IS NOT NULL, CASE WHEN $8 THEN data END FROM entries
		WHERE run = (SELECT n FROM runs WHERE tenant = $1 AND id = $2) AND ref > $3 AND ($4 = 0 OR seq = $4) AND type <> $5
			AND ($6 = 'null' OR type IN (SELECT value FROM json_each($6)))
		ORDER BY ref LIMIT $7`
	args := []any{key.Tenant, key.ID, filter.After, filter.Seq, string(filter.Skip), string(jsontext.Marshal(filter.Types)), cmp.Or(filter.Limit, -1), filter.WithData}
	err = s.reading(ctx).each(query, args, func(rows *sql.Rows) error {
		var row runs.Row
		err := rows.Scan(&row.Ref, &row.Type, &row.Seq, &row.Head, &row.Content, &row.HasData, &row.Data)
		found = append(found, row)
		return err
	})
	return found, err
}

// Data implements [runs.Store].
func (s *Store) Data(ctx context.Context, ref int64) (data []byte, err error) {
	if _, err = s.reading(ctx).one(`SELECT data FROM entries WHERE ref = $1`, []any{ref}, &data); data == nil {
		err = cmp.Or(err, runs.ErrNoContent)
	}
	return data, err
}

// Signalled implements [runs.Store].
func (s *Store) Signalled(ctx context.Context) (keys []runs.Key, err error) {
	err = s.reading(ctx).each(`SELECT tenant, id FROM runs WHERE owner = $1 AND signalled = 1 AND NOT ended`, []any{s.owners.own()}, func(rows *sql.Rows) error {
		keys = append(keys, runs.Key{})
		return rows.Scan(&keys[len(keys)-1].Tenant, &keys[len(keys)-1].ID)
	})
	return keys, err
}
