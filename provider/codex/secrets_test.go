//go:build unix

package codex

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	pt "github.com/corral-run/corral/internal/providertest"
)

func TestFindSecrets(t *testing.T) {
	key := "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("A", 64)
	dir, err := filepath.EvalSymlinks(pt.Dir(t, map[string]string{
		"main.go": "", ".env.example": "", ".docker/Dockerfile": "", "node_modules/x/readme": key,
		".git/config": "", "a/.ENV": "", "a/.ssh/id_rsa": "", ".docker/config.json": "", "notes": key, "linked": "", "login/auth.json": "",
		"bare/HEAD": "", "bare/objects/x": "", "bare/refs/x": "",
	}))
	require.NoError(t, err)
	t.Setenv("CODEX_HOME", filepath.Join(dir, "login"))
	for link, target := range map[string]string{".env": "linked", ".npmrc": t.TempDir(), ".netrc": "nowhere", "loop": "."} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	found, err := findSecrets(t.Context(), dir)
	require.NoError(t, err)
	assert.Equal(t, []string{".docker/config.json", ".git", "a/.ENV", "a/.ssh", "bare", "linked", "login/auth.json", "notes"}, found)
}

func TestCover(t *testing.T) {
	got, err := cover([]string{".env", "app/.env", "certs/a.pem", "certs/b.pem", "certs/old/c.pem"}, 4)
	require.NoError(t, err)
	assert.Equal(t, []string{".env", "app/.env", "certs"}, got)
	got, err = cover([]string{"a/[id]/.env", "b/c/\xff.pem"}, 4)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b/c"}, got)
	for _, path := range []string{"[id]/.env", "~/.env"} {
		_, err = cover([]string{path}, 4)
		assert.ErrorContains(t, err, path)
	}
	_, err = cover([]string{"a.pem", "b.pem"}, 1)
	assert.Equal(t, errTooManySecrets, err)

	rapid.Check(t, func(t *rapid.T) {
		paths := rapid.SliceOf(rapid.StringMatching(`[a-c](/[a-c]){0,3}`)).Draw(t, "paths")
		limit := rapid.IntRange(3, 10).Draw(t, "limit")
		got, err := cover(paths, limit)
		require.NoError(t, err)
		assert.LessOrEqual(t, len(got), limit)
		for _, path := range paths {
			assert.True(t, slices.ContainsFunc(got, func(above string) bool { return strings.HasPrefix(path, above) }), path)
		}
	})
}
