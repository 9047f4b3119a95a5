package sandbox

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	guest "github.com/corral-run/corral/sandbox/internal/wasmtest"
)

func requireWorks(t *testing.T, cacheDir string) {
	t.Helper()
	require.Equal(t, 42, call(t, start(t, compileGuest(t, cacheDir), plenty()), guest.CallSlot, 1, 21))
}

// cachedFiles returns the program, and then its compiled code.
func cachedFiles(t *testing.T, cacheDir string) (files []string) {
	t.Helper()
	require.NoError(t, eachCached(cacheDir, func(path string) error { files = append(files, path); return nil }))
	require.Len(t, files, 2)
	return files
}

// reused reports whether compiling leaves a cached file as it was.
func reused(t *testing.T, cacheDir, file string) bool {
	t.Helper()
	old := time.Now().Add(-time.Hour)
	require.NoError(t, os.Chtimes(file, old, old))
	requireWorks(t, cacheDir)
	info, err := os.Stat(file)
	require.NoError(t, err)
	return time.Since(info.ModTime()) > time.Minute
}

func TestDamageToTheCacheOnlyCostsTime(t *testing.T) {
	dir := t.TempDir()
	requireWorks(t, dir)
	for _, file := range cachedFiles(t, dir) {
		require.True(t, reused(t, dir, file))
		sound, err := os.ReadFile(file)
		require.NoError(t, err)
		// wazero itself checks the machine code, but not the offsets before it.
		for _, at := range []int{0, 40, 48, len(sound) / 2, len(sound) - 1} {
			damaged := append([]byte{}, sound...)
			damaged[at] ^= 0x55
			require.NoError(t, os.WriteFile(file, damaged, 0o600))
			require.False(t, reused(t, dir, file))
		}
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		require.False(t, reused(t, dir, file))
		require.True(t, reused(t, dir, file))
	}
}

func TestUnusableCacheOnlyCostsTime(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	requireWorks(t, file)
}

func TestCacheThatOthersCouldWriteIsNotRun(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there are no mode bits")
	}
	dir := t.TempDir()
	requireWorks(t, dir)
	for _, file := range cachedFiles(t, dir) {
		require.NoError(t, os.Chmod(filepath.Join(dir, cacheVersion), 0o777))
		require.False(t, reused(t, dir, file))
	}
	info, err := os.Stat(filepath.Join(dir, cacheVersion))
	require.NoError(t, err)
	require.EqualValues(t, 0o700, info.Mode().Perm())
}
