//go:build unix

package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/command"
	"github.com/corral-run/corral/provider/openai"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const commit = "git -c user.name=a -c user.email=a@example.com commit -q -m work"

type fixture struct {
	*testing.T
	repo, home string
	provider   engine.Provider // runs the prompt as a shell script
}

func setUp(t *testing.T) fixture {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	sh, err := command.New(command.Config{Command: "sh -e"})
	require.NoError(t, err)
	f := fixture{T: t, repo: pt.Dir(t, map[string]string{"sub/a": "committed", ".gitignore": "out"}), home: t.TempDir()}
	f.provider = WrapIn(sh, f.home)
	require.NoError(t, process.Run(t.Context(), process.Command{Dir: f.repo, Shell: "git init -q && git add . && " + commit}))
	return f
}

func (f fixture) request(script string) engine.AgentRequest {
	req := pt.In(filepath.Join(f.repo, "sub"))
	req.Prompt, req.Worktree = script, true
	return req
}

// kept returns the worktrees left, having checked that git agrees.
func (f fixture) kept() []string {
	trees, err := filepath.Glob(filepath.Join(f.home, "*"))
	require.NoError(f, err)
	list, err := git(f.Context(), f.repo, "worktree", "list")
	require.NoError(f, err)
	require.Equal(f, len(trees), strings.Count(list, "\n"), list)
	return trees
}

func TestUnchangedIsRemoved(t *testing.T) {
	f := setUp(t)
	require.NoError(t, os.WriteFile(f.repo+"/sub/a", []byte("edited"), 0o600))
	assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "committed"}}, pt.Call(t, f.provider, f.request("cat a")))

	req := f.request("basename $PWD")
	req.Parent.Dir = f.repo + "/untracked"
	require.NoError(t, os.Mkdir(req.Parent.Dir, 0o700))
	assert.Equal(t, "untracked", pt.Call(t, f.provider, req).Text)
	assert.Empty(t, f.kept())
}

func TestWorkIsKeptAndNoted(t *testing.T) {
	for script, want := range map[string]string{
		"echo x > a; exit 1":      "left uncommitted changes in",
		"echo x > new":            "left uncommitted changes in",
		"echo x > out":            "left uncommitted changes in",
		commit + " --allow-empty": "left commits (up to",
		commit + " --allow-empty; git checkout -q HEAD~": "left commits (up to",
	} {
		f := setUp(t)
		notes := pt.Call(t, f.provider, f.request(script)).Notes
		require.Len(t, notes, 1, script)
		require.Len(t, f.kept(), 1)
		assert.Contains(t, notes[0], want)
		assert.Contains(t, notes[0], f.kept()[0])
		assert.Equal(t, "committed", pt.Read(t, f.repo, "sub/a"))
	}
}

func TestCloseWaitsForTheLastWrite(t *testing.T) {
	f := setUp(t)
	running := make(chan struct{})
	p := WrapIn(engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		close(running)
		<-ctx.Done()
		return engine.AgentResult{}, os.WriteFile(req.Parent.Dir+"/late", nil, 0o600)
	}), f.home)
	ctx, cancel := context.WithCancel(t.Context())
	req, notes := f.request(""), 0
	req.OnNote = func(string) { notes++ }
	child, err := p.Start(ctx, req)
	require.NoError(t, err)
	var waiting sync.WaitGroup
	waiting.Go(func() { _, _ = child.Wait() })
	<-running
	waiting.Go(func() { assert.NoError(t, child.Close()) })
	cancel()
	waiting.Wait()
	assert.Equal(t, 1, notes)
	assert.Len(t, f.kept(), 1)
}

type unstartable struct{ engine.ProviderFunc }

func (unstartable) Start(_ context.Context, req engine.AgentRequest) (engine.Child, error) {
	if req.Prompt == "panic" {
		panic("broken")
	}
	return nil, errors.ErrUnsupported
}

func TestFailedStartLeavesNothing(t *testing.T) {
	f := setUp(t)
	p := WrapIn(unstartable{}, f.home)
	assert.ErrorIs(t, pt.Call(t, p, f.request("")).Err, errors.ErrUnsupported)
	assert.Panics(t, func() { pt.Call(t, p, f.request("panic")) })
	assert.Empty(t, f.kept())
}

func TestSixteenAtOnce(t *testing.T) {
	f := setUp(t)
	var children sync.WaitGroup
	for i := range 16 {
		children.Go(func() {
			out := pt.Call(t, f.provider, f.request("test ! -e mine; cat a; "+[]string{"", "touch mine"}[i%2]))
			assert.Equal(t, "committed", out.Text, "%+v", out)
			assert.Len(t, out.Notes, i%2)
		})
	}
	children.Wait()
	assert.Len(t, f.kept(), 8)
}

func TestNoHooksRun(t *testing.T) {
	f := setUp(t)
	mark := filepath.Join(t.TempDir(), "ran")
	hook := pt.Program(t, "touch "+mark)
	require.NoError(t, os.MkdirAll(f.repo+"/.git/hooks", 0o700))
	for _, name := range []string{"post-checkout", "reference-transaction", "post-index-change"} {
		require.NoError(t, os.Symlink(hook, f.repo+"/.git/hooks/"+name))
	}
	_, err := git(t.Context(), f.repo, "config", "core.fsmonitor", hook)
	require.NoError(t, err)
	t.Setenv("GIT_DIR", t.TempDir()) // as when corral itself runs in a hook
	assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "committed"}}, pt.Call(t, f.provider, f.request("cat a")))
	assert.NoFileExists(t, mark)
}

func TestOnlyWhenAsked(t *testing.T) {
	f := setUp(t)
	plain := pt.Dir(t, map[string]string{".claude/agents/apart.md": "---\nisolation: worktree\n---"})
	req := pt.In(plain)
	req.Prompt = "echo ok"
	assert.Equal(t, "ok", pt.Call(t, f.provider, req).Text)

	req.AgentType = "apart"
	assert.ErrorIs(t, pt.Call(t, f.provider, req).Err, engine.ErrUnsupportedOption)
	req.AgentType, req.Worktree = "", true
	for _, req.Parent.Dir = range []string{plain, ""} {
		assert.ErrorIs(t, pt.Call(t, f.provider, req).Err, engine.ErrUnsupportedOption)
	}
	assert.Equal(t, engine.Capabilities{StructuredOutput: true, Effort: true, AgentType: true, Worktree: true}, f.provider.Capabilities())
	assert.Implements(t, (*engine.Identifier)(nil), f.provider)
	assert.NotImplements(t, (*engine.Identifier)(nil), Wrap(unstartable{}))
}

func TestATenantGetsOnlyItsOwnRepository(t *testing.T) {
	f := setUp(t)
	pointing := pt.Dir(t, map[string]string{".git": "gitdir: " + filepath.Join(f.repo, ".git")})
	linked := t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(f.repo, ".git"), filepath.Join(linked, ".git")))
	req := f.request("cat sub/a")
	req.Parent.Tenant = "acme"
	for _, req.Parent.Dir = range []string{filepath.Join(f.repo, "sub"), pointing, linked} {
		assert.ErrorIs(t, pt.Call(t, f.provider, req).Err, engine.ErrUnsupportedOption, req.Parent.Dir)
		assert.ErrorContains(t, provider.Preflight(f.provider, req), "repository of its own")
	}
	req.Parent.Dir = f.repo
	assert.Equal(t, "committed", pt.Call(t, f.provider, req).Text)
	assert.Empty(t, f.kept())
}

func TestConfinementIsPassedOn(t *testing.T) {
	writer, err := openai.New(openai.Config{APIKey: "none", Models: provider.Models{Default: "small"}, Permissions: provider.Permissions{Write: true}})
	require.NoError(t, err)
	req := pt.In(t.TempDir())
	for agentType, want := range map[string]bool{"": false, "Explore": true, "unknown": false} {
		req.AgentType = agentType
		assert.Equal(t, want, Wrap(writer).(engine.Confiner).ReadOnly(req), agentType)
		assert.False(t, Wrap(engine.ProviderFunc(nil)).(engine.Confiner).ReadOnly(req))
	}
}
