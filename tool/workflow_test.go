package tool_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var input = tooltest.Input

func workflow(t testing.TB, cfg tool.Config, input json.RawMessage) tool.Result {
	return tool.Workflow(cfg).Call(t.Context(), tool.Call{Input: input})
}

// value is the result of a call that must complete.
func value(t *testing.T, res tool.Result) string {
	t.Helper()
	require.False(t, res.IsError, res.Text)
	return gjson.GetBytes(res.Structured, "result").Raw
}

func TestACompletedCall(t *testing.T) {
	res := workflow(t, tooltest.New(t).Config, input("return 1"))
	assert.Equal(t, fmt.Sprintf(`{"runId":%q,"agentsStarted":0,"result":1}`, res.Run.RunID), string(res.Structured))
	assert.Equal(t, fmt.Sprintf("Run %s finished. Agents: 0 started.\nResult:\n1", res.Run.RunID), res.Text)
}

func TestValuesCrossWithoutLoss(t *testing.T) {
	cfg := tooltest.New(t).Config
	const args = `{"z":-0,"a":"\ud800<\u0000😀","__proto__":{"b":1e+21}}`
	asText, err := json.Marshal(" " + args + "\n")
	require.NoError(t, err)
	for _, spelling := range []string{args, string(asText), strings.Replace(string(asText), `\\ud800`, `\ud800`, 1)} {
		assert.Equal(t, args, value(t, workflow(t, cfg, input("return args", `"args":`+spelling))))
	}
	assert.Equal(t, `"\udc00"`, value(t, workflow(t, cfg, []byte(`{"script":"return '\udc00'","meta":"{\"name\":\"n\",\"description\":\"d\"}"}`))))
	assert.Equal(t, `"undefined"`, value(t, workflow(t, cfg, input("return typeof args", `"args":null`, `"resumeFromRunId":null`))))
}

func TestRefusalsSayWhatIsWrongAndKeepNothing(t *testing.T) {
	h := tooltest.New(t)
	h.Config.TokenBudget = 100
	var crowd []string
	for i := range 99 {
		crowd = append(crowd, fmt.Sprintf(`"%d":0`, i))
	}
	for _, c := range []struct {
		input json.RawMessage
		want  string
	}{
		{nil, "script is required"},
		{[]byte(`[]`), "one JSON object"},
		{[]byte(`{"script":`), "one JSON object"},
		{[]byte(`{"args":` + strings.Repeat("[", 32<<20)), "one JSON object"},
		{input("return 1", crowd...), "more than 32 arguments"},
		{[]byte(`{"script":7,"arguments":{}}`), `script must be a string; script is required; unknown arguments ["arguments"]`},
		{[]byte(`{"script":"return 1"}`), "META_INVALID: meta is required"},
		{[]byte(`{"script":"return 1","meta":{"name":"n"}}`), "META_INVALID"},
		{[]byte(`{"name":"saved"}`), "no saved workflows"},
		{input("return ("), "SCRIPT_PARSE"},
		{input("export const meta = {name: 'n', description: 'd'}\nreturn 1"), "SCRIPT_PARSE"},
		{input("return 1", `"args":[1]`), "args must be an object"},
		{input("return 1", `"args":"{oops"`), "args must be an object"},
		{input("return 1", `"tokenBudget":101`), "at most 100"},
		{input("return 1", `"tokenBudget":0`), "tokenBudget must be"},
		{input("return 1", `"resumeFromRunId":"nosuchrun"`), "nosuchrun"},
		{input("return 1", `"run_in_background":"yes"`), "must be true or false"},
		{input("return (", `"run_in_background":true`), "SCRIPT_PARSE"},
		{[]byte(`{"resumeFromRunId":"x","args":{}}`), "script is required with meta or args"},
		{input("return 1", `"resumeFromRunId":"../x"`), "INVALID_ARGUMENT"},
	} {
		res := workflow(t, h.Config, c.input)
		assert.True(t, res.IsError)
		assert.Nil(t, res.Structured)
		assert.Contains(t, res.Text, c.want)
	}
	assert.Empty(t, h.List(t, ""))
}

func TestFailedAgentsAndNotesSurviveTheCut(t *testing.T) {
	cfg := tooltest.New(t).Config
	res := workflow(t, cfg, input(`
		await parallel(Array.from({length: 25}, () => () => agent('fail rate\nlimited' + '!'.repeat(9999), {label: 'L'})))
		await agent('note kept the worktree')
		return '😀'.repeat(40000)`))
	assert.Len(t, value(t, res), 160_002)
	for _, want := range []string{
		"26 started, 25 failed. Tokens: 182 in, 78 out", "Agent 1 (L) failed: error: rate limited", "5 more failed",
		"kept the worktree", "resumeFromRunId", "😀\n[truncated at 50000 characters]",
	} {
		assert.Contains(t, res.Text, want)
	}
	assert.InDelta(t, 49_999.5, chars.Len(res.Text), 2.5)
	assert.Equal(t, `[25,20,182,"kept the worktree"]`, gjson.GetBytes(res.Structured, "[agentsFailed,failures.#,usage.inputTokens,notes.1]").Raw)
}

func TestEveryTextIsBounded(t *testing.T) {
	cfg := tooltest.New(t).Config
	for cfg.MaxResultChars = 1; cfg.MaxResultChars < 120; cfg.MaxResultChars += 7 {
		for _, script := range []string{"return '😀'.repeat(99)", "throw new Error('\\ud800😀'.repeat(99))", "("} {
			text := workflow(t, cfg, input(script)).Text
			assert.LessOrEqual(t, chars.Len(text), cfg.MaxResultChars)
			assert.True(t, utf8.ValidString(text))
		}
	}
}

func TestTheHostsBoundsHold(t *testing.T) {
	base := tooltest.New(t).Config
	const forever = "for (;;) await agent('x')"

	cfg := base
	cfg.Limits.MaxAgents = 2
	assert.ErrorIs(t, workflow(t, cfg, input(forever)).Run.Err, engine.ErrAgentCap)

	cfg = base
	cfg.TokenBudget = 50
	assert.EqualValues(t, 50, workflow(t, cfg, input(forever)).Run.Usage.Total())
	res := workflow(t, cfg, input(forever, `"tokenBudget":20`))
	assert.EqualValues(t, 20, res.Run.Usage.Total())
	assert.Contains(t, res.Text, "TOKEN_BUDGET")

	cfg = base
	cfg.Timeout = 20 * time.Millisecond
	res = workflow(t, cfg, input("await agent('wait')"))
	assert.True(t, res.IsError)
	assert.Regexp(t, "(?s)was cancelled.*timeout of 20ms", res.Text)
}

func TestTheClaudeCodeDialect(t *testing.T) {
	cfg := tooltest.New(t).Config
	const file = "\uFEFF// saved\r\nexport const meta = {name: 'echo', description: 'd'}\r\nreturn [args, budget.total]"
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, ".claude", "workflows"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".claude", "workflows", "echo.js"), []byte(file), 0o600))
	cfg.Dialect, cfg.Workflows = engine.ClaudeCode, engine.SavedWorkflows(dir)
	script, err := json.Marshal(file)
	require.NoError(t, err)

	for args, want := range map[string]string{`"text"`: `"text"`, `[1]`: `[1]`, `null`: `null`, `"{\"a\":1}"`: `{"a":1}`, `"{oops"`: `"{oops"`} {
		assert.Equal(t, "["+want+",null]", value(t, workflow(t, cfg, fmt.Appendf(nil, `{"script":%s,"args":%s}`, script, args))))
	}
	assert.Equal(t, `"\udc00"`, value(t, workflow(t, cfg, []byte(`{"script":"return '\udc00'"}`))))
	assert.Equal(t, "[2,null]", value(t, workflow(t, cfg, []byte(`{"name":"echo","args":2}`))))
	assert.Equal(t, "[3,null]", value(t, workflow(t, cfg, input("return workflow('echo', 3)"))))
	assert.Contains(t, workflow(t, cfg, []byte(`{"name":"missing"}`)).Text, "missing")
	assert.Contains(t, workflow(t, cfg, input("return 1", `"name":"echo"`)).Text, "cannot go with")

	cfg.Dialect = engine.Standard
	assert.Equal(t, "[{},null]", value(t, workflow(t, cfg, []byte(`{"name":"echo","args":{}}`))), "a saved file keeps its own dialect")
}

func FuzzInput(f *testing.F) {
	f.Add([]byte(input("return args", `"args":"{\"a\":\"\ud800\"}"`)))
	f.Add([]byte(`{"objective":"x","maxRounds":1e0,"tokenBudget":11}`))
	f.Add([]byte(`{"action":"read","runId":"x","offset":3}`))
	cfg := tooltest.New(f).Config
	cfg.Timeout = 100 * time.Millisecond
	tools := []tool.Tool{tool.Workflow(cfg), tool.Ralph(cfg), tool.Runs(cfg)}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, each := range tools {
			res := each.Call(t.Context(), tool.Call{Input: data})
			require.True(t, res.Text != "" && utf8.ValidString(res.Text))
			require.Equal(t, !res.IsError, json.Valid(res.Structured))
		}
	})
}

func TestNullIsAbsent(t *testing.T) {
	cfg := tooltest.New(t).Config
	assert.Equal(t, "1", value(t, workflow(t, cfg, []byte(`{"script": "return 1", "name": null, "tokenBudget": null, "other": null,
		"meta": {"name": "n", "description": "d", "whenToUse": null, "phases": [{"title": "t", "model": null}]}}`))))
	res := tool.Ralph(cfg).Call(t.Context(), tool.Call{Input: []byte(`{"objective": "go", "maxRounds": null}`)})
	assert.False(t, res.IsError, res.Text)
}

func TestTheHeaderCanChooseTheDialect(t *testing.T) {
	cfg := tooltest.New(t).Config
	cfg.DetectDialect = true
	const headed = `{"script": "\ufeff// top\nexport const meta = {name: 'n', description: 'd'}\nreturn [typeof budget, args ?? 'none']", "args": %s}`
	for given, want := range map[string]string{`"[1]"`: `[1]`, `"2"`: `2`, `"\"x\""`: `"x"`, `"two words"`: `"two words"`, `"[1"`: `"[1"`, `null`: `"none"`} {
		assert.Equal(t, `["object",`+want+`]`, value(t, workflow(t, cfg, fmt.Appendf(nil, headed, given))))
	}
	assert.Equal(t, `"undefined"`, value(t, workflow(t, cfg, input("return typeof budget"))))
	assert.Contains(t, workflow(t, cfg, input("return 1", `"args":"[1]"`)).Text, "args must be an object")
}

func TestLossesAreInTheTextAndTheStructure(t *testing.T) {
	res := workflow(t, tooltest.New(t).Config, input("agent('wait'); return pipeline([1, 2], () => { throw new Error('<b>') })"))
	assert.Equal(t, "[null,null]", value(t, res))
	assert.Contains(t, res.Text, "1 dropped.\n- Lost: 2 items of pipeline() became null: line 1: Error: <b>\n")
	assert.Contains(t, string(res.Structured), `"errors":[{"kind":"pipeline","message":"Error: <b>","line":1,"count":2}],"dropped":1`)
}
