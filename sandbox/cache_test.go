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

func cachedFile(t *testing.T, cacheDir string) (file string) {
	t.Helper()
	require.NoError(t, eachCached(cacheDir, func(path string) error { file = path; return nil }))
	require.NotEmpty(t, file)
	return file
}

// reused reports whether compiling leaves the cached file as it was.
func reused(t *testing.T, cacheDir string) bool {
	t.Helper()
	old := time.Now().Add(-time.Hour)
	require.NoError(t, os.Chtimes(cachedFile(t, cacheDir), old, old))
	requireWorks(t, cacheDir)
	info, err := os.Stat(cachedFile(t, cacheDir))
	require.NoError(t, err)
	return time.Since(info.ModTime()) > time.Minute
}

func TestDamageToTheCacheOnlyCostsTime(t *testing.T) {
	dir := t.TempDir()
	requireWorks(t, dir)
	require.True(t, reused(t, dir))
	file := cachedFile(t, dir)
	sound, err := os.ReadFile(file)
	require.NoError(t, err)
	// wazero itself checks the machine code, but not the offsets before it.
	for _, at := range []int{0, 40, 48, len(sound) / 2, len(sound) - 1} {
		damaged := append([]byte{}, sound...)
		damaged[at] ^= 0x55
		require.NoError(t, os.WriteFile(file, damaged, 0o600))
		require.False(t, reused(t, dir))
	}
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.False(t, reused(t, dir))
	require.True(t, reused(t, dir))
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
	require.NoError(t, os.Chmod(filepath.Join(dir, cacheVersion), 0o777))
	require.False(t, reused(t, dir))
	info, err := os.Stat(filepath.Join(dir, cacheVersion))
	require.NoError(t, err)
	require.EqualValues(t, 0o700, info.Mode().Perm())
}
