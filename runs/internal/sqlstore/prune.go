package sqlstore

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/corral-run/corral/runs"
)

// One transaction prunes up to so many runs, for about so long, so that it holds up no writer for long.
const (
	pruneBatch = 200
	pruneTime  = 250 * time.Millisecond
)

// A holding is what one tenant has.
type holding struct {
	tenant string
	idle   int // runs whose journal has no live one
	bytes  int64
	// When the longest unused of those was used: of those with content, and of those without.
	oldestKept, oldestBare sql.NullInt64
}

const holdings = `SELECT tenant, idle, bytes,
	(SELECT min(used) FROM runs WHERE tenant = tenants.tenant AND kept = TRUE AND used IS NOT NULL),
	(SELECT min(used) FROM runs WHERE tenant = tenants.tenant AND kept = FALSE AND used IS NOT NULL) FROM tenants`

func (h *holding) fields() []any {
	return []any{&h.tenant, &h.idle, &h.bytes, &h.oldestKept, &h.oldestBare}
}

// Prune implements [runs.Store]. When nothing is due it only reads.
func (s *Store) Prune(ctx context.Context, keep runs.Retention) (more bool, err error) {
	released, err := s.releaseAbandoned(ctx)
	if err != nil {
		return false, err
	}
	if more, err = s.pruneLedger(ctx, keep.UsageAge); err != nil {
		return false, err
	}
	more = more || released
	held, err := all(s.db.Reader(ctx), holdings, nil, (*holding).fields)
	sizes := make([]int64, len(held))
	for i := range held {
		sizes[i] = held[i].bytes
	}
	now := time.Now()
	limit := limits{
		share: fairShare(sizes, keep.ContentBytes), maxRuns: keep.RecordCount,
		contentSince: now.Add(-keep.ContentAge).UnixMilli(), recordsSince: now.Add(-keep.RecordAge).UnixMilli(),
	}
	for i := 0; i < len(held) && err == nil; i++ {
		if limit.recordsDue(held[i]) || limit.contentDue(held[i]) {
			err = s.pruning(func(t *transaction) error {
				left, err := t.prune(held[i].tenant, limit)
				more = more || left
				return err
			})
		}
	}
	return more, err
}

// pruning commits a step of pruning. Stores take turns at that, since it locks many
// journals in no order, and since two that pruned at once would remove too much.
func (s *Store) pruning(step func(*transaction) error) error {
	return s.do(func(t *transaction) (refusal, err error) {
		if err = t.Lock("", ""); err == nil {
			err = step(t)
		}
		return nil, err
	})
}

// releaseAbandoned takes runs from their dead owners. Their age starts now, since
// nothing says when those died.
func (s *Store) releaseAbandoned(ctx context.Context) (more bool, err error) {
	dead, err := deadOwners(s.db.Reader(ctx))
	if len(dead) == 0 || err != nil {
		return false, err
	}
	return true, s.pruning(func(t *transaction) error {
		keys, err := all(t, `SELECT tenant, id FROM runs WHERE owner = $1 LIMIT $2`, []any{dead[0], pruneBatch}, keyFields)
		for i, began := 0, time.Now(); i < len(keys) && err == nil && time.Since(began) < pruneTime; i++ {
			var run *stored
			if run, err = t.locked(keys[i]); run != nil && run.owner == dead[0] { // or it has just been claimed
				err = t.release(&run.Record)
			}
		}
		return err
	})
}

// fairShare returns the highest cap on each total that keeps their sum within limit.
func fairShare(totals []int64, limit int64) int64 {
	for i, total := range slices.Sorted(slices.Values(totals)) {
		if share := limit / int64(len(totals)-i); total > share {
			return share
		}
		limit -= total
	}
	return math.MaxInt64
}

// limits are what each tenant may keep.
type limits struct {
	share                      int64 // bytes
	maxRuns                    int
	contentSince, recordsSince int64
}

func (l limits) recordsDue(h holding) bool {
	return h.idle > l.maxRuns || before(h.oldestKept, l.recordsSince) || before(h.oldestBare, l.recordsSince)
}

func (l limits) contentDue(h holding) bool {
	return h.oldestKept.Valid && h.bytes > l.share || before(h.oldestKept, l.contentSince)
}

func before(used sql.NullInt64, since int64) bool { return used.Valid && used.Int64 < since }

// prune takes a tenant's longest unused journals, whole, and reports whether more may be due.
func (t *transaction) prune(tenant string, limit limits) (more bool, err error) {
	for i, began := 0, time.Now(); i < pruneBatch && time.Since(began) < pruneTime; i++ {
		var h holding
		_, err = one(t, holdings+` WHERE tenant = $1`, []any{tenant}, h.fields()...)
		switch {
		case err != nil:
		case limit.recordsDue(h):
			bareIsOlder := !h.oldestKept.Valid || before(h.oldestBare, h.oldestKept.Int64+1)
			err = t.onOldestJournal(tenant, !bareIsOlder, t.remove)
		case limit.contentDue(h):
			err = t.onOldestJournal(tenant, true, t.forget)
		default:
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// onOldestJournal finds the longest unused run with or without content, and does something to each run of its journal.
func (t *transaction) onOldestJournal(tenant string, kept bool, do func(n int64) error) error {
	var journal Text
	_, err := one(t, `SELECT journal FROM runs WHERE tenant = $1 AND kept = $2 AND used IS NOT NULL ORDER BY used, n LIMIT 1`, []any{tenant, kept}, &journal)
	if err == nil {
		err = t.Lock(tenant, string(journal))
	}
	if err != nil {
		return err
	}
	// There are none if the journal was taken up while this waited for its lock.
	members, err := all(t, `SELECT n FROM runs WHERE n IN (`+ofJournal+`) AND used IS NOT NULL`, []any{tenant, journal}, itself[int64])
	for i := 0; i < len(members) && err == nil; i++ {
		err = do(members[i])
	}
	return err
}

// remove deletes a run altogether.
func (t *transaction) remove(n int64) error {
	t.Erasing()
	return t.Exec(`DELETE FROM runs WHERE n = $1`, n)
}

// forget deletes a run's content.
func (t *transaction) forget(n int64) error {
	t.Erasing()
	for _, query := range []string{
		`UPDATE runs SET kept = FALSE, bytes = 0 WHERE n = $1`,
		`DELETE FROM entries WHERE run = $1 AND head IS NULL`,
		`UPDATE entries SET content = NULL, data = NULL WHERE run = $1 AND (content IS NOT NULL OR data IS NOT NULL)`,
	} {
		if err := t.Exec(query, n); err != nil {
			return err
		}
	}
	return nil
}
