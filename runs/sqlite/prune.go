package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/corral-run/corral/runs"
)

// pruneBatch is how many runs one pruning looks at, so that it holds up no writer for long.
const pruneBatch = 200

// A holding is what one tenant has.
type holding struct {
	tenant string
	runs   int
	bytes  int64
	// When the longest unused of its runs was used: of those with content, and of those without.
	oldestKept, oldestBare sql.NullInt64
}

// Prune implements [runs.Store]. When nothing is due it only reads.
func (s *Store) Prune(ctx context.Context, keep runs.Retention) (more bool, err error) {
	s.owners.sweep()
	var holdings []holding
	var sizes []int64
	err = s.reading(ctx).each(`SELECT tenant, runs, bytes,
		(SELECT min(used) FROM runs WHERE tenant = tenants.tenant AND kept = 1),
		(SELECT min(used) FROM runs WHERE tenant = tenants.tenant AND kept = 0) FROM tenants`, nil, func(rows *sql.Rows) error {
		var h holding
		err := rows.Scan(&h.tenant, &h.runs, &h.bytes, &h.oldestKept, &h.oldestBare)
		holdings, sizes = append(holdings, h), append(sizes, h.bytes)
		return err
	})
	now := time.Now()
	p := pruning{
		share: fairShare(sizes, keep.ContentBytes), maxRuns: keep.RecordCount,
		contentSince: now.Add(-keep.ContentAge).UnixMilli(), recordsSince: now.Add(-keep.RecordAge).UnixMilli(),
	}
	for i := 0; i < len(holdings) && err == nil; i++ {
		if h := holdings[i]; p.isDue(h) {
			err = s.commit.do(func(s session) (refusal, err error) { return nil, p.prune(s, h.tenant) })
		}
	}
	return p.more, err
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

type pruning struct {
	share                      int64
	maxRuns                    int
	contentSince, recordsSince int64
	more                       bool
}

func (p *pruning) isDue(h holding) bool {
	before := func(used sql.NullInt64, since int64) bool { return used.Valid && used.Int64 < since }
	return h.bytes > p.share || h.runs > p.maxRuns || before(h.oldestKept, max(p.contentSince, p.recordsSince)) || before(h.oldestBare, p.recordsSince)
}

// A candidate is a run that may be pruned.
type candidate struct {
	key     runs.Key
	journal string
	used    int64
	bytes   int64
}

// oldest returns a tenant's longest unused runs, with or without content, of
// the journals that have no live run.
func (s session) oldest(tenant string, kept bool) (found []candidate, err error) {
	live := map[string]bool{}
	open, err := s.records(`WHERE owner IS NOT NULL AND NOT ended AND +tenant = $1 AND journal <> id`, tenant)
	for _, run := range open {
		live[run.Journal] = run.State.Live()
	}
	if err != nil {
		return nil, err
	}
	alive := map[string]bool{"": false}
	err = s.each(`SELECT id, journal, used, bytes, coalesce(owner, '') FROM runs WHERE tenant = $1 AND kept = $2 ORDER BY used, n`,
		[]any{tenant, kept}, func(rows *sql.Rows) error {
			c, owner := candidate{key: runs.Key{Tenant: tenant}}, ""
			err := rows.Scan(&c.key.ID, &c.journal, &c.used, &c.bytes, &owner)
			if _, known := alive[owner]; !known {
				alive[owner] = s.owners.alive(owner)
			}
			if !alive[owner] && !live[c.journal] {
				found = append(found, c)
			}
			if len(found) == pruneBatch {
				return cmp.Or(err, errEnough)
			}
			return err
		})
	return found, err
}

func (p *pruning) prune(s session, tenant string) error {
	var count int
	var bytes int64
	if _, err := s.one(`SELECT runs, bytes FROM tenants WHERE tenant = $1`, []any{tenant}, &count, &bytes); err != nil {
		return err
	}
	kept, err := s.oldest(tenant, true)
	if err != nil {
		return err
	}
	bare, err := s.oldest(tenant, false)
	all := slices.SortedStableFunc(slices.Values(slices.Concat(bare, kept)), func(a, b candidate) int { return cmp.Compare(a.used, b.used) })
	removed, forgotten := 0, 0
	for ; removed < min(len(all), pruneBatch) && err == nil && (count-removed > p.maxRuns || all[removed].used < p.recordsSince); removed++ {
		err = s.exec(`DELETE FROM runs WHERE tenant = $1 AND id = $2`, tenant, all[removed].key.ID)
		bytes -= all[removed].bytes
	}
	for _, c := range kept {
		if err != nil || bytes <= p.share && c.used >= p.contentSince {
			break
		}
		bytes, err = s.forgetJournal(c)
		forgotten++
	}
	p.more = p.more || removed == pruneBatch || forgotten == pruneBatch
	return err
}

// forgetJournal returns how many bytes the tenant has left.
func (s session) forgetJournal(c candidate) (left int64, err error) {
	journal, err := s.records(`WHERE n IN (`+ofJournal+`) AND kept`, c.key.Tenant, c.journal)
	for i := 0; i < len(journal) && err == nil; i++ {
		err = s.forget(journal[i].Key)
	}
	if err == nil {
		_, err = s.one(`SELECT bytes FROM tenants WHERE tenant = $1`, []any{c.key.Tenant}, &left)
	}
	return left, err
}
