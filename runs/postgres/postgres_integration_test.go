//go:build integration

package postgres

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/pgtest"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/storetest"
)

func TestPostgreSQL(t *testing.T) {
	cluster := pgtest.New(t)
	for name, test := range map[string]func(*testing.T, *pgtest.Cluster){
		"the contract": contract,
		"the contract, when commits or their answers are lost": lossyContract,
		"a replica that is cut off stops first, and follows":   cutOff,
		"runs go on after an outage longer than the lease":     longOutage,
		"what came during an outage is paid and billed once":   backlogs,
		"a stale write does not land":                          staleWrite,
		"a frozen replica loses its locks":                     frozenWithLocks,
		"a restart of the database loses nothing":              restarts,
		"runs that are handed over are shared":                 handOver,
		"replicas start together":                              startTogether,
		"what is not its own is refused":                       refusals,
		"every format opens and resumes":                       formats,
		"the tallies of closed connections are merged":         tallies,
	} {
		t.Run(name, func(t *testing.T) { test(t, cluster) })
	}
}

func open(t testing.TB, url string, lease time.Duration) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, Options{Lease: lease})
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func contract(t *testing.T, c *pgtest.Cluster) {
	storetest.Run(t, func(t *testing.T) func() storetest.Store {
		url := c.Database(t)
		return func() storetest.Store { return open(t, url, 0) }
	})
}

// query runs some SQL, and returns the first column of its results, a line for each row.
func query(t *testing.T, url, script string) (lines string) {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), "SET search_path = corral;"+script).ReadAll()
	require.NoError(t, err)
	for _, result := range results {
		for _, row := range result.Rows {
			lines += string(row[0]) + "\n"
		}
	}
	return lines
}

func startTogether(t *testing.T, c *pgtest.Cluster) {
	url := c.Database(t)
	query(t, url, `CREATE TABLE public.runs (of_the_host text)`)
	var all sync.WaitGroup
	for i := range 6 {
		all.Go(func() {
			if s, err := Open(t.Context(), url, Options{}); assert.NoError(t, err) {
				assert.NoError(t, s.Create(t.Context(), storetest.Record("t", fmt.Sprint(i), runs.Running), nil))
				assert.NoError(t, s.Close())
			}
		})
	}
	all.Wait()
	assert.Equal(t, "6\n0\n", query(t, url, `SELECT listed FROM tenants; SELECT count(*) FROM owners`))
}

func refusals(t *testing.T, c *pgtest.Cluster) {
	later, foreign := c.Database(t), c.Database(t)
	require.NoError(t, open(t, later, 0).Close())
	query(t, later, `UPDATE format SET version = version + 1`)
	query(t, foreign, `CREATE SCHEMA corral; CREATE TABLE notes (text text)`)
	for url, want := range map[string]error{later: ErrVersion, foreign: ErrDamaged} {
		_, err := Open(t.Context(), url, Options{})
		assert.ErrorIs(t, err, want)
	}
	_, err := Open(t.Context(), strings.Replace(later, c.Password, "hunter2", 1), Options{})
	require.ErrorContains(t, err, "password authentication failed")
	assert.NotContains(t, err.Error(), "hunter2")
}

var writeSample = flag.Bool("write-sample", false, "write the sample of the current format, which must not have been released")

func samplePath(version int) string { return fmt.Sprintf("testdata/format-%d.sql", version) }

func formats(t *testing.T, c *pgtest.Cluster) {
	if *writeSample {
		url := c.Database(t)
		storetest.MakeSample(t, open(t, url, 0), func() { assert.NoError(t, os.WriteFile(samplePath(Version), []byte(dump(t, url)), 0o600)) })
	}
	for version := 1; version <= Version; version++ {
		sample, err := os.ReadFile(samplePath(version))
		require.NoError(t, err)
		url := c.Database(t)
		query(t, url, string(sample))
		storetest.CheckSample(t, open(t, url, 0), 20)
	}
}

// dump leaves out the owners, and what the triggers will work out again.
func dump(t *testing.T, url string) string {
	text := fmt.Sprintf("CREATE SCHEMA corral;\n\n%s\nUPDATE format SET version = %d;\n", strings.Join(upgrades[:], ""), Version)
	for _, table := range []string{"runs", "entries", "usage"} {
		text += query(t, url, fmt.Sprintf(`SET bytea_output = escape;
			SELECT format('INSERT INTO %[1]s SELECT (json_populate_record(NULL::%[1]s, %%L)).*;', row_to_json(r)) FROM %[1]s r ORDER BY r`, table))
	}
	return text + "SELECT setval('runs_n_seq', max(n)) FROM runs;\nSELECT setval('entries_ref_seq', max(ref)) FROM entries;\n"
}

func tallies(t *testing.T, c *pgtest.Cluster) {
	url := c.Database(t)
	for i := range 3 {
		s := open(t, url, 0)
		require.NoError(t, s.Create(t.Context(), storetest.Record("t", fmt.Sprint(i), runs.Completed), storetest.Answer("12345")))
		require.NoError(t, s.Close())
	}
	soon(t, func() bool {
		return strings.HasSuffix(query(t, url, mergeTallies+`; SELECT 'rows: ' || count(*) FROM tallies`), "rows: 1\n")
	})
	assert.Equal(t, "(t,3,3,15)\n", query(t, url, `SELECT tenants::text FROM tenants`))
}

func BenchmarkDurableCalls(b *testing.B) {
	bin := os.Getenv(pgtest.BinVariable)
	if bin == "" {
		b.Skip("set", pgtest.BinVariable, "to the folder of PostgreSQL's programs")
	}
	cluster, err := pgtest.Start(bin)
	require.NoError(b, err)
	b.Cleanup(func() { cluster.Close() })
	storetest.DurableCalls(b, func() runs.Store { return open(b, cluster.Database(b), 0) })
}
