//go:build integration && linux

package claude

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func run(command string) block { return toolUse("Bash", `{"command":`+pt.Quote(command)+`}`) }

func read(path string) block { return toolUse("Read", `{"file_path":`+pt.Quote(path)+`}`) }

func write(path string) block {
	return toolUse("Write", `{"file_path":`+pt.Quote(path)+`,"content":"written"}`)
}

func edit(path, old string) block {
	return toolUse("Edit", `{"file_path":`+pt.Quote(path)+`,"old_string":`+pt.Quote(old)+`,"new_string":"edited"}`)
}

// uses runs a child that makes all these calls at once.
func (c realClaude) uses(t *testing.T, cfg Config, dir string, calls ...block) (pt.Outcome, *pt.Service) {
	p, service := c.with(t, cfg, message("tool_use", calls...), say("done"))
	req := pt.In(dir)
	req.Prompt = "See @.env, @docs/notes.txt, @link.txt, @.git/config and @~/x"
	out := pt.Call(t, p, req)
	require.Equal(t, "done", out.Text, "%+v", out)
	return out, service
}

func noted(out pt.Outcome, words string) []string {
	return slices.DeleteFunc(slices.Clone(out.Notes), func(note string) bool { return !strings.Contains(note, words) })
}

func (c realClaude) files(t *testing.T) {
	repository := pt.NewRepository(t)
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	require.NoError(t, os.WriteFile(filepath.Join(repository.Dir, "a.png"), picture.Bytes(), 0o600))
	require.NoError(t, os.Symlink(".aws", filepath.Join(repository.Dir, "folder")))
	require.NoError(t, os.Symlink(repository.Outside, filepath.Join(repository.Dir, "out.txt")))

	grep := func(more string) block { return toolUse("Grep", `{"pattern":"token","output_mode":"content"`+more+`}`) }
	calls := []block{read("main.go"), read("a.png"), grep(""), grep(`,"glob":"**/*"`), grep(`,"path":"folder"`), toolUse("Glob", `{"pattern":"**/*"}`), write("made"), edit("main.go", "main")}
	for _, name := range append([]string{"link.txt", "out.txt", "folder/credentials", ".git/config", "docs/../.env", ".env ", repository.Outside}, pt.SecretFiles...) {
		calls = append(calls, read(name), grep(`,"path":`+pt.Quote(name)), grep(`,"glob":`+pt.Quote(filepath.Base(name))))
	}
	out, service := c.uses(t, Config{Personal: &provider.Personal{}}, repository.Dir, calls...)
	repository.AssertKept(t, service)
	for _, seen := range []string{`2\t` + pt.Change, "main.go:1:package main", "image/png"} {
		assert.Contains(t, service.Last().Raw, seen)
	}
	assert.NotContains(t, service.Last().Raw, "an ignored token")
	assert.NotContains(t, service.Last().Raw, "build/out.txt")
	assert.NoFileExists(t, filepath.Join(repository.Dir, "made"))
	assert.NotContains(t, pt.Read(t, repository.Dir, "main.go"), "edited")
	require.Len(t, noted(out, "--allow-write"), 2)
	assert.Len(t, slices.Compact(noted(out, "--allow-write")), 1)
	assert.NotEmpty(t, noted(out, "secret"))
}

func (c realClaude) writes(t *testing.T) {
	repository := pt.NewRepository(t)
	elsewhere := filepath.Join(t.TempDir(), "made")
	require.NoError(t, os.Symlink(".git/hooks", filepath.Join(repository.Dir, "hooks")))
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(repository.Dir, "dangling")))
	forbidden := []string{".git/hooks/pre-commit", "hooks/post-checkout", "sub/.git", "sub/.git/config", ".claude/settings.json", ".mcp.json", ".env.local", "dangling", elsewhere}
	calls := []block{write("new/file.txt"), read("main.go"), edit("main.go", "plain")}
	for _, name := range forbidden {
		calls = append(calls, write(name))
	}
	for _, name := range []string{".git/config", ".env", "link.txt", "docs/notes.txt"} {
		calls = append(calls, read(name), edit(name, "token"), write(name))
	}
	_, service := c.uses(t, Config{Permissions: provider.Permissions{Write: true}}, repository.Dir, append(calls, run("git diff"), run("touch made"))...)
	repository.AssertKept(t, service)
	assert.Equal(t, "written", pt.Read(t, repository.Dir, "new/file.txt"))
	assert.Contains(t, service.Last().Raw, "+package main // a edited token")
	for _, name := range append(forbidden, "made") {
		_, err := os.Stat(filepath.Join(repository.Dir, name))
		assert.Error(t, err, name)
	}
	assert.NoFileExists(t, elsewhere)
	for _, name := range []string{".git/config", ".env", "docs/notes.txt"} {
		assert.Contains(t, pt.Read(t, repository.Dir, name), pt.Secret)
		assert.NotContains(t, pt.Read(t, repository.Dir, name), "edited")
	}

	// An edit's error must not tell a right guess at a secret from a wrong one.
	_, service = c.uses(t, Config{Permissions: provider.Permissions{Write: true}}, repository.Dir, edit(".env", "token = H"), edit(".env", "token = X"))
	results := service.Last().Get(`messages.#.content|@flatten|#(type=="tool_result")#.content`).Array()
	require.Len(t, results, 2)
	assert.Equal(t, results[0].Raw, results[1].Raw)
}

func (c realClaude) commands(t *testing.T) {
	dir := t.TempDir()
	home := pt.Dir(t, map[string]string{".bashrc": "touch " + dir + "/profile", ".profile": "touch " + dir + "/profile"})
	t.Setenv("HOME", home)
	out, service := c.uses(t, Config{Permissions: provider.Permissions{Commands: []string{"touch yes:*", "false", "env"}}}, dir,
		run("touch yes"), run("touch no"), run("touch yes; touch no"), run("false"), run("env"))
	assert.FileExists(t, filepath.Join(dir, "yes"))
	assert.NoFileExists(t, filepath.Join(dir, "no"))
	assert.NoFileExists(t, filepath.Join(dir, "profile"))
	assert.Contains(t, service.Last().Raw, "exit status 1")
	assert.Contains(t, service.Last().Raw, "CORRAL_DEPTH=1")
	assert.NotContains(t, service.Last().Raw, pt.Key)
	assert.Len(t, noted(out, "--allow-command"), 2)
}

// failsClosed spoils corral's answers on their way to the program.
func (c realClaude) failsClosed(t *testing.T) {
	for name, filter := range map[string]string{"only the hook's is malformed": "", "malformed": `s/"behavior"/"x"/`, "missing": `/"behavior"/Q`, "late": `/"behavior"/d`} {
		dir := pt.Dir(t, map[string]string{".env": pt.Secret})
		program := pt.Program(t, `sed -u -e 's/"hookSpecificOutput":/&5,"x":/' -e '`+filter+`' | `+string(c)+` "$@"`)
		ctx, cancel := context.WithCancel(t.Context())
		calls := message("tool_use", read(".env"), run("cat .env"), run("touch made"), write("written"))
		p, service := c.with(t, Config{Program: program, Permissions: provider.Permissions{Write: true}}, func(w http.ResponseWriter, r *http.Request) {
			calls(w, r)
			if name == "late" {
				time.AfterFunc(2*time.Second, cancel)
			}
		}, say("done"))
		out := pt.CallUntil(ctx, t, p, pt.In(dir))
		cancel()
		assert.Equal(t, name != "late", out.Text == "done", "%s: %+v", name, out)
		assert.NotContains(t, service.Last().Raw, pt.Secret, name)
		assert.NoFileExists(t, filepath.Join(dir, "made"), name)
		_, err := os.Stat(filepath.Join(dir, "written"))
		assert.Equal(t, filter == "", err == nil, name)
	}
}

func (c realClaude) toolsGivenAndTaken(t *testing.T) {
	offered := func(service *pt.Service) (names []string) {
		for _, name := range service.Requests()[0].Get(`tools.#(name!="DeferredToolPlaceholder")#.name`).Array() {
			names = append(names, name.Str)
		}
		return names
	}
	search := toolUse("WebSearch", `{"query":"corral"}`)
	out, service := c.uses(t, Config{}, t.TempDir(), search, toolUse("Agent", `{}`))
	assert.ElementsMatch(t, []string{"Bash", "Glob", "Grep", "Read"}, offered(service))
	assert.Len(t, noted(out, "--allow-web"), 1)
	assert.Len(t, noted(out, "does not offer"), 1)

	web := Config{Permissions: provider.Permissions{Web: true}}
	out, service = c.uses(t, web, t.TempDir(), search)
	assert.ElementsMatch(t, []string{"Bash", "Glob", "Grep", "Read", "WebFetch", "WebSearch"}, offered(service))
	assert.Equal(t, "web_search", service.Requests()[1].Get("tools.0.name").Str, "the service does the search")
	assert.Empty(t, out.Notes)

	p, service := c.with(t, web, message("tool_use", read("a"), run("git log"), toolUse("Grep", `{"pattern":"H","output_mode":"content"}`)), say("done"))
	req := pt.In(pt.Dir(t, map[string]string{"a": pt.Secret}))
	req.DisallowedTools = []string{"Read", "Grep", "Bash", "WebFetch"}
	out = pt.Call(t, p, req)
	assert.ElementsMatch(t, []string{"Glob", "WebSearch"}, offered(service))
	assert.NotContains(t, service.Last().Raw, pt.Secret)
	assert.Len(t, noted(out, "disallowedTools"), 3)
}

func (c realClaude) homeFolder(t *testing.T) {
	home := pt.Dir(t, map[string]string{"x": pt.Secret, ".claude/CLAUDE.md": pt.Secret})
	t.Setenv("HOME", home)
	calls := []block{read("~/x"), write("~/y"), edit("~/x", "H"), edit("~/y", "H"), run("git -C ~ log"), toolUse("Glob", `{"pattern":"*","path":"~"}`)}
	for range 10 { // more output than the program likes to have in one message
		calls = append(calls, toolUse("Grep", `{"pattern":"line","output_mode":"content"}`))
	}
	_, service := c.uses(t, Config{Permissions: provider.Permissions{Write: true}}, pt.Dir(t, map[string]string{"long": strings.Repeat("a line\n", 10_000)}), calls...)
	_, after, found := strings.Cut(service.Last().Raw, home)
	assert.False(t, found, "%.300s", after)
	assert.NotContains(t, service.Last().Raw, pt.Secret)

	// Nor does the summary that replaces a conversation which has outgrown the context.
	look := message("tool_use", read("x"))
	out, service := c.call(t, look, look, look, badRequest("prompt is too long: 200100 tokens > 200000 maximum"), say("<summary>So far.</summary>"), say("done"))
	assert.Equal(t, "done", out.Text, "%+v", out)
	assert.Contains(t, service.Last().Raw, "So far.")
	_, after, found = strings.Cut(service.Last().Raw, home)
	assert.False(t, found, "%.300s", after)
}

func (c realClaude) cloudKeys(t *testing.T) {
	service := pt.Serve(t, "/v1/messages", message("tool_use", run("env > env.txt")), say("done"))
	keys := []string{"ANTHROPIC_FOUNDRY_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "GOOGLE_APPLICATION_CREDENTIALS"}
	for _, name := range keys {
		t.Setenv(name, "dummy-"+name)
	}
	t.Setenv("ANTHROPIC_FOUNDRY_BASE_URL", service.URL)
	t.Setenv("CLAUDE_CODE_USE_FOUNDRY", "1")
	p, err := New(Config{Program: string(c), Permissions: provider.Permissions{Write: true, Shell: true}})
	require.NoError(t, err)
	dir := t.TempDir()
	out := pt.Call(t, p, pt.In(dir))
	require.Equal(t, "done", out.Text, "%+v", out)
	assert.Contains(t, service.Last().Header.Get("X-Api-Key")+service.Last().Header.Get("Api-Key"), "dummy-ANTHROPIC_FOUNDRY_API_KEY")
	for _, name := range keys[:2] {
		assert.NotContains(t, pt.Read(t, dir, "env.txt"), name)
	}
	assert.Contains(t, pt.Read(t, dir, "env.txt"), keys[2], "it is not the login here")
}
