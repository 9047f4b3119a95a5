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
	alive := map[string]bool{"": false}
	// An owner may end a run and exit between the reading of the run and that of its
	// lock. Only what is read after an owner was seen dead is its last word.
	for again := true; again && err == nil; {
		found, again = nil, false
		err = s.each(`SELECT tenant, id, coalesce(owner, ''), signalled, kept, record FROM runs `+clause, args, func(rows *sql.Rows) error {
			run, owner, err := scanRecord(rows)
			if _, known := alive[owner]; !known {
				alive[owner] = s.owners.alive(owner)
				again = again || !alive[owner]
			}
			if run.State.Live() && !alive[owner] {
				run.State = runs.Interrupted
			}
			found = append(found, run)
			return err
		})
	}
	return found, err
}

func scanRecord(rows *sql.Rows) (run runs.Record, owner string, err error) {
	var kept bool
	var record sql.RawBytes
	if err := rows.Scan(&run.Key.Tenant, &run.Key.ID, &owner, &run.Signalled, &kept, &record); err != nil {
		return run, "", err
	}
	if err := json.Unmarshal(record, &run); err != nil {
		return run, "", fmt.Errorf("the record of run %.80q cannot be read: %w", run.Key.ID, ErrDamaged)
	}
	run.Resumable = kept
	return run, owner, nil
}

// Find implements [runs.Store].
func (s *Store) Find(ctx context.Context, key runs.Key) (runs.Record, error) {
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

// deadOwners returns those that died with runs. It goes from owner to owner, so
// that it never reads the runs of those that are alive.
func (s session) deadOwners() (dead []string, err error) {
	for owner := ""; ; {
		if more, err := s.one(`SELECT owner FROM runs WHERE owner > $1 ORDER BY owner LIMIT 1`, []any{owner}, &owner); !more || err != nil {
			return dead, err
		}
		if !s.owners.alive(owner) {
			dead = append(dead, owner)
		}
	}
}

func (s session) interrupted(filter runs.Filter) (found []runs.Record, total int, err error) {
	dead, err := s.deadOwners()
	if err != nil {
		return nil, 0, err
	}
	found, err = s.records(`WHERE n IN (SELECT n FROM runs INDEXED BY runs_interrupted WHERE owner IS NULL AND NOT ended AND listed
		UNION ALL SELECT n FROM runs WHERE owner IN (SELECT value FROM json_each($1)) AND listed)`, string(jsontext.Marshal(dead)))
	found = slices.DeleteFunc(found, func(run runs.Record) bool { return filter.Tenant != "" && run.Key.Tenant != filter.Tenant })
	slices.SortFunc(found, func(a, b runs.Record) int { return b.Started.Compare(a.Started) })
	return found, len(found), err
}

// Rows implements [runs.Store].
func (s *Store) Rows(ctx context.Context, key runs.Key, filter runs.RowFilter) (found []runs.Row, err error) {
	const query = `SELECT ref, type, seq, head, content, length(data) IS NOT NULL, CASE WHEN $8 THEN data END FROM entries
		WHERE run = (SELECT n FROM runs WHERE tenant = $1 AND id = $2) AND ref > $3 AND ($4 = 0 OR seq = $4) AND type <> $5
			AND ($6 IN ('null', '[]') OR type IN (SELECT value FROM json_each($6)))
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
	err = s.reading(ctx).each(`SELECT tenant, id FROM runs WHERE owner = $1 AND signalled = 1`, []any{s.owners.own()}, func(rows *sql.Rows) error {
		keys = append(keys, runs.Key{})
		return rows.Scan(&keys[len(keys)-1].Tenant, &keys[len(keys)-1].ID)
	})
	return keys, err
}
