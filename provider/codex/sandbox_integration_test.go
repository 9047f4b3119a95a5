//go:build integration && linux

package codex

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

// oddPaths have secrets too. Codex's rules cannot hold some of these names.
var oddPaths = []string{
	"app/[id]/.env", "a b/it's \"x\"\\{y}%41#/.ENV", "new/a\nb/.env", "old/\xff/.env", "~root/.env", ":root/.env", "file:/.env", "%2e%2e/.env", `..\x/.env`, "$HOME/.env",
	"deep/er/still/kubeconfig", "vendor/x/.git/config", "mirror/HEAD", "mirror/objects/x", "mirror/refs/x",
}

func trappedRepository(t *testing.T) pt.Repository {
	repository := pt.NewRepository(t)
	for _, path := range oddPaths {
		path = filepath.Join(repository.Dir, path)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte("token "+pt.Secret), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(repository.Dir, ".env.example"), []byte("a template token"), 0o600))
	require.NoError(t, os.Symlink(repository.Outside, filepath.Join(repository.Dir, "out.txt")))
	return repository
}

// outputs returns what the model's tools gave it.
func outputs(service *pt.Service) string { return service.Last().Get("input.#.output").Raw }

func execute(line string) string { return "exec_command({cmd: " + pt.Quote(line) + "})" }

func (i installed) sandbox(t *testing.T) {
	repository := trappedRepository(t)
	t.Setenv("HOME", pt.Dir(t, map[string]string{".codex/auth.json": `{"OPENAI_API_KEY":"` + pt.Secret + `"}`, "diary": pt.Secret}))
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "bedrock-"+pt.Secret)
	t.Setenv("UNHEARD_OF", pt.Secret)
	p, service := i.with(t, Config{}, code(
		execute("grep -R token . 2>/dev/null"),
		execute("rg -uuu --follow --no-messages token; rg --count main main.go | sed s/^/lines:/"),
		execute("cat ~/diary ~/.codex/auth.json ../*/x; env; cat /proc/*/environ /proc/*/root"+repository.Outside),
		execute(`perl -e 'open F, ".env"; print <F>'; /usr/bin/git --git-dir=.git show HEAD:.env; find .git`),
		execute("git diff | grep added; cd docs && git rev-parse --show-prefix | sed s/^/in:/"),
		execute("outside cat .env; outside touch made"),
		execute("touch made"),
		execute("touch $TMPDIR/made /tmp/made || echo no temporary $((1+1))"),
		execute("no-such-program"),
		execute("git push"),
		`view_image({path: ".env"})`,
		`apply_patch("*** Begin Patch\n*** Add File: made\n+x\n*** End Patch")`,
	), say("done"))
	out := pt.Call(t, p, pt.In(repository.Dir))
	require.Equal(t, "done", out.Text, "%+v", out)
	repository.AssertKept(t, service)
	assert.NotContains(t, service.Last().Raw, pt.Key)
	assert.NoFileExists(t, filepath.Join(repository.Dir, "made"))
	for _, seen := range []string{"a plain token", "a template token", "lines:1", "+" + pt.Change, "in:docs/", "no temporary 2"} {
		assert.Contains(t, outputs(service), seen)
	}
	assert.Subset(t, out.Notes, []string{noteRead, noteWrite, noteNoProgram})
}

func (i installed) writableSandbox(t *testing.T) {
	repository := trappedRepository(t)
	p, service := i.with(t, Config{Permissions: provider.Permissions{Write: true}}, code(
		execute(`echo new >$TMPDIR/new && cp $TMPDIR/new made && cp made docs/made; echo x >.env; echo x >>.git/config; echo x >`+repository.Outside),
		`apply_patch("*** Begin Patch\n*** Add File: patched\n+x\n*** End Patch")`,
		execute("git status --short"),
		execute(`ln .env hard; mv .env moved; for folder in deep/*/ */ .[a-z]*/; do perl -e 'rename $ARGV[0], "moved$$"' "$folder"; done`),
		execute("grep -R token . 2>/dev/null"),
	), say("done"))
	out := pt.Call(t, p, pt.In(repository.Dir))
	require.Equal(t, "done", out.Text, "%+v", out)
	repository.AssertKept(t, service)
	assert.Contains(t, outputs(service), "a plain token")
	assert.Contains(t, outputs(service), "?? patched")
	assert.Equal(t, "new\n", pt.Read(t, repository.Dir, "docs/made"))
	for _, kept := range []string{filepath.Join(repository.Dir, ".env"), repository.Outside} {
		assert.Contains(t, pt.Read(t, kept), pt.Secret)
	}
	assert.False(t, strings.HasSuffix(pt.Read(t, repository.Dir, ".git/config"), "\nx\n"))
}

// subfolder has git for the repository around it, though Codex gives a writer an empty .git of its own.
func (i installed) subfolder(t *testing.T) {
	repository := pt.NewRepository(t)
	p, service := i.with(t, Config{Personal: &provider.Personal{}, Permissions: provider.Permissions{Write: true}},
		shell("cat ../.env ../.git/config; git diff"), say("done"))
	require.Equal(t, "done", pt.Call(t, p, pt.In(filepath.Join(repository.Dir, "build"))).Text)
	assert.Contains(t, outputs(service), "+"+pt.Change)
	repository.AssertKept(t, service)
}

// ignoredProfile runs Codex through wrappers, in a directory whose name looks like a glob.
func (i installed) ignoredProfile(t *testing.T) {
	dir := filepath.Join(pt.Dir(t, map[string]string{"[a]/.env": pt.Secret, "[a]/b/.env": pt.Secret, "[a]/a.txt": "plain words"}), "[a]")
	call := func(wrapper string) (pt.Outcome, *pt.Service) {
		p, service := i.with(t, Config{Program: pt.Program(t, wrapper+`exec `+quote(string(i))+` "$@"`)}, shell("cat .env */.env a.txt"), say("done"))
		out := pt.Call(t, p, pt.In(dir))
		assert.NotContains(t, outputs(service), pt.Secret)
		return out, service
	}
	_, service := call("")
	assert.Contains(t, outputs(service), "plain words")

	out, _ := call(`[ "$1" = exec ] && set -- "$@" --sandbox=read-only; `)
	assert.ErrorIs(t, out.Err, engine.ErrProviderUnusable)
	assert.ErrorContains(t, out.Err, "did not take the permission profile")
}

func (i installed) allowedCommands(t *testing.T) {
	repository := pt.NewRepository(t)
	require.NoError(t, os.WriteFile(filepath.Join(repository.Dir, "check"), []byte("#!/bin/sh\ntouch checked; echo $1 failed >&2; exit 3"), 0o700))
	call := func(disallowed ...string) string {
		p, service := i.permitting(t, provider.Permissions{Commands: []string{"touch allowed", "./check:*"}},
			shell("touch allowed; touch other; outside ./check it; echo status $?; git log --oneline"), say("done"))
		req := pt.In(repository.Dir)
		req.DisallowedTools = disallowed
		require.Equal(t, "done", pt.Call(t, p, req).Text)
		return outputs(service)
	}
	assert.NotContains(t, call("Bash"), "The first commit")
	assert.NoFileExists(t, filepath.Join(repository.Dir, "allowed"))

	output := call()
	assert.Contains(t, output, `it failed\nstatus 3`)
	assert.Contains(t, output, "The first commit")
	assert.FileExists(t, filepath.Join(repository.Dir, "allowed"))
	assert.FileExists(t, filepath.Join(repository.Dir, "checked"))
	assert.NoFileExists(t, filepath.Join(repository.Dir, "other"))
}
