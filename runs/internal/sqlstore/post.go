package sqlstore

import (
	"context"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// Post implements [runs.Store].
func (s *Store) Post(_ context.Context, key runs.Key, row runs.Row) (posted bool, err error) {
	err = s.do(func(t *transaction) (refusal, err error) {
		// This changes nothing. It locks the run, so that the next query sees every earlier reply and outcome.
		var n int64
		posted, err = one(t, `UPDATE runs SET asking = asking WHERE tenant = $1 AND id = $2 AND kept AND NOT ended RETURNING n`, byKey(key), &n)
		if !posted || err != nil {
			return nil, err
		}
		rows := []runs.Row{row}
		posted, err = one(t, `UPDATE runs SET bytes = bytes + $2, asking = CASE WHEN asking > 0 THEN asking - 1 ELSE 0 END
			WHERE n = $1 AND NOT EXISTS (SELECT 1 FROM entries WHERE run = $1 AND ref > $3 AND seq = $4 AND type IN ($5, $6, $7)) RETURNING n`,
			[]any{n, contentBytes(rows), row.Ref, row.Seq, string(row.Type), string(engine.EntryCallEnd), string(engine.EntryCall)}, &n)
		if !posted || err != nil {
			return nil, err
		}
		t.add(key.Tenant, n, rows)
		// Earlier mail is updated, so that an owner who is just taking it waits for this reply.
		return nil, t.Exec(`INSERT INTO mail VALUES ($1) ON CONFLICT (run) DO UPDATE SET run = excluded.run`, n)
	})
	return posted && err == nil, err
}

// Posted implements [runs.Store]. When there is no mail it only reads.
func (s *Store) Posted(ctx context.Context) (keys []runs.Key, err error) {
	// The mail of runs that have ended goes too.
	const taken = ` FROM mail WHERE (SELECT owner = $1 OR ended FROM runs WHERE n = run)`
	read := s.db.Reader(ctx)
	if some, err := one(read, `SELECT 1`+taken+` LIMIT 1`, []any{read.Owner().Name}, new(int)); !some {
		return nil, err
	}
	err = s.do(func(t *transaction) (refusal, err error) {
		const query = `DELETE` + taken + ` RETURNING (SELECT tenant FROM runs WHERE n = run), (SELECT id FROM runs WHERE n = run)`
		keys, err = all(t, query, []any{t.Owner().Name}, keyFields)
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// Signalled implements [runs.Store].
func (s *Store) Signalled(ctx context.Context) ([]runs.Key, error) {
	read := s.db.Reader(ctx)
	return all(read, `SELECT tenant, id FROM runs WHERE owner = $1 AND signalled = TRUE`, []any{read.Owner().Name}, keyFields)
}
