//go:build integration

package pgtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/isolated"
)

// BinVariable may name a folder of PostgreSQL's programs, which saves installing them.
const BinVariable = "CORRAL_TEST_POSTGRES"

// New installs PostgreSQL, and starts a cluster that lasts as long as the test. That takes some
// seconds, so subtests should share one.
func New(t *testing.T) *Cluster {
	t.Helper()
	bin := os.Getenv(BinVariable)
	if bin == "" {
		dir, err := os.MkdirTemp("", "postgresql") // the test's own folder is closed to the server's user
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
		require.NoError(t, handOver(dir))
		isolated.CondaInstall(t, filepath.Join(dir, "env"), Package)
		bin = filepath.Join(dir, "env", "bin")
	}
	c, err := Start(bin)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

// Database returns the URL of a new, empty database.
func (c *Cluster) Database(t testing.TB) string {
	t.Helper()
	url, err := c.NewDatabase()
	require.NoError(t, err)
	return url
}
