//go:build unix

package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
)

func TestAWorkflowRunsAsItIsFromASubdirectory(t *testing.T) {
	workspace(t, map[string]string{
		".git/HEAD": "", "src/main.go": "", ".claude/agents/near.md": "---\nmodel: opus\n---\nBe near.",
		"kit/.claude-plugin/plugin.json": `{"name": "tools"}`, "kit/agents/judge.md": "---\nname: judge\n---\nJudge.",
		"kit/workflows/review.js": header + `return [
			await agent('a', {model: 'sonnet', agentType: 'near'}), await agent('b', {model: 'sonnet', agentType: 'tools:judge'}),
			await workflow('mine', args)]`,
	})
	t.Chdir("src")
	t.Setenv("HOME", folder(t, map[string]string{
		".claude/workflows/mine.js": header + "await agent('c', {agentType: 'far'}); return args", ".claude/agents/far.md": "---\nname: far\n---",
	}))
	write(t, config.DefaultPath(), fmt.Sprintf(`default_provider = "openai"
		[providers.openai]
		base_url = %q
		model = "small"
		effort = "low"
		prices = { small = { input = 1000, output = 2000.5 } }`, modelServer(t)))

	r := corral("run", filepath.Join("..", "kit", "workflows", "review.js"), "--args", "the last 3 commits", "--json")
	rep := r.report(t, 0)
	assert.JSONEq(t, `["small, , false", "small, , false", "the last 3 commits"]`, strings.ReplaceAll(string(rep.Value), "Bearer", ""))
	assert.Equal(t, 1, strings.Count(r.stderr, `no model "sonnet"`))
	assert.Equal(t, engine.Usage{InputTokens: 210, OutputTokens: 90, Cost: engine.Dollars(0.390045), Model: "small"}, rep.Usage)
	assert.Contains(t, r.stderr, "$0.39")
	corral("run", "mine", "--dry-run").exits(t, 0)
}

func TestArgsMayBePlainWords(t *testing.T) {
	workspace(t, map[string]string{"words.txt": "plain words"})
	for given, want := range map[string]string{"src/api": `"src/api"`, "2 files": `"2 files"`, "#12": `"#12"`, "it's <fine>": `"it's <fine>"`, "42": "42", " [1] ": "[1]"} {
		assert.Equal(t, want+"\n", script("return args", "--dry-run", "--args", given).exits(t, 0))
	}
	for _, given := range []string{"{path: 'src'}", " [1,", `"open`, `'{"a": 1}'`, "“curly”", "// note\n{}", "@words.txt"} {
		script("return args", "--dry-run", "--args", given).refused(t, "is not JSON")
	}
}

func TestPreflightCallsNoModel(t *testing.T) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	workspace(t, map[string]string{
		"fine.js": header + "return agent('Run `npm test` on ' + args.path, {model: 'haiku'})",
		"bad.js": header + `await agent('a', {agentType: 'ghost'})
			await agent('b', {model: 'gpt-dear'})
			if (budget.total) await agent('c', {agentType: 'unreached'})`,
		"copes.js": header + "try { return await agent('a', {agentType: 'ghost'}) } catch { return agent('a') }",
	})
	on := []string{"--provider", "openai", "--base-url", server.URL, "--model", "small"}

	r := corral(append([]string{"check", "fine.js", "copes.js"}, on...)...)
	assert.Equal(t, "fine.js: ok (claude-code dialect)\ncopes.js: ok (claude-code dialect)\n", r.exits(t, 0))
	for _, want := range []string{`no model "haiku"`, "--allow-command 'npm test:*'", "needs --args", `copes.js: note: a real run would refuse a call: agentType "ghost"`} {
		assert.Contains(t, r.stderr, want)
	}
	for status, command := range map[int][]string{exitRefused: {"check", "bad.js"}, exitFailed: {"run", "bad.js", "--dry-run"}} {
		r = corral(append(command, on...)...)
		r.exits(t, status)
		for _, name := range []string{`"ghost"`, `"gpt-dear"`, `"unreached"`} {
			assert.Contains(t, r.stderr, name)
		}
	}
	assert.NotContains(t, r.stderr, `refuse a call: agentType "ghost"`, "the error says that")
	corral("check", "bad.js").exits(t, 0)
	corral("check", "fine.js", "--allow-write").refused(t, "goes only with --provider")
	assert.Contains(t, corral(append([]string{"check", "fine.js", "--effort", "huge"}, on...)...).stderr, "default effort must be one of")
	assert.Zero(t, calls.Load())
}

func TestARunThatLostSomethingExitsWith4(t *testing.T) {
	workspace(t, nil)
	for body, want := range map[string]string{
		"return (await parallel([() => agent('exit 1')])).filter(Boolean)":                "failed #1",
		"return (await pipeline(['echo a'], x => agent(x), a => anwser)).filter(Boolean)": "lost: an item of pipeline() became null: line 1: ReferenceError: anwser",
		"['sleep 5'].forEach(async x => await agent(x)); return []":                       "forEach does not wait",
		"(async () => nope)(); return []":                                                 "never handled",
	} {
		r := script(body, "--exec", "sh")
		assert.Equal(t, "[]\n", r.exits(t, exitLost))
		assert.Contains(t, r.stderr, "completed with failures")
		assert.Contains(t, r.stderr, want)
		script(body, "--exec", "sh", "--allow-failures").exits(t, 0)
	}
	rep := script("return pipeline([1, 2], () => nope)", "--dry-run", "--json").report(t, exitLost)
	require.Len(t, rep.Errors, 1)
	assert.Equal(t, 2, rep.Errors[0].Count)
}

func TestAUsageLimitEndsTheRunResumably(t *testing.T) {
	workspace(t, nil)
	var limited atomic.Bool
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if calls.Add(1) > 2 && limited.Load() {
			w.Header().Set("Retry-After", "120")
			http.Error(w, `{"error": {"message": "Usage limit reached"}}`, http.StatusTooManyRequests)
			return
		}
		fmt.Fprint(w, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"ok"}}]}`)
	}))
	defer server.Close()
	const body = "return (await parallel([...Array(10)].map((_, i) => () => agent('a' + i)))).length"
	flags := []string{"--provider", "openai", "--base-url", server.URL, "--model", "m", "--concurrency", "1", "--max-wait", "1m", "--json"}

	limited.Store(true)
	rep := script(body, flags...).report(t, exitFailed)
	assert.Equal(t, engine.ErrUsageLimit, rep.Error.Code)
	limited.Store(false)
	rep = script(body, append(flags, "--resume", *rep.RunID)...).report(t, 0)
	assert.Equal(t, []any{"10", 2, int64(11)}, []any{string(rep.Value), rep.AgentsReplayed, calls.Load()})
}

func TestWhatARunLostIsShownLater(t *testing.T) {
	workspace(t, nil)
	id := *script("agent('late'); return parallel([() => nope])", "--exec", "cat", "--json").report(t, exitLost).RunID
	assert.Regexp(t, `(?s)lost .*nope is not defined.*note .*without waiting`, corral("runs", id).exits(t, 0))
	assert.Regexp(t, `"errors":\[\{"kind":"parallel".*"dropped":1`, corral("runs", id, "--json").exits(t, 0))

	id = *script("await agent('x')", "--exec", "false", "--no-journal", "--json").report(t, exitLost).RunID
	assert.Len(t, corral("wait", id, "--json").report(t, exitFailed).Failures, 1)
}

func TestCheckFindsAMissingWorkflow(t *testing.T) {
	workspace(t, map[string]string{"a.js": "export const meta = {name: 'n', description: 'd'}\nawait workflow('absent.js')"})
	corral("check", "a.js", "--provider", "openai", "--model", "m", "--base-url", "http://localhost").refused(t, "Workflow script file not found")
}
