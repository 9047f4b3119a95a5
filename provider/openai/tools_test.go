//go:build unix

package openai

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

var everything = provider.Permissions{Write: true, Shell: true}

// outputs runs tools, given as pairs of name and arguments, and returns what the model is told.
func outputs(t *testing.T, dir string, pairs ...string) []string {
	t.Helper()
	p, service := serve(t, Config{Permissions: everything, SecretEnv: []string{"OTHER_KEY"}}, use(pairs...), say("done"))
	require.Equal(t, "done", pt.Call(t, p, pt.In(dir)).Text)
	return toolOutputs(service)
}

func TestWritingAndRunning(t *testing.T) {
	dir := t.TempDir()
	got := outputs(t, dir,
		"write_file", `{"path":"sub/a.txt","content":"one two"}`,
		"edit_file", `{"path":"sub/a.txt","old":"two","new":"three"}`,
		"write_file", `{"path":"sub/a.txt"}`,
		"run_command", `{"command":"cat sub/a.txt; exit 3"}`,
		"run_command", `{"command":"sleep 600","timeout_seconds":1}`,
		"list_files", `{"glob":"**/*.txt"}`)
	assert.Equal(t, []string{"Written.", "Edited.", `Error: write_file needs the argument "content"`,
		"one three\n[exit status 3]", "\n[stopped after 1 s]", "sub/a.txt\n"}, got)
}

func TestKeysStayFromTheModel(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "short")
	t.Setenv("OTHER_KEY", "other")
	t.Setenv("COPY", "Bearer "+key)
	got := outputs(t, pt.Dir(t, map[string]string{"notes": "key=" + key}),
		"run_command", `{"command":"echo $OPENAI_API_KEY$OTHER_KEY$COPY."}`, "read_file", `{"path":"notes"}`)
	assert.Equal(t, []string{".\n\n[exit status 0]", "1\tkey=[redacted]\n"}, got)
}

func TestToolOutputIsBounded(t *testing.T) {
	dir := pt.Dir(t, map[string]string{"tall": strings.Repeat("line\n", 50_000), "wide": strings.Repeat("é", 500_000)})
	got := outputs(t, dir, "read_file", `{"path":"tall"}`, "read_file", `{"path":"wide"}`, "search", `{"pattern":"."}`,
		"run_command", `{"command":"cat tall wide"}`, "read_file", `{"path":"tall","offset":49999,"limit":1}`)
	for i, want := range []string{"3387\tline\n[cut short: go on with offset 3388]", "more bytes]", "[cut short", "earlier bytes left out"} {
		assert.Contains(t, got[i], want)
		assert.Less(t, len(got[i]), maxToolOutput+100)
	}
	assert.Equal(t, "49999\tline\n", got[4])
}

func TestAgentTypeNarrowsTheTools(t *testing.T) {
	p, service := serve(t, Config{Permissions: everything}, use("run_command", `{"command":"touch made"}`, "write_file", `{"path":"made","content":""}`), say("done"))
	req := pt.In(t.TempDir())
	req.AgentType = "Explore"
	out := pt.Call(t, p, req)
	assert.NoFileExists(t, req.Parent.Dir+"/made")
	assert.Equal(t, `Error: you have no tool "write_file"`, toolOutputs(service)[1])
	assert.Contains(t, out.Notes, "an agent was refused the tool write_file, which its agent type or disallowedTools rule out")
	assert.Contains(t, service.Last().Get("messages.0.content").Str, "change nothing")
	assert.Equal(t, everything, provider.PermissionsOf(p))
}

func TestReviewWithNothingConfigured(t *testing.T) {
	repository := pt.NewRepository(t)
	p, service := serve(t, Config{}, use("run_command", `{"command":"git diff"}`, "search", `{"pattern":"token"}`), say("done"))
	assert.Equal(t, "done", pt.Call(t, p, pt.In(repository.Dir)).Text)
	assert.Contains(t, toolOutputs(service)[0], "+"+pt.Change)
	assert.Contains(t, service.Last().Get(`tools.#(function.name=="run_command").function.description`).Str, "git")
	repository.AssertKept(t, service)
}

func TestRefusalsAreNotedByKind(t *testing.T) {
	for want, calls := range map[string][]string{
		"--allow-command 'npm test:*'": {"run_command", `{"command":"npm test"}`, "run_command", `{"command":"npm test -- a"}`},
		"may hold secrets":             {"read_file", `{"path":".env"}`, "read_file", `{"path":"id_rsa"}`},
		"directory; --allow-shell":     {"list_files", `{"path":".."}`, "read_file", `{"path":"../a"}`},
		"--allow-write":                {"write_file", `{"path":"a","content":""}`, "edit_file", `{}`},
	} {
		p, _ := serve(t, Config{}, use(calls...), use("read_file", `{"path":"missing"}`, "made_up", `{}`), say("done"))
		notes := pt.Call(t, p, pt.In(pt.Dir(t, map[string]string{".env": "A=1", "id_rsa": "k"}))).Notes
		require.Len(t, notes, 2, want)
		assert.Contains(t, notes[0], want)
		assert.Equal(t, notes[0], notes[1])
	}
}

func TestDisallowedTools(t *testing.T) {
	for name, gone := range map[string]string{"Read": "read_file", "Grep": "search", "Glob": "list_files", "Write": "write_file", "Edit": "edit_file", "Bash": "run_command"} {
		p, service := serve(t, Config{Permissions: everything}, use(gone, `{}`), say("done"))
		req := pt.In(t.TempDir())
		req.DisallowedTools = []string{name}
		pt.Call(t, p, req)
		assert.NotContains(t, texts(service.Last().Get("tools.#.function.name")), gone)
		assert.Contains(t, toolOutputs(service)[0], "you have no tool")
	}
}

func TestACutLeavesNoPartOfAKey(t *testing.T) {
	p, _ := serve(t, Config{Permissions: provider.Permissions{Shell: true}}, use("run_command", `{"command":"cat a"}`), say("ok"))
	_, steps := pt.Transcribe(t, p, pt.In(pt.Dir(t, map[string]string{"a": key + "\n" + strings.Repeat("x", maxToolOutput-len(key))})))
	require.Equal(t, "tool result", pt.Outline(steps))
	assert.NotContains(t, steps[1].Text, key[1:])
}
