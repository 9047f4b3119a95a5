package sqlite

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/storetest"
)

// multiply copies the record of the store's first run with SQL, which is quicker than running it.
func multiply(b *testing.B, s *Store, copies int, owner any) {
	var last int64
	require.NoError(b, s.db.QueryRow(`SELECT max(n) FROM runs`).Scan(&last))
	_, err := s.db.Exec(`WITH RECURSIVE copy(i) AS (SELECT $1 + 1 UNION ALL SELECT i + 1 FROM copy WHERE i < $1 + $2)
		INSERT INTO runs (tenant, id, journal, dir, listed, started, used, ended, owner, kept, bytes, record)
		SELECT tenant, printf('%020x', i), printf('%020x', i), dir, listed, started + i, iif($3 IS NULL, used, NULL), $3 IS NULL, $3, kept, bytes, record
		FROM copy, runs WHERE n = 1`, last, copies, owner)
	require.NoError(b, err)
}

func BenchmarkAMillionRuns(b *testing.B) {
	s := open(b, newPath(b))
	m := manage(b, runs.Config{Store: s, Retention: runs.Retention{RecordCount: 1e6, ContentBytes: 1 << 40}}, echo)
	_, err := m.Run(b.Context(), request("first", "return 1"))
	require.NoError(b, err)
	multiply(b, s, 100_000, s.owners.self.Name) // live ones
	multiply(b, s, 900_000-1, nil)

	for name, opts := range map[string]runs.ListOptions{"latest": {}, "in another directory": {Dir: "/else"}, "a far page": {Before: fmt.Sprintf("%020x", 1000)}} {
		b.Run("list "+name, func(b *testing.B) {
			for b.Loop() {
				_, total, err := m.List(b.Context(), "", opts)
				require.NoError(b, err)
				require.Equal(b, 1_000_000, total)
			}
		})
	}
	b.Run("look for work", func(b *testing.B) {
		for b.Loop() {
			_, _, err := s.List(b.Context(), runs.Filter{Interrupted: true})
			require.NoError(b, err)
			_, err = s.Signalled(b.Context())
			require.NoError(b, err)
			require.NoError(b, m.Prune(b.Context()))
		}
	})
}

func BenchmarkDurableCalls(b *testing.B) {
	storetest.DurableCalls(b, func() runs.Store { return open(b, newPath(b)) })
}

func BenchmarkPrune(b *testing.B) {
	const count = 2000
	s := open(b, newPath(b))
	m := manage(b, runs.Config{Store: s}, echo)
	for b.Loop() {
		b.StopTimer()
		for range count {
			_, err := m.Run(b.Context(), request("", threeSteps))
			require.NoError(b, err)
		}
		b.StartTimer()
		// Each run loses its content, and then its record.
		for _, recordAge := range []time.Duration{time.Hour, -time.Hour} {
			for more := true; more; {
				var err error
				more, err = s.Prune(b.Context(), runs.Retention{ContentAge: -time.Hour, RecordAge: recordAge, RecordCount: count})
				require.NoError(b, err)
			}
		}
	}
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "runs/s")
}
