//go:build unix

package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	pt "github.com/corral-run/corral/internal/providertest"
)

func open(t *testing.T, dir string) *Workspace {
	w, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.Close()) })
	return w
}

// minefield holds SECRET wherever an agent must not look, and outside it too.
func minefield(t *testing.T) (w *Workspace, dir string) {
	top := pt.Dir(t, map[string]string{
		"outside": "SECRET", "in/.env": "SECRET", "in/sub/.ENV.local": "SECRET", "in/tls.key": "SECRET", "in/.ssh/config": "SECRET",
		"in/.git/config": "SECRET", "in/sub/.git": "SECRET",
		"in/deploy": "SECRET\n-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + strings.Repeat("AAAA", 16),
		"in/a.go":   `header := "-----BEGIN RSA ` + `PRIVATE KEY-----"`, "in/.env.example": "A=", "in/sub/b.go": "b",
		"in/node_modules/c.go": "c", "in/binary": "\x00",
	})
	dir = filepath.Join(top, "in")
	for link, target := range map[string]string{"to-env": ".env", "to-git": ".git", "up": "..", "absolute": top, "dangling": ".git/new", "loop": "loop", "to-sub": "sub"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	return open(t, dir), dir
}

func TestOffLimits(t *testing.T) {
	w, dir := minefield(t)
	for _, name := range []string{"../outside", dir + "/../outside", "up/outside", "absolute/outside", ".env", "sub/../.env", dir + "/.env", "to-env",
		"sub/.ENV.local", "tls.key", ".ssh/config", ".git/config", ".GIT/config", ".git./config", "to-git/config", "to-git/hooks/new", "sub/.git",
		"dangling", "loop", "fifo", "sub", "", "a\x00", strings.Repeat("a/", 1<<19)} {
		_, err := w.ReadFile(name)
		assert.Error(t, err, "%.50q", name)
		assert.Error(t, w.WriteFile(name, "x"), "%.50q", name)
	}
	for name, want := range map[string]error{"deploy": ErrSecret, "binary": errBinary} {
		_, err := w.ReadFile(name)
		assert.ErrorIs(t, err, want)
	}
	for _, name := range []string{"fifo", "to-git", "up", ".ssh"} {
		_, err := w.List(name)
		assert.Error(t, err, name)
	}
	for _, name := range []string{"a.go", ".env.example", "to-sub/b.go", dir + "/sub/b.go"} {
		_, err := w.ReadFile(name)
		assert.NoError(t, err)
	}
	names, err := w.List("")
	require.NoError(t, err)
	assert.Contains(t, names, "sub/")
	assert.NotContains(t, names, ".git/")
}

func TestNoPathReachesASecret(t *testing.T) {
	w, _ := minefield(t)
	parts := rapid.SampledFrom([]string{"..", ".", "", "in", "sub", "to-sub", "up", "absolute", "to-git", ".git", "config", "to-env", ".env", "outside", "fifo"})
	rapid.Check(t, func(rt *rapid.T) {
		name := strings.Join(rapid.SliceOfN(parts, 0, 4).Draw(rt, "path"), "/")
		content, _ := w.ReadFile(name)
		_ = w.Search(t.Context(), name, "", regexp.MustCompile(""), func(_ string, _ int, line string) bool {
			content += line
			return true
		})
		assert.NotContains(rt, content, "SECRET")
	})
}

func TestWalk(t *testing.T) {
	w, _ := minefield(t)
	for glob, want := range map[string]string{"*.go": "a.go sub/b.go", "**/*.{go,c}": "a.go sub/b.go", "./sub/*": "sub/b.go", "[!a].g?": "sub/b.go", "go": ""} {
		var got []string
		require.NoError(t, w.Walk(t.Context(), ".", glob, func(path string) bool {
			got = append(got, path)
			return true
		}))
		assert.Equal(t, want, strings.Join(got, " "), glob)
	}
	assert.ErrorContains(t, w.Walk(t.Context(), ".", "{a", nil), "not a glob")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, w.Walk(ctx, ".", "", nil), context.Canceled)
}

func TestEdit(t *testing.T) {
	dir := pt.Dir(t, map[string]string{"dos": "\ufeffa\r\nb\r\nb\r\n"})
	require.NoError(t, os.Chmod(dir+"/dos", 0o750))
	w := open(t, dir)
	assert.ErrorContains(t, w.Edit("dos", "b", "c", false), "2 times")
	assert.ErrorContains(t, w.Edit("dos", "", "c", true), "not there")
	assert.ErrorIs(t, w.Edit("dos", "b", strings.Repeat("x", maxFileBytes/2), true), errTooLarge)
	require.NoError(t, w.Edit("dos", "a\nb", "a\nx\ny", false))
	assert.Equal(t, "\ufeffa\r\nx\r\ny\r\nb\r\n", pt.Read(t, dir, "dos"))
	info, err := os.Stat(dir + "/dos")
	require.NoError(t, err)
	assert.EqualValues(t, 0o750, info.Mode().Perm())
}

func TestConcurrentEditsAllLand(t *testing.T) {
	dir := pt.Dir(t, map[string]string{"list": "END"})
	var agents sync.WaitGroup
	for i := range 16 {
		w := open(t, dir)
		agents.Go(func() { assert.NoError(t, w.Edit("list", "END", fmt.Sprintln(i)+"END", false)) })
	}
	agents.Wait()
	assert.Equal(t, 16, strings.Count(pt.Read(t, dir, "list"), "\n"))
}
