package sqlite

import (
	"context"
	"database/sql"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// Post implements [runs.Store].
func (s *Store) Post(_ context.Context, key runs.Key, row runs.Row) (posted bool, err error) {
	err = s.commit.do(func(s session) (refusal, err error) {
		var n int64
		posted, err = s.one(`UPDATE runs SET bytes = bytes + $3 WHERE tenant = $1 AND id = $2 AND kept AND NOT ended
			AND NOT EXISTS (SELECT 1 FROM entries WHERE run = n AND seq = $4 AND type IN ($5, $6)) RETURNING n`,
			[]any{key.Tenant, key.ID, contentBytes([]runs.Row{row}), row.Seq, string(row.Type), string(engine.EntryCallEnd)}, &n)
		if err == nil && posted {
			err = s.insert(n, []runs.Row{row})
		}
		if err == nil && posted {
			err = s.exec(`INSERT INTO mail VALUES ($1) ON CONFLICT DO NOTHING`, n)
		}
		return nil, err
	})
	return posted && err == nil, err
}

// Posted implements [runs.Store]. When there is no mail it only reads.
func (s *Store) Posted(ctx context.Context) (keys []runs.Key, err error) {
	// Mail that nobody owns goes too: whoever takes such a run up reads all of its log.
	const taken = ` FROM mail CROSS JOIN runs ON n = run WHERE coalesce(owner, $1) = $1`
	own := []any{s.owners.own()}
	if some, err := s.reading(ctx).one(`SELECT 1`+taken+` LIMIT 1`, own, new(int)); !some {
		return nil, err
	}
	err = s.commit.do(func(s session) (refusal, err error) {
		keys = nil // from a try that was undone
		err = s.each(`SELECT tenant, id`+taken+` AND owner IS NOT NULL`, own, func(rows *sql.Rows) error {
			keys = append(keys, runs.Key{})
			return rows.Scan(&keys[len(keys)-1].Tenant, &keys[len(keys)-1].ID)
		})
		if err == nil {
			err = s.exec(`DELETE FROM mail WHERE run IN (SELECT run`+taken+`)`, own...)
		}
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}
