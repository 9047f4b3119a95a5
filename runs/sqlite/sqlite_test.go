package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/storetest"
)

var manage, request, finish, echo = storetest.Manage, storetest.Request, storetest.Finish, storetest.Echo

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
	sortsFew := regexp.MustCompile(`(?s)(GROUP BY model|AS sums).*TEMP B-TREE`)
	s := open(t, newPath(t))
	for query := range queries {
		rows, err := s.db.Query("EXPLAIN QUERY PLAN "+query, make([]any, 128)...)
		require.NoError(t, err, query)
		for rows.Next() {
			var step string
			require.NoError(t, rows.Scan(new(int), new(int), new(int), &step))
			if !strings.Contains(step, "INDEX runs_interrupted") && !strings.Contains(step, "SEARCH tenants") && !sortsFew.MatchString(query+step) {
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
	path := newPath(t)
	s := open(t, path)
	execute(t, path, `CREATE TRIGGER fussy BEFORE INSERT ON entries WHEN new.type = 'bad' BEGIN SELECT RAISE(ABORT, 'no'); END`)
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			kind := []engine.EventType{"good", "bad"}[i%2]
			err := s.Create(t.Context(), storetest.Record("t", strconv.Itoa(i), runs.Running), []runs.Row{{Type: kind}})
			assert.Equal(t, kind == "bad", errors.Is(err, runs.ErrUnavailable), err)
		})
	}
	all.Wait()
	_, total, err := s.List(t.Context(), runs.Filter{Tenant: "t"})
	require.NoError(t, err)
	assert.Equal(t, 20, total)
}

func TestAnOwnerWhoseLockFileIsDeletedWritesNoMore(t *testing.T) {
	path := newPath(t)
	s, run := open(t, path), storetest.Record("t", "r", runs.Running)
	require.NoError(t, s.Create(t.Context(), run, nil))
	if err := os.RemoveAll(s.owners.dir); err != nil {
		t.Skip(err)
	}
	_, err := open(t, path).Claim(t.Context(), run.Key)
	require.NoError(t, err)
	assert.ErrorIs(t, s.Append(t.Context(), run, storetest.Answer("1")), runs.ErrInUse)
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
