//go:build unix

package workspace

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pt "github.com/corral-run/corral/internal/providertest"
)

func TestWalkSkipsWhatGitIgnores(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	top := pt.Dir(t, map[string]string{
		".gitignore": "\ufeff*.log\r\nbuild/\r\n", "app/.gitignore": "local.*\n!keep.log\n",
		"app/a.go": "", "app/a.log": "", "app/keep.log": "", "app/local.json": "", "app/excluded": "", "app/tracked.log": "",
		"app/build/deep/out.js": "", "app/build/out.log": "", "app/logs/only.log": "", "app/new/b.go": "", "app/new/b.log": "",
		"app/nested/.gitignore": "inner\n", "app/nested/inner": "", "app/nested/c.log": "",
	})
	walk := func(dir, name string) string {
		var got []string
		require.NoError(t, open(t, filepath.Join(top, dir)).Walk(t.Context(), name, "", func(path string) bool {
			if filepath.Base(path) != ".gitignore" {
				got = append(got, path)
			}
			return true
		}))
		return strings.Join(got, " ")
	}
	assert.Equal(t, "app/a.go app/excluded app/keep.log app/new/b.go", walk(".", "."), "with no repository")

	cmd := exec.Command("sh", "-ec", `git init -q; git init -q app/nested; git add -f app/tracked.log
		mkdir -p .git/info; echo excluded > .git/info/exclude; git config core.fsmonitor "touch $PWD/ran"`)
	cmd.Dir = top
	require.NoError(t, cmd.Run())
	for name, want := range map[string]string{
		".": "a.go keep.log nested/c.log new/b.go tracked.log", "new": "new/b.go", "a.log": "a.log",
		"build": "build/deep/out.js build/out.log", "build/deep": "build/deep/out.js", "logs": "logs/only.log",
	} {
		assert.Equal(t, want, walk("app", name), name)
	}
	_, err := open(t, top).ReadFile("app/a.log")
	assert.NoError(t, err)
	assert.NoFileExists(t, top+"/ran")
}
