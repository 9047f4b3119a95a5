package sqlite

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/storetest"
)

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "a state? #1 100%", "runs.db") }

func open(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() storetest.Store {
		path := newPath(t)
		return func() storetest.Store { return open(t, path) }
	})
}

// The store gathers no statistics, so a query has the same plan however many runs there are.
func TestEveryQueryUsesAnIndex(t *testing.T) {
	queries := map[string]bool{}
	t.Run("gathering them", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) func() storetest.Store {
			path := newPath(t)
			return func() storetest.Store {
				s := open(t, path)
				t.Cleanup(func() {
					for _, prepared := range []*statements{&s.readers, s.commit.session.statements} {
						for query := range prepared.known.Range {
							queries[query.(string)] = true
						}
					}
				})
				return s
			}
		})
	})
	require.Greater(t, len(queries), 20)
	// Reading all of a tenant's runs is as bad as reading all runs.
	slow := regexp.MustCompile(`SCAN (runs|entries)\b|SEARCH (runs|entries)$|\(tenant=\?\)|TEMP B-TREE|AUTOMATIC`)
	s := open(t, newPath(t))
	for query := range queries {
		rows, err := s.db.Query("EXPLAIN QUERY PLAN "+query, make([]any, 12)...)
		require.NoError(t, err, query)
		for rows.Next() {
			var step string
			require.NoError(t, rows.Scan(new(int), new(int), new(int), &step))
			if !strings.Contains(step, "INDEX runs_interrupted") && !strings.Contains(step, "SEARCH tenants") {
				assert.NotRegexp(t, slow, step, query)
			}
		}
		require.NoError(t, rows.Err())
	}
}

func TestAWriteDoesNotWaitForReaders(t *testing.T) {
	s := open(t, newPath(t))
	for s.db.Stats().InUse < s.db.Stats().MaxOpenConnections {
		conn, err := s.db.Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
	}
	assert.NoError(t, s.Create(t.Context(), storetest.Record("t", "r", runs.Running), storetest.Answer("1")))
}

func TestAFailedWriteFailsNoOther(t *testing.T) {
	s := open(t, newPath(t))
	add := func(tenant string) *write {
		return &write{change: func(s session) (refusal, err error) {
			return nil, s.exec(`INSERT INTO tenants VALUES ($1, 0, 0, 0, 0)`, tenant)
		}}
	}
	batch := []*write{add("a"), add("a"), add("b")}
	s.commit.settle(batch)
	assert.NoError(t, batch[0].err)
	assert.ErrorContains(t, batch[1].err, "constraint")
	assert.NoError(t, batch[2].err)
	var tenants string
	require.NoError(t, s.db.QueryRow(`SELECT group_concat(tenant) FROM tenants`).Scan(&tenants))
	assert.Equal(t, "a,b", tenants)
}

func TestTheFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	path := newPath(t)
	require.NoError(t, open(t, path).Create(t.Context(), storetest.Record("t", "r", runs.Running), nil))
	require.NoError(t, filepath.Walk(filepath.Dir(path), func(name string, info os.FileInfo, err error) error {
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, name)
		return nil
	}))
}

func TestOwnersAreSeenThroughALink(t *testing.T) {
	path, link := newPath(t), filepath.Join(t.TempDir(), "link.db")
	run := storetest.Record("t", "r", runs.Running)
	require.NoError(t, open(t, path).Create(t.Context(), run, nil))
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	_, err := open(t, link).Claim(t.Context(), run.Key)
	assert.ErrorIs(t, err, runs.ErrInUse)
}
