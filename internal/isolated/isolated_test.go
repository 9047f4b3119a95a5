//go:build integration

package isolated

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	dir, inside := Run(t, func(dir string) {
		t.Setenv("OUTER_SECRET", "x")
		require.NoError(t, os.WriteFile(filepath.Join(dir, "prepared"), nil, 0o600))
	})
	if !inside {
		return
	}
	assert.FileExists(t, filepath.Join(dir, "prepared"))

	var names []string
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	assert.ElementsMatch(t, []string{dirVariable, "HOME", "TMPDIR", "PATH"}, names)

	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, i := range interfaces {
		assert.Equal(t, i.Name == "lo", i.Flags&net.FlagUp != 0, i.Name)
	}

	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	res, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	require.NoError(t, res.Body.Close())
}
