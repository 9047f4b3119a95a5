//go:build unix

package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/corral-run/corral/engine"
)

func TestSavedWorkflowsAreOrdinaryFilesOfTheProject(t *testing.T) {
	elsewhere, otherFolder := projectWith(t, map[string]string{"other.js": headedFile})
	dir, folder := projectWith(t, map[string]string{"../shared.js": "return 1", "huge.js": ""})
	require.NoError(t, os.Symlink("../shared.js", filepath.Join(folder, "inside.js")))
	require.NoError(t, os.Symlink(filepath.Join(otherFolder, "other.js"), filepath.Join(folder, "outside.js")))
	require.NoError(t, unix.Mkfifo(filepath.Join(folder, "pipe.js"), 0o600))
	require.NoError(t, os.Truncate(filepath.Join(folder, "huge.js"), 1<<30))

	resolve := engine.SavedWorkflows(dir)
	_, err := resolve(t.Context(), "inside")
	require.NoError(t, err)
	for name, want := range map[string]string{"outside": "escapes", "pipe": "not a regular file", "huge": "bytes", "audit": "no workflow named"} {
		_, err := resolve(t.Context(), name)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), elsewhere)
	}

	require.NoError(t, os.RemoveAll(folder))
	require.NoError(t, unix.Mkfifo(folder, 0o600))
	_, err = resolve(t.Context(), "any")
	require.Error(t, err)
}
