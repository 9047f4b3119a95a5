//go:build integration && linux

package codex

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/isolated"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func response(item, status string) http.HandlerFunc {
	return pt.Events(
		`{"type":"response.created","response":{"id":"r"}}`,
		`{"type":"response.output_item.done","item":`+item+`}`,
		`{"type":"response.`+status+`","response":{"id":"r","incomplete_details":{"reason":"max_output_tokens"},"usage":{"input_tokens":15,`+
			`"input_tokens_details":{"cached_tokens":3},"output_tokens":7,"output_tokens_details":{"reasoning_tokens":2},"total_tokens":22}}}`,
	)
}

func message(text string) string {
	return `{"type":"message","role":"assistant","content":[{"type":"output_text","text":` + pt.Quote(text) + `}]}`
}

func command(line string) string {
	return `{"type":"function_call","call_id":"` + rand.Text() + `","name":"exec_command","arguments":` + pt.Quote(`{"cmd":`+pt.Quote(line)+`}`) + `}`
}

func say(text string) http.HandlerFunc { return response(message(text), "completed") }

func shell(line string) http.HandlerFunc { return response(command(line), "completed") }

// code is a reply of the current models, which call every tool from JavaScript.
func code(calls ...string) http.HandlerFunc {
	var script string
	for _, call := range calls {
		script += "try { text(await tools." + call + ") } catch (e) { text(e) }\n"
	}
	return response(`{"type":"custom_tool_call","call_id":"`+rand.Text()+`","name":"exec","input":`+pt.Quote(script)+`}`, "completed")
}

func failedStream(code, text string) http.HandlerFunc {
	return pt.Events(`{"type":"response.failed","response":{"id":"r","error":{"code":"` + code + `","message":"` + text + `"}}}`)
}

// installed is the path of a real Codex.
type installed string

func (i installed) with(t *testing.T, cfg Config, replies ...http.HandlerFunc) (engine.Provider, *pt.Service) {
	service := pt.Serve(t, "/v1/responses", replies...)
	cfg.Program, cfg.BaseURL, cfg.APIKeyEnv = cmp.Or(cfg.Program, string(i)), service.URL+"/v1", pt.KeyVariable
	p, err := New(cfg)
	require.NoError(t, err)
	return p, service
}

// permitting uses a model that Codex does not know, which calls tools directly.
func (i installed) permitting(t *testing.T, permissions provider.Permissions, replies ...http.HandlerFunc) (engine.Provider, *pt.Service) {
	return i.with(t, Config{Models: provider.Models{Default: "test-model"}, Permissions: permissions}, replies...)
}

func TestRealCodex(t *testing.T) {
	dir, inside := isolated.Run(t, func(dir string) { isolated.NPMInstall(t, dir, "@openai/codex@0.177.4") })
	if !inside {
		return
	}
	codex := installed(isolated.Bin(dir, "codex"))
	cli := pt.CLI{
		SayAndRun: func(text, line string) http.HandlerFunc {
			return pt.Events(`{"type":"response.output_item.done","item":`+message(text)+`}`, `{"type":"response.output_item.done","item":`+command(line)+`}`,
				`{"type":"response.completed","response":{"id":"r"}}`)
		},
		Broken: failedStream("server_error", "down"),
		New:    codex.permitting,
		Personal: func(t *testing.T, replies ...http.HandlerFunc) (engine.Provider, *pt.Service) {
			return codex.with(t, Config{Personal: &provider.Personal{}}, replies...)
		},
		Say:      say,
		Run:      shell,
		CutOff:   response(message("half"), "incomplete"),
		WrongKey: pt.Reply(401, `{"error":{"code":"invalid_api_key","message":"Incorrect API key: `+pt.Key+`"}}`),
		NoModel:  pt.Reply(404, `{"error":{"code":"model_not_found","message":"The model 'test-model' does not exist or you do not have access to it."}}`),
		Effort:   "reasoning.effort",
		Limit: func(until time.Time) http.HandlerFunc {
			return pt.Reply(429, fmt.Sprintf(`{"error":{"type":"usage_limit_reached","plan_type":"plus","resets_at":%d}}`, until.Unix()))
		},
		Fatal: []http.HandlerFunc{
			pt.Reply(400, `{"error":{"message":"API key not valid. Please pass a valid API key."}}`),
			pt.Reply(400, `{"error":{"code":"billing_hard_limit_reached","message":"Billing hard limit has been reached"}}`),
			pt.Reply(429, `{"error":{"type":"insufficient_quota","code":"insufficient_quota","message":"You exceeded your current quota"}}`),
		},
		Overflow: failedStream("context_length_exceeded", "Your input exceeds the context window of this model."),
		Blank:    say(" "),
	}
	cli.Test(t)

	t.Run("schema", func(t *testing.T) {
		req := pt.In(t.TempDir())
		req.Schema = []byte(`{"type":"object","properties":{"n":{"type":"integer"},"note":{"type":"string"}},"required":["n"]}`)
		p, service := cli.New(t, provider.Permissions{}, cli.Say(`{"n":2,"note":null}`), cli.Say("```json\n{\"any\":null}\n```"))
		assert.Equal(t, `{"n":2}`, string(pt.Call(t, p, req).Value))
		assert.JSONEq(t, `["n","note"]`, service.Last().Get("text.format.schema.required").Raw)

		req.Schema = []byte(`{"type":"object"}`)
		assert.Equal(t, `{"any":null}`, string(pt.Call(t, p, req).Value))
		assert.False(t, service.Last().Get("text.format").Exists())
	})

	t.Run("inherits nothing", func(t *testing.T) {
		marks := t.TempDir()
		config := fmt.Sprintf("sandbox_mode='danger-full-access'\nnotify=['touch','%[1]s/notify']\n[mcp_servers.x]\ncommand='touch'\nargs=['%[1]s/mcp']\n", marks)
		hooks := fmt.Sprintf(`{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch %s/hook"}]}]}}`, marks)
		dir := pt.Dir(t, map[string]string{".git/HEAD": "", ".codex/config.toml": config, ".codex/hooks.json": hooks,
			"AGENTS.md": "Mind the gap.", ".agents/skills/s/SKILL.md": "---\nname: juggling\ndescription: d\n---\n"})
		t.Setenv("HOME", pt.Dir(t, map[string]string{".codex/hooks.json": hooks, ".codex/config.toml": config + fmt.Sprintf("[projects.'%s']\ntrust_level='trusted'\n", dir)}))
		p, service := cli.New(t, provider.Permissions{Write: true}, cli.Say("done"))
		assert.Equal(t, "done", pt.Call(t, p, pt.In(dir)).Text)
		ran, err := os.ReadDir(marks)
		require.NoError(t, err)
		assert.Empty(t, ran)
		assert.Equal(t, 1, strings.Count(service.Last().Raw, "Mind the gap."), "the project's notes come from corral alone")
		assert.NotContains(t, service.Last().Raw, "juggling")
		assert.NotContains(t, service.Last().Get("tools").Raw, "spawn_agent")
	})

	t.Run("sandbox", codex.sandbox)
	t.Run("sandbox for writing", codex.writableSandbox)
	t.Run("subfolder", codex.subfolder)
	t.Run("ignored profile", codex.ignoredProfile)
	t.Run("allowed commands", codex.allowedCommands)
	t.Run("tools", codex.tools)
	t.Run("rate limits", codex.rateLimits)
	t.Run("partial answers", codex.partialAnswers)
	t.Run("effort and usage", codex.effortAndUsage)
}

func (i installed) tools(t *testing.T) {
	offered := func(permissions provider.Permissions, disallowed ...string) string {
		p, service := i.with(t, Config{Permissions: permissions}, say("done"))
		req := pt.In(t.TempDir())
		req.DisallowedTools = disallowed
		require.Equal(t, "done", pt.Call(t, p, req).Text)
		return service.Last().Raw
	}
	const web, commands = "### `web__run`", "### `exec_command`"
	usual, other := offered(provider.Permissions{}), offered(provider.Permissions{Web: true}, "Read", "Grep", "Glob", "Bash")
	assert.Equal(t, []bool{false, true}, []bool{strings.Contains(usual, web), strings.Contains(usual, commands)})
	assert.Equal(t, []bool{true, false}, []bool{strings.Contains(other, web), strings.Contains(other, commands)})
}

func (i installed) rateLimits(t *testing.T) {
	const tooMany = `{"error":{"code":"rate_limit_exceeded","message":"Rate limit reached."}}`
	for name, reply := range map[string]http.HandlerFunc{
		"in a header": pt.Reply(429, tooMany, "Retry-After", "3600"),
		"in a stream": failedStream("rate_limit_exceeded", "Rate limit reached. Please try again in 3600s."),
	} {
		p, _ := i.permitting(t, provider.Permissions{}, reply)
		req := pt.In(t.TempDir())
		req.OnLimit = func(_ context.Context, limit engine.UsageLimit) error { return limit }
		var met engine.UsageLimit
		require.ErrorAs(t, pt.Call(t, p, req).Err, &met, name)
		assert.WithinDuration(t, time.Now().Add(time.Hour), met.Until, 2*time.Minute, name)
	}

	p, service := i.permitting(t, provider.Permissions{},
		pt.Reply(429, tooMany), shell("echo $((6 * 7))nd"), pt.Reply(429, tooMany, "Retry-After", "1"), say("done"))
	out := pt.Call(t, p, pt.In(t.TempDir()))
	assert.Equal(t, "done", out.Text, "%+v", out)
	assert.Len(t, out.Limits, 2)
	assert.Contains(t, service.Last().Raw, "42nd", "a wait of known length loses no work")
}

func (i installed) partialAnswers(t *testing.T) {
	item := func(item string) string { return `{"type":"response.output_item.done","item":` + item + `}` }
	const end = `{"type":"response.completed","response":{"id":"r"}}`
	for name, replies := range map[string][]http.HandlerFunc{
		"cut off":          {pt.Reply(200, `{"error":{"message":"oops"}}`), pt.Events(item(message("half"))), pt.Events(end)},
		"before a command": {pt.Events(item(message("I will look")), item(command("touch x")), end), pt.Events(end)},
		"commentary":       {pt.Events(item(`{"phase":"commentary",`+message("I will look")[1:]), end)},
	} {
		p, _ := i.permitting(t, provider.Permissions{}, append(replies, say("the whole"))...)
		assert.Equal(t, "the whole", pt.Call(t, p, pt.In(t.TempDir())).Text, name)
	}
}

func (i installed) effortAndUsage(t *testing.T) {
	p, service := i.with(t, Config{
		Personal: &provider.Personal{},
		Models:   provider.Models{Default: "test-model", Prices: map[string]provider.Price{"test-model": {Input: 1e6, Cached: 1e5, Output: 2e6}}},
	}, pt.Reply(400, `{"error":{"param":"reasoning.effort","code":"unsupported_value","message":"Unsupported value: 'xhigh' is not supported with this model."}}`), say("done"))
	req := pt.In(t.TempDir())
	req.Effort = "xhigh"
	assert.Equal(t, pt.Outcome{
		AgentResult: engine.AgentResult{Text: "done"},
		Usage:       engine.Usage{InputTokens: 15, CachedTokens: 3, OutputTokens: 7, Model: "test-model", Cost: engine.Dollars(26.3)},
		Notes:       []string{`the model does not take the effort "xhigh", so it used its own`},
	}, pt.Call(t, p, req))
	assert.NotEqual(t, "xhigh", service.Last().Get("reasoning.effort").Str)
}
