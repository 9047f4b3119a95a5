package engine_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

const headedFile = `// A comment on top.
export const meta = {
  name: 'audit', description: ` + "`two\nlines {`" + `,
  phases: [{ title: 'Scan', colour: 'red' }], version: 2,
}
return meta.name
`

func TestLoadReadsAFileHoweverItWasSaved(t *testing.T) {
	want := engine.Workflow{
		Meta:    engine.Meta{Name: "audit", Description: "two\nlines {", Phases: []engine.Phase{{Title: "Scan"}}},
		Script:  strings.Replace(headedFile, "export", "      ", 1),
		Dialect: engine.ClaudeCode,
	}
	for _, source := range []string{
		headedFile, "\ufeff" + headedFile, strings.ReplaceAll(headedFile, "\n", "\r\n"), "\ufeff#!" + headedFile[2:],
	} {
		got, err := engine.Load("file.js", []byte(source))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestLoadNamesABareBodyAfterItsFile(t *testing.T) {
	for name, want := range map[string]string{"flows/review.v2.js": "review.v2", "": "workflow", ".js": "workflow"} {
		got, err := engine.Load(name, []byte("#!/usr/bin/env corral\nreturn 1"))
		require.NoError(t, err)
		assert.Equal(t, want, got.Meta.Name)
		assert.Equal(t, engine.Standard, got.Dialect)
		assert.Equal(t, "///usr/bin/env corral\nreturn 1", got.Script)
	}
}

func TestLoadNamesTheCause(t *testing.T) {
	for source, want := range map[string]string{
		"\xff\xfer\x00":                     "SCRIPT_PARSE: the file is UTF-16",
		"r\x00e\x00":                        "SCRIPT_PARSE: the file is UTF-16",
		"\r\nlog('caf\xe9')":                "SCRIPT_PARSE: line 2 is not valid UTF-8",
		"\nexport const meta = { name: n }": "META_INVALID: line 2, column 29",
		"export const meta = { name: 'n' }": "META_INVALID: meta.description",
	} {
		_, err := engine.Load("file.js", []byte(source))
		assert.ErrorContains(t, err, want)
	}
}

func TestLoadKeepsLinesTrue(t *testing.T) {
	w, err := engine.Load("file.js", []byte("\ufeff"+strings.ReplaceAll(headedFile, "\n", "\r\n")+"let let"))
	require.NoError(t, err)
	eng, err := engine.New(engine.Config{})
	require.NoError(t, err)
	defer eng.Close()
	assert.ErrorContains(t, eng.Check(t.Context(), w), "line 8")
}

// projectWith saves workflows in a new project, and returns it and their folder.
func projectWith(t *testing.T, files map[string]string) (dir, folder string) {
	t.Helper()
	dir = t.TempDir()
	folder = filepath.Join(dir, ".claude", "workflows")
	require.NoError(t, os.MkdirAll(folder, 0o700))
	for name, source := range files {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(source), 0o600))
	}
	return dir, folder
}

func TestSavedWorkflowsAreFoundByEitherName(t *testing.T) {
	dir, folder := projectWith(t, map[string]string{
		"a-broken.js": "export const meta = {", "check.mjs": headedFile, "notes.md": "", "../outside.js": "return 1",
	})
	resolve := engine.SavedWorkflows(dir)
	for _, name := range []string{"audit", "check", "check.mjs", "./.claude/workflows/check.mjs", filepath.Join(folder, "check.mjs")} {
		w, err := resolve(t.Context(), name)
		require.NoError(t, err, name)
		assert.Equal(t, "audit", w.Meta.Name)
	}

	_, err := resolve(t.Context(), "a-broken")
	require.ErrorIs(t, err, engine.ErrMetaInvalid)
	require.ErrorContains(t, err, "a-broken.js: line 1")

	for _, name := range []string{"", ".", "notes.md", "../outside", "../outside.js", filepath.Join(dir, ".claude", "outside.js"), "a\x00", strings.Repeat("n", 1e5)} {
		_, err := resolve(t.Context(), name)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.ErrorContains(t, err, `has "a-broken" (which does not load), "audit"`)
		assert.Less(t, len(err.Error()), 300)
	}

	_, err = engine.SavedWorkflows(t.TempDir())(t.Context(), "audit")
	require.ErrorIs(t, err, fs.ErrNotExist)
}
