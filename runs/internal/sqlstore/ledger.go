package sqlstore

import (
	"context"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// A ledger is what one transaction adds to the table of usage.
type ledger map[account]engine.Usage

type account struct {
	tenant, model string
	hour          int64
}

func (l *ledger) add(tenant string, spent *runs.Spending) {
	if spent == nil {
		return
	}
	if *l == nil {
		*l = ledger{}
	}
	to := account{tenant, spent.Model, spent.Time.Truncate(time.Hour).UnixMilli()}
	(*l)[to] = (*l)[to].Add(spent.Usage)
}

const addUsage = `INSERT INTO usage (tenant, hour, model, input, output, cached, cost) VALUES ()
	ON CONFLICT (tenant, hour, model, writer) DO UPDATE SET input = usage.input + excluded.input,
		output = usage.output + excluded.output, cached = usage.cached + excluded.cached, cost = usage.cost + excluded.cost`

func (l ledger) rows() (rows [][]any) {
	for to, u := range l {
		rows = append(rows, []any{to.tenant, to.hour, Text(to.model), u.InputTokens, u.OutputTokens, u.CachedTokens, int64(u.Cost)})
	}
	return rows
}

// Charge implements [runs.Store].
func (s *Store) Charge(_ context.Context, tenant string, spent []runs.Spending) error {
	return s.together(&write{blind: true, change: func(t *transaction) (refusal, err error) {
		for i := range spent {
			t.ledger.add(tenant, &spent[i])
		}
		return nil, nil
	}})
}

// Usage implements [runs.Store].
func (s *Store) Usage(ctx context.Context, tenant string, from, to time.Time) ([]engine.Usage, error) {
	const query = `SELECT model, CAST(sum(input) AS BIGINT), CAST(sum(output) AS BIGINT), CAST(sum(cached) AS BIGINT), CAST(sum(cost) AS BIGINT)
		FROM usage WHERE tenant = $1 AND hour >= $2 AND hour < $3 GROUP BY model ORDER BY model`
	return all(s.db.Reader(ctx), query, []any{tenant, from.UnixMilli(), to.UnixMilli()}, func(u *engine.Usage) []any {
		return []any{(*Text)(&u.Model), &u.InputTokens, &u.OutputTokens, &u.CachedTokens, (*int64)(&u.Cost)}
	})
}

// pruneLedger removes a day of what is too old, and reports whether there was any.
func (s *Store) pruneLedger(ctx context.Context, age time.Duration) (more bool, err error) {
	since := time.Now().Add(-age).Truncate(time.Hour).UnixMilli()
	var oldest int64
	if due, err := one(s.db.Reader(ctx), `SELECT hour FROM usage WHERE hour < $1 ORDER BY hour LIMIT 1`, []any{since}, &oldest); !due || err != nil {
		return false, err
	}
	return true, s.pruning(func(t *transaction) error {
		return t.Exec(`DELETE FROM usage WHERE hour < $1`, min(since, oldest+24*time.Hour.Milliseconds()))
	})
}
