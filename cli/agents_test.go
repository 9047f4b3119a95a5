//go:build unix

package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// modelServer answers each chat with its model, its key and whether it could write, for 100 tokens.
func modelServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		tools := gjson.GetBytes(body, "tools.#.function.name").Raw
		answer := fmt.Sprint(gjson.GetBytes(body, "model").Str, ", ", r.Header.Get("Authorization"), ", ", strings.Contains(tools, "write"))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":%q}}],
			"usage":{"prompt_tokens":70,"completion_tokens":30}}`, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestNamedProviders(t *testing.T) {
	workspace(t, map[string]string{"c.toml": fmt.Sprintf(`[providers.local]
		type = "openai"
		base_url = %q
		api_key_env = "LOCAL_KEY"
		model = "small"
		aliases = { sonnet = "large" }
		allow_write = true`, modelServer(t))})
	t.Setenv("LOCAL_KEY", "dummy")
	local := func(body string, flags ...string) result {
		return script(body, append(flags, "--config", "c.toml", "--provider", "local")...)
	}

	r := local(`return [await agent("a"), await agent("b", {model: "sonnet", provider: "local"})]`, "--json")
	rep := r.report(t, 0)
	assert.JSONEq(t, `["small, Bearer dummy, true", "large, Bearer dummy, true"]`, string(rep.Value))
	assert.Equal(t, engine.Usage{InputTokens: 140, OutputTokens: 60}, rep.Usage)
	assert.Contains(t, r.stderr, "200 tokens (140 in, 60 out)")

	assert.JSONEq(t, `"tiny, Bearer dummy, false"`, local(`return agent("a")`, "--model", "tiny", "--allow-write=false").exits(t, 0))
	assert.Equal(t, engine.ErrUnsupportedOption, local(`return agent("a", {model: "dear"})`, "--json").report(t, exitFailed).Error.Code)

	r = local(`for (let i = 0; ; i++) await agent("a" + i)`, "--budget", "250", "--json")
	rep = r.report(t, exitFailed)
	assert.Equal(t, engine.ErrTokenBudget, rep.Error.Code)
	assert.EqualValues(t, 300, rep.Usage.Total())
	assert.Contains(t, r.stderr, "--resume "+*rep.RunID)

	loop := []string{"ralph", "go", "--config", "c.toml", "--provider", "local"}
	assert.NotContains(t, corral(loop...).stderr, "cannot write")
	assert.Regexp(t, `^These agents cannot write.*--allow-write`, corral(append(loop, "--allow-write=false")...).stderr)
}

func TestConfigurationIsTheUsersAndFlagsWin(t *testing.T) {
	const cloned = "[limits]\nmax_agents = 1"
	workspace(t, map[string]string{"corral.toml": cloned, "config.toml": cloned, ".corral.toml": cloned, "corral/config.toml": cloned})
	t.Setenv("HOME", t.TempDir())
	const body = `await agent("a"); await agent("b"); await agent("c")`
	script(body, "--dry-run").exits(t, 0)

	write(t, config.DefaultPath(), "[limits]\nmax_agents = 2")
	script(body, "--dry-run").exits(t, exitFailed)
	script(body, "--dry-run", "--max-agents", "3").exits(t, 0)

	write(t, config.DefaultPath(), "[limits]\nmax_agent = 2")
	script(body, "--dry-run").refused(t, "line 2: unknown key limits.max_agent")
}

func TestAChangedWorktreeIsNoted(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	state := workspace(t, nil)
	require.NoError(t, exec.Command("sh", "-c", "git init -q && git -c user.name=t -c user.email=t@example.com commit -qm first --allow-empty").Run())
	r := script(header+`return agent("touch made; pwd", {isolation: "worktree"})`, "--exec", "sh", "--json")
	rep := r.report(t, 0)
	assert.NoFileExists(t, "made")
	assert.FileExists(t, filepath.Join(gjson.ParseBytes(rep.Value).Str, "made"))
	require.Len(t, rep.Notes, 1)
	assert.Contains(t, rep.Notes[0], state)
	assert.Contains(t, r.stderr, "note: "+rep.Notes[0])
}

type closingProvider struct {
	engine.ProviderFunc
	closed *int
}

func (p closingProvider) Close() error { *p.closed++; return nil }

func TestAnExtensionAddsASource(t *testing.T) {
	workspace(t, nil)
	closed := 0
	run := func(args ...string) result {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		fleet := flags.String("fleet", "", "send agents to `QUEUE`")
		flags.String("region", "", "")
		open := func(context.Context, *slog.Logger) (engine.Provider, error) {
			return closingProvider{func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
				return engine.AgentResult{Text: *fleet + req.Prompt, Value: []byte(completes)}, nil
			}, &closed}, nil
		}
		return extended(Extension{Name: "big", Source: &Source{Flags: flags, Flag: "fleet", Open: open}}, `return agent("!")`, args...)
	}
	assert.Equal(t, "\"q!\"\n", run("run", "-", "--fleet", "q", "--region", "r").exits(t, 0))
	run("ralph", "go", "--fleet", "q").exits(t, 0)
	assert.Equal(t, 2, closed)

	id := *run("run", "-", "--fleet", "q", "--region", "r", "--json").report(t, 0).RunID
	assert.Equal(t, 1, run("resume", id, "--json").report(t, 0).AgentsReplayed)
	assert.Equal(t, "\"!\"\n", run("resume", id, "--exec", "cat").exits(t, 0))
	corral("resume", id).refused(t, "use the command that started it")
	run("mcp").refused(t, "--fleet QUEUE")
	run("run", "-", "--fleet", "q", "--dry-run").refused(t, "big: --dry-run and --fleet")
	run("run", "-", "--dry-run", "--region", "r").refused(t, "--region goes only with --fleet")
	run("run", "-", "--fleet", "q", "--allow-write").refused(t, "--allow-write")
	run("worker").refused(t, "unknown command")
}

func TestAnExtensionAddsAWorker(t *testing.T) {
	workspace(t, nil)
	var got Local
	ext := Extension{Worker: &Worker{Serve: func(_ context.Context, local Local) error {
		got = local
		local.Logger.Warn("from \x1b[2J\x7f the fleet")
		return io.ErrUnexpectedEOF
	}}}
	extended(ext, "", "worker").refused(t, "--exec COMMAND")
	extended(ext, "", "worker", "--dry-run").refused(t, "unknown flag")
	misused := Extension{Worker: &Worker{Serve: func(context.Context, Local) error { return engine.ErrInvalidArgument }}}
	extended(misused, "", "worker", "--exec", "cat").exits(t, exitRefused)

	r := extended(ext, "", "worker", "--provider", "openai", "--model", "m", "--base-url", modelServer(t), "--allow-write", "--agent-timeout", "1m")
	r.exits(t, exitFailed)
	assert.Contains(t, r.stderr, "the fleet")
	assert.False(t, strings.ContainsAny(r.stderr, "\x1b\x7f"))
	dir, err := filepath.Abs(".")
	require.NoError(t, err)
	assert.Equal(t, dir, got.Dir)
	assert.Equal(t, provider.Permissions{Write: true}, got.Permissions)
	assert.Equal(t, engine.Limits{AgentTimeout: time.Minute}, got.Limits)
	assert.True(t, got.Provider.Capabilities().Worktree)
}
