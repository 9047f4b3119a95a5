package sqlite

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/corral-run/corral/runs"
)

// pruneBatch is how many runs one transaction prunes, so that it holds up no writer for long.
const pruneBatch = 200

// A holding is what one tenant has.
type holding struct {
	tenant string
	idle   int // runs whose journal has no live one
	bytes  int64
	// When the longest unused of those was used: of those with content, and of those without.
	oldestKept, oldestBare sql.NullInt64
}

const holdings = `SELECT tenant, idle, bytes,
	(SELECT min(used) FROM runs WHERE tenant = tenants.tenant AND kept = 1 AND used IS NOT NULL),
	(SELECT min(used) FROM runs WHERE tenant = tenants.tenant AND kept = 0 AND used IS NOT NULL) FROM tenants`

func (h *holding) fields() []any {
	return []any{&h.tenant, &h.idle, &h.bytes, &h.oldestKept, &h.oldestBare}
}

// Prune implements [runs.Store]. When nothing is due it only reads.
func (s *Store) Prune(ctx context.Context, keep runs.Retention) (more bool, err error) {
	defer s.commit.scrub(false)
	s.owners.sweep()
	if more, err = s.releaseAbandoned(ctx); err != nil {
		return false, err
	}
	var all []holding
	var sizes []int64
	err = s.reading(ctx).each(holdings, nil, func(rows *sql.Rows) error {
		var h holding
		err := rows.Scan(h.fields()...)
		all, sizes = append(all, h), append(sizes, h.bytes)
		return err
	})
	now := time.Now()
	limit := limits{
		share: fairShare(sizes, keep.ContentBytes), maxRuns: keep.RecordCount,
		contentSince: now.Add(-keep.ContentAge).UnixMilli(), recordsSince: now.Add(-keep.RecordAge).UnixMilli(),
	}
	for i := 0; i < len(all) && err == nil; i++ {
		if limit.recordsDue(all[i]) || limit.contentDue(all[i]) {
			err = s.commit.do(func(s session) (refusal, err error) {
				left, err := s.prune(all[i].tenant, limit)
				more = more || left
				return nil, err
			})
		}
	}
	return more, err
}

// releaseAbandoned takes runs from their dead owners. Their age starts now, since
// nothing says when those died.
func (s *Store) releaseAbandoned(ctx context.Context) (more bool, err error) {
	dead, err := s.reading(ctx).deadOwners()
	if len(dead) == 0 || err != nil {
		return false, err
	}
	return true, s.commit.do(func(s session) (refusal, err error) {
		abandoned, err := s.records(`WHERE owner = $1 LIMIT $2`, dead[0], pruneBatch)
		for i := 0; i < len(abandoned) && err == nil; i++ {
			err = s.release(abandoned[i])
		}
		return nil, err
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
func (s session) prune(tenant string, limit limits) (more bool, err error) {
	for range pruneBatch {
		var h holding
		_, err = s.one(holdings+` WHERE tenant = $1`, []any{tenant}, h.fields()...)
		switch {
		case err != nil:
		case limit.recordsDue(h):
			bareIsOlder := !h.oldestKept.Valid || before(h.oldestBare, h.oldestKept.Int64+1)
			err = s.onOldestJournal(tenant, !bareIsOlder, s.remove)
		case limit.contentDue(h):
			err = s.onOldestJournal(tenant, true, s.forget)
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
func (s session) onOldestJournal(tenant string, kept bool, do func(n int64) error) error {
	var journal string
	_, err := s.one(`SELECT journal FROM runs WHERE tenant = $1 AND kept = $2 AND used IS NOT NULL ORDER BY used, n LIMIT 1`, []any{tenant, kept}, &journal)
	if err != nil {
		return err
	}
	var members []int64
	err = s.each(`SELECT n FROM runs WHERE n IN (`+ofJournal+`) AND owner IS NULL`, []any{tenant, journal}, func(rows *sql.Rows) error {
		members = append(members, 0)
		return rows.Scan(&members[len(members)-1])
	})
	for i := 0; i < len(members) && err == nil; i++ {
		err = do(members[i])
	}
	return err
}

// remove deletes a run altogether.
func (s session) remove(n int64) error {
	s.commit.deleted = true
	return s.exec(`DELETE FROM runs WHERE n = $1`, n)
}

// forget deletes a run's content.
func (s session) forget(n int64) error {
	s.commit.deleted = true
	for _, query := range []string{
		`UPDATE runs SET kept = 0, bytes = 0 WHERE n = $1`,
		`DELETE FROM entries WHERE run = $1 AND head IS NULL`,
		`UPDATE entries SET content = NULL, data = NULL WHERE run = $1 AND (content IS NOT NULL OR data IS NOT NULL)`,
	} {
		if err := s.exec(query, n); err != nil {
			return err
		}
	}
	return nil
}
