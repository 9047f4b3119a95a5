//go:build unix

package codex

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// done is a script's last part, in which the agent answers.
const done = `
	echo '{"type":"item.completed","item":{"type":"agent_message","text":"done"}}'
	echo '{"type":"turn.completed","usage":{"input_tokens":20,"cached_input_tokens":2,"output_tokens":4}}';`

// fake returns a provider whose program passes the trial of its sandbox, and runs script for an agent.
func fake(t *testing.T, permissions provider.Permissions, script string) *Provider {
	p, err := New(Config{Program: pt.Program(t, `[ "$1" = sandbox ] && exit; `+script), Permissions: permissions})
	require.NoError(t, err)
	return p
}

func run(t *testing.T, permissions provider.Permissions, req engine.AgentRequest, script string) pt.Outcome {
	return pt.Call(t, fake(t, permissions, script), req)
}

func TestSandbox(t *testing.T) {
	for permissions, want := range map[*provider.Permissions]string{
		{}:                         `':workspace_roots' = {'.' = 'read', '.env' = 'deny', 'a/.env' = 'deny'}`,
		{Write: true}:              `':workspace_roots' = {'.' = 'write', '.env' = 'deny', a = 'write', 'a/.env' = 'deny'}`,
		{Shell: true}:              "--sandbox=read-only -\n",
		{Write: true, Shell: true}: "--sandbox=workspace-write --config=sandbox_workspace_write.network_access=true -\n",
	} {
		dir := pt.Dir(t, map[string]string{".env": "", "a/.env": ""})
		run(t, *permissions, pt.In(dir), `echo "$@" >args`)
		args := pt.Read(t, dir, "args")
		assert.Contains(t, args, want)
		assert.Equal(t, permissions.Shell, strings.Contains(args, "--sandbox"), "it would replace the profile")
	}
}

func TestASandboxThatHidesNothingIsRefused(t *testing.T) {
	const inAgent = `[ "$1" = sandbox ] && exit; echo >&2 `
	for want, script := range map[string]string{
		"let a command read":   `[ "$1" = sandbox ] && while [ "$1" != -- ]; do shift; done && shift && exec "$@";`,
		"no user namespaces":   `[ "$1" = sandbox ] && echo bwrap: no user namespaces >&2 && exit 1;`,
		"its version is 0.150": inAgent + `'t INFO a{b=c}: codex_otel.trace_safe: event.name="codex.conversation_starts" app.version=0.150.2';`,
		"did not take":         inAgent + `'t INFO codex_exec: Codex initialized with event: E { active_permission_profile: None }';`,
	} {
		for _, shell := range []bool{false, true} {
			p, err := New(Config{Program: pt.Program(t, script+done), Permissions: provider.Permissions{Shell: shell}})
			require.NoError(t, err)
			if out := pt.Call(t, p, pt.In(t.TempDir())); shell {
				assert.Equal(t, "done", out.Text, want)
			} else {
				assert.ErrorIs(t, out.Err, engine.ErrProviderUnusable, want)
				assert.ErrorContains(t, out.Err, want)
			}
		}
	}
}

func TestAnAgentThatCannotRunCommandsFails(t *testing.T) {
	out := run(t, provider.Permissions{}, pt.In(t.TempDir()),
		`echo '{"type":"item.completed","item":{"type":"command_execution","aggregated_output":"bwrap: no","exit_code":1}}';`+done)
	assert.Equal(t, engine.Failed(engine.ReasonError, "codex's sandbox did not start: bwrap: no"), out.AgentResult)
}

func TestDisallowedTools(t *testing.T) {
	p := fake(t, provider.Permissions{Write: true, Shell: true, Web: true}, `echo "$@" >args;`+done)
	for disallowed, want := range map[string]string{
		"Write,Edit":                "--sandbox=read-only",
		"Bash":                      "{'.' = 'write'}",
		"Bash(git push:*)":          "{'.' = 'write'}",
		"Read,Grep,Glob,Bash,Write": "features.shell_tool=false",
		"NotebookEdit":              `web_search="live"`,
		"WebFetch":                  `web_search="cached"`,
		"WebSearch":                 `web_search="disabled"`,
		"Grep":                      "",
		"Read,Grep,Glob":            "",
		"Bash(rm:*)":                "",
		"Bash(git*)":                "",
	} {
		req := pt.In(t.TempDir())
		req.DisallowedTools = strings.Split(disallowed, ",")
		out, preflight := pt.Call(t, p, req), p.Preflight(req)
		if want == "" {
			assert.ErrorIs(t, out.Err, engine.ErrUnsupportedOption, disallowed)
			assert.Equal(t, out.Err, preflight, disallowed)
			continue
		}
		require.NoError(t, preflight, disallowed)
		assert.Contains(t, pt.Read(t, req.Parent.Dir, "args"), want, disallowed)
	}
}

func TestUsageIsCountedOnce(t *testing.T) {
	const log = `echo 't INFO codex_otel.trace_safe: event.kind=response.completed input_token_count=10 output_token_count=2 cached_token_count=1 model=m' >&2;`
	for script, model := range map[string]string{done: "", log + done: "m", log + log + done: "m", log + done + log: "m"} {
		assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "done"}, Usage: engine.Usage{InputTokens: 20, OutputTokens: 4, CachedTokens: 2, Model: model}},
			run(t, provider.Permissions{}, pt.In(t.TempDir()), script))
	}
	assert.Equal(t, pt.Outcome{AgentResult: engine.Failed(engine.ReasonError, "exit status 1: why"), Usage: engine.Usage{InputTokens: 10, OutputTokens: 2, CachedTokens: 1, Model: "m"}},
		run(t, provider.Permissions{}, pt.In(t.TempDir()), log+"echo why >&2; exit 1"))
}

func TestRetriesAtALimit(t *testing.T) {
	for message, limits := range map[string]int{
		`retrying response stream retries=1 delay=3600s error_kind="retry_limit" http_status_code=429`:                                 1,
		`retrying response stream retries=1 delay=3600s error_kind="rate_limit_exceeded"`:                                              1,
		`stream disconnected - retrying sampling request (1/5 in 3600s)... retries=1 sampling_error=rate limit exceeded: Slow down`:    1,
		`retrying response stream retries=1 delay=3600s error_kind="retry_limit" http_status_code=503`:                                 0,
		`stream disconnected - retrying sampling request (1/5 in 3600s)... retries=1 sampling_error=no tool sampling_error=rate limit`: 0,
	} {
		out := run(t, provider.Permissions{}, pt.In(t.TempDir()), `echo >&2 't WARN codex_core::responses_retry: `+message+`';`+done)
		assert.Equal(t, "done", out.Text, message)
		require.Len(t, out.Limits, limits, message)
		for _, limit := range out.Limits {
			assert.WithinDuration(t, time.Now().Add(time.Hour), limit.Until, time.Minute)
		}
	}
}

func TestJudge(t *testing.T) {
	zone := time.FixedZone("", 7200)
	now := time.Date(2027, 1, 2, 12, 0, 30, 0, zone)
	for message, until := range map[string]time.Time{
		"You’ve hit your usage limit. Upgrade or try again at 2:13 PM.":           time.Date(2027, 1, 2, 14, 13, 0, 0, zone),
		"You've hit your usage limit. Try again at Feb 3rd, 2027 8:13 AM.":        time.Date(2027, 2, 3, 8, 13, 0, 0, zone),
		"rate limit exceeded: Rate limit reached. Please try again in 1m2s.":      now.Add(62 * time.Second),
		"You’ve hit your usage limit. Try again at 12:00 PM.":                     {},
		"stream disconnected before completion: The usage limit has been reached": {},
		"exceeded retry limit, last status: 429 Too Many Requests":                {},
	} {
		_, err := judge(message, now)
		assert.Equal(t, engine.UsageLimit{Until: until, Message: message}, err)
	}
	for message, reason := range map[string]engine.Reason{
		"rate limit exceeded: Request too large for m on tokens per min":  engine.ReasonContext,
		"Codex ran out of room in the model's context window.":            engine.ReasonContext,
		`{"error":{"message":"Invalid schema: 'rate limit exceeded'"}}`:   engine.ReasonError,
		"stream disconnected before completion: stream closed before end": engine.ReasonError,
	} {
		result, err := judge(message, now)
		require.NoError(t, err)
		assert.Equal(t, engine.Failed(reason, message), result)
	}
	for _, message := range []string{"unexpected status 402 Payment Required", "Your workspace is out of credits.", `{"error":{"message":"Incorrect API key"}}`} {
		_, err := judge(message, now)
		assert.Equal(t, agentproc.Unusable("codex: "+message), err)
	}
}

func TestScratchIsRemoved(t *testing.T) {
	req := pt.In(t.TempDir())
	req.Schema = []byte(`{"type":"object","properties":{"a":{"type":"string"}}}`)
	p := fake(t, provider.Permissions{}, `cat "$TMPDIR"/corral-*/schema.json >schema`)
	t.Setenv("TMPDIR", t.TempDir())
	pt.Call(t, p, req)
	assert.Contains(t, pt.Read(t, req.Parent.Dir, "schema"), `"additionalProperties":false`)
	left, err := os.ReadDir(os.TempDir())
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestStrictSchema(t *testing.T) {
	schema := []byte(`{"type":"object","required":["list"],"properties":{
		"list":{"type":"array","uniqueItems":true,"items":{"type":"object","properties":{"kind":{"enum":["a"]}}}},
		"maybe":{"type":["string","null"]}}}`)
	strict, ok := strictSchema(schema)
	require.True(t, ok)
	assert.JSONEq(t, `{"type":"object","required":["list","maybe"],"additionalProperties":false,"properties":{
		"list":{"type":"array","items":{"type":"object","required":["kind"],"additionalProperties":false,
			"properties":{"kind":{"anyOf":[{"type":"string","enum":["a"]},{"type":"null"}]}}}},
		"maybe":{"type":["string","null"]}}}`, string(strict))
	assert.Equal(t, `{"list":[{},{"kind":"a"},null],"maybe":null,"more":[null]}`,
		string(dropPlaceholders(schema, []byte(`{"list":[{"kind":null}, {"kind":"a"},null],"maybe":null,"more":[null]}`))))

	for _, property := range []string{`{}`, `{"type":"object"}`, `{"type":"array"}`, `{"$ref":"#"}`, `{"type":"string","oneOf":[{}]}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["b"]}`} {
		_, ok := strictSchema([]byte(`{"type":"object","properties":{"p":` + property + `}}`))
		assert.False(t, ok, property)
	}
}

func TestBadSettingsAreRefusedAtOnce(t *testing.T) {
	_, err := New(Config{Program: pt.Program(t, ""), Permissions: provider.Permissions{Commands: []string{"a | b"}}})
	assert.ErrorContains(t, err, "a | b")
}
