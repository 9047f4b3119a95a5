//go:build unix

package tenantdir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheck(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	for _, dir := range []string{"a/inner", "ab", "c"} {
		require.NoError(t, os.MkdirAll(dir, 0o700))
	}
	for link, target := range map[string]string{"to-a": "a", "to-inner": "a/inner", "to-c": "c", "a/out": "../c"} {
		require.NoError(t, os.Symlink(target, link))
	}
	for _, pair := range [][2]string{
		{"a", "a"}, {"a", "a/inner"}, {"a/", filepath.Join(root, "a")}, {"a", "to-a"}, {"a", "to-inner"}, {"to-a", "a/inner"},
		{"a", "a/out"}, {"a", "to-a/later/on"}, {"to-a/later", "a/later/on"}, {"", "a"}, {"..", "a"}, {"/", "a"},
	} {
		assert.ErrorContains(t, Check(map[string]string{"x": pair[0], "y": pair[1]}), "holds or is", pair)
		assert.ErrorContains(t, Check(map[string]string{"y": pair[0], "x": pair[1]}), "holds or is", pair)
		assert.True(t, Holds(pair[0], pair[1]), pair)
	}
	for _, pair := range [][2]string{{"a", "ab"}, {"to-a", "to-c"}, {"a/inner", "a/later"}, {"later", "much later"}, {"", ""}} {
		assert.NoError(t, Check(map[string]string{"x": pair[0], "y": pair[1]}), pair)
	}
	assert.False(t, Holds("a/inner", "a"))
}
