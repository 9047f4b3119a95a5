//go:build integration

package postgres

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/pgtest"
	"github.com/corral-run/corral/runs/internal/storetest"
)

func TestPostgreSQL(t *testing.T) {
	cluster := pgtest.New(t)
	for name, test := range map[string]func(*testing.T, *pgtest.Cluster){
		"the contract": contract,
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
