//go:build unix

package claudedir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// machine lays out a home folder. A file's content is the name that it declares, unless one is given.
func machine(t *testing.T, files ...string) (home string) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	for _, file := range files {
		path, content, _ := strings.Cut(file, "=")
		path = filepath.Join(home, path)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "HOME", home)), 0o600))
	}
	return home
}

var agents = Kind{Folder: "agents", Extensions: []string{".md"}, Nested: true, MaxBytes: 1 << 10}

func describe(file string, content []byte) (string, string, error) { return file, string(content), nil }

func TestFindGoesFromNearToFar(t *testing.T) {
	home := machine(t,
		"code/.claude/agents/above.md",
		"code/repo/.git/HEAD", "code/repo/.claude/agents/team/a.md=both", "code/repo/.claude/agents/root.md",
		"code/repo/app/.claude/agents/both.md", "code/repo/app/src/main.go",
		".claude/agents/root.md", "dotfiles/mine/x.md=linked",
		".claude/plugins/installed_plugins.json=\ufeff"+`{"plugins": {
			"kit@market": [{"installPath": "HOME/cache/all"}, {"projectPath": "HOME/code/repo", "installPath": "HOME/cache/here"}],
			"far@market": [{"projectPath": "HOME/code", "installPath": "HOME/cache/all"}],
			"old@market": {"installPath": "HOME/cache/all"}}}`,
		"cache/all/agents/judge.md", "cache/all/agents/sub/deep.md", "cache/here/agents/j.md=judge",
		`src/.claude-plugin/marketplace.json={"plugins": [{"name": "sibling", "source": "./two"}]}`, "src/two/agents/peer.md",
		`src/one/.claude-plugin/plugin.json={"name": "own", "agents": ["./extra/odd.md", "../two/agents"]}`,
		"src/one/extra/odd.md", "src/one/agents/helper.md", "src/one/skills/go/flow.js",
	)
	require.NoError(t, os.Symlink(filepath.Join(home, "dotfiles/mine"), filepath.Join(home, ".claude/agents/mine")))
	scope := Scope{filepath.Join(home, "code/repo/app/src"), true, filepath.Join(home, ".claude"), filepath.Join(home, "src/one/skills/go/flow.js")}
	for name, want := range map[string]string{
		"both":         "../.claude/agents/both.md",
		"root":         "../../.claude/agents/root.md",
		"linked":       "~/.claude/agents/mine/x.md",
		"kit:judge":    "j.md of the plugin kit",
		"kit:sub:deep": "deep.md of the plugin kit",
		"old:judge":    "judge.md of the plugin old",
		"own:odd":      "odd.md of the plugin own",
		"helper":       "helper.md of the plugin own",
		"sibling:peer": "peer.md of the plugin sibling",
	} {
		got, err := Find(t.Context(), scope, agents, name, describe)
		require.NoError(t, err, name)
		assert.Equal(t, want, got)

		_, err = Find(t.Context(), Scope{Dir: scope.Dir, UserDir: scope.UserDir, Workflow: scope.Workflow}, agents, name, describe)
		assert.EqualError(t, err, "in .claude/agents, which has none", "only personal use looks further")
	}
	for name, want := range map[string]string{"above": `"own:helper"`, "judge": `"linked"`, "far:judge": `no plugin "far" is installed`, "kit:nobody": `"kit:judge"`} {
		_, err := Find(t.Context(), scope, agents, name, describe)
		require.Error(t, err, name)
		assert.Contains(t, err.Error(), want)
		assert.NotContains(t, err.Error(), home)
	}
}

func TestAPathNamesOnlyAWorkflowOfTheUsers(t *testing.T) {
	const flow = "=export const meta = {}"
	home := machine(t, "repo/.git/HEAD", "repo/tools/a.js"+flow, "repo/sub/x", "repo/config.js=const key = 1", ".claude/skills/b.mjs"+flow, "other/c.js"+flow)
	require.NoError(t, os.Symlink(filepath.Join(home, "other/c.js"), filepath.Join(home, "repo/link.js")))
	scope := Scope{Dir: filepath.Join(home, "repo/sub"), Personal: true, UserDir: filepath.Join(home, ".claude")}
	for _, name := range []string{"../tools/a.js", "tools/a.js", filepath.Join(home, "repo/tools/a.js"), "~/.claude/skills/b.mjs"} {
		_, err := FindWorkflow(t.Context(), scope, name, describe)
		require.NoError(t, err, name)
		_, err = FindWorkflow(t.Context(), Scope{Dir: filepath.Join(home, "repo")}, name, describe)
		assert.ErrorIs(t, err, fs.ErrNotExist, name)
	}
	for _, name := range []string{"config.js", "link.js", "../../other/c.js", "~/other/c.js"} {
		_, err := FindWorkflow(t.Context(), scope, name, describe)
		assert.ErrorIs(t, err, fs.ErrNotExist, name)
	}
}

func TestHostileFoldersEndTheSearch(t *testing.T) {
	home := machine(t, "repo/.claude/agents/a.md")
	folder := filepath.Join(home, "repo/.claude/agents")
	for i := range 3 {
		require.NoError(t, os.Symlink(".", filepath.Join(folder, fmt.Sprint("loop", i))))
	}
	_, err := Find(t.Context(), Scope{Dir: filepath.Join(home, "repo")}, agents, "b", describe)
	assert.ErrorContains(t, err, "more than 2000 entries")

	require.NoError(t, os.Chmod(filepath.Join(home, "repo"), os.ModeSticky|0o777))
	require.NoError(t, os.Mkdir(filepath.Join(home, "repo/mine"), 0o700))
	_, err = Find(t.Context(), Scope{Dir: filepath.Join(home, "repo/mine"), Personal: true}, agents, "a", describe)
	assert.ErrorIs(t, err, fs.ErrNotExist, "anyone could have put it in a shared folder")
}

func TestALinkOutOfTheProjectIsPassedOver(t *testing.T) {
	home := machine(t, "project/.git/HEAD", "shared/agents/theirs.md", ".claude/agents/mine.md")
	require.NoError(t, os.Symlink("../shared", filepath.Join(home, "project/.claude")))
	scope := Scope{Dir: filepath.Join(home, "project"), Personal: true, UserDir: filepath.Join(home, ".claude")}
	load := func(file string, _ []byte) (string, string, error) { return file, "", nil }
	found, err := Find(t.Context(), scope, agents, "mine", load)
	require.NoError(t, err)
	assert.Equal(t, "~/.claude/agents/mine.md", found)
	_, err = Find(t.Context(), scope, agents, "theirs", load)
	assert.ErrorContains(t, err, ".claude/agents cannot be read")
}
