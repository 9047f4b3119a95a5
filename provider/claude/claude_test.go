//go:build unix

package claude

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func fake(t *testing.T, cfg Config, script string) *Provider {
	cfg.Program = pt.Program(t, script)
	p, err := New(cfg)
	require.NoError(t, err)
	return p
}

func TestCommandLine(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "someone else's")
	p := fake(t, Config{Models: provider.Models{Allowed: []string{"--odd"}}}, `printf '%s\n' "$@" "key=$OPENAI_API_KEY" >args; head -n 2 >input`)
	req := pt.In(t.TempDir())
	req.Model, req.Prompt = "--odd", "/clear"
	assert.Contains(t, pt.Call(t, p, req).Message, "without an answer")
	assert.Subset(t, strings.Split(pt.Read(t, req.Parent.Dir, "args"), "\n"),
		[]string{"--model=--odd", "--tools=Read", "--restricted", "--strict-mcp-config", "key="})
	assert.Equal(t, "/clear", gjson.Get(pt.Read(t, req.Parent.Dir, "input"), "..1.message.content").Str)

	req.Model = "--dangerously-skip-permissions"
	assert.ErrorIs(t, pt.Call(t, p, req).Err, engine.ErrUnsupportedOption)
}

// emit is a script that prints events.
func emit(events ...string) string { return "cat <<'END'\n" + strings.Join(events, "\n") + "\nEND\n" }

func said(text string) string {
	return `{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":` + pt.Quote(text) + `}]}}`
}

const success = `{"type":"result","subtype":"success"}`

func TestOutput(t *testing.T) {
	t.Setenv("KEY", "sk-0123456789")
	call := func(script string) pt.Outcome {
		return pt.Call(t, fake(t, Config{APIKeyEnv: "KEY"}, script), pt.In(t.TempDir()))
	}
	start := emit(`{"type":"stream_event","event":{"type":"message_start","message":{"model":"a","usage":{"input_tokens":4,"cache_read_input_tokens":6,"output_tokens":1}}}}`,
		`{"type":"stream_event","event":{"type":"message_delta","usage":{"input_tokens":4,"output_tokens":3}}}`,
		`{"type":"control_response","response":{"request_id":"get_session_cost","response":{"text":"Estimated cost:   $1.25\nmore"}}}`)
	assert.Equal(t, pt.Outcome{
		AgentResult: engine.AgentResult{Text: "[redacted]"},
		Usage:       engine.Usage{InputTokens: 25, OutputTokens: 6, CachedTokens: 12, Cost: engine.Dollars(1.246), Model: "a"},
	}, call(start+start+emit("noise", said("sk-0123456789"),
		`{"type":"result","subtype":"success","total_cost_usd":1.246,"modelUsage":{"a":{"inputTokens":20,"outputTokens":6},"b":{"inputTokens":5}}}`)))
	assert.Equal(t, pt.Outcome{
		AgentResult: engine.Failed(engine.ReasonError, "exit status 2: lost [redacted]"),
		Usage:       engine.Usage{InputTokens: 10, OutputTokens: 3, CachedTokens: 6, Cost: engine.Dollars(1.245), Model: "a"},
	}, call(start+`printf "lost $ANTHROPIC_API_KEY" >&2; exit 2`))

	assert.ErrorIs(t, call(retried(2, "authentication_failed")+"sleep 600").Err, engine.ErrProviderUnusable)
	assert.Equal(t, "yes", call(retried(maxRetries, "overloaded")+emit(said("yes"), success)).Text)
	assert.Equal(t, engine.ReasonError, call(retried(maxRetries+1, "overloaded")+"sleep 600").Failure)
	assert.ErrorIs(t, call(`echo "error: unknown option '--restricted'" >&2; exit 1`).Err, engine.ErrProviderUnusable)
	assert.ErrorIs(t, call(emit(`{"type":"control_response","response":{"subtype":"error","request_id":"initialize"}}`)+"sleep 600").Err, engine.ErrProviderUnusable)
	assert.Equal(t, engine.ReasonTooLarge, call("cat /dev/zero").Failure)
}

func TestOnlyAnAnswerIsResumed(t *testing.T) {
	const (
		call   = `{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","name":"Read"}]}}`
		prompt = `{"type":"user","isSynthetic":true}`
		next   = `{"type":"stream_event","event":{"type":"message_start","message":{"id":"m"}}}`
	)
	for want, first := range map[string]string{"one two": emit(said("one ")), "two": emit(call, said("one "))} {
		p := fake(t, Config{}, first+emit(prompt, next, said("two"), success))
		assert.Equal(t, want, pt.Call(t, p, pt.In(t.TempDir())).Text)
	}
}

func retried(times int, kind string) (script string) {
	for i := range times {
		script += emit(fmt.Sprintf(`{"type":"system","subtype":"api_retry","attempt":%d,"error":%q,"retry_delay_ms":5000,"written_at":"2030-01-01T00:00:00Z"}`, i+1, kind))
	}
	return script
}

func TestLimits(t *testing.T) {
	allowance := func(info string) string {
		return emit(`{"type":"rate_limit_event","rate_limit_info":{"resetsAt":1900000000,` + info + `}}`)
	}
	refused := emit(`{"type":"result","is_error":true,"api_error_status":429,"result":"slow down"}`)
	for script, want := range map[string][]int64{
		retried(1, "rate_limit") + retried(1, "rate_limit"):                {1893456005},
		allowance(`"status":"rejected"`) + refused:                         {1900000000},
		allowance(`"status":"rejected","isUsingOverage":true`) + refused:   {time.Time{}.Unix()},
		allowance(`"status":"allowed_warning"`) + retried(1, "overloaded"): nil,
	} {
		out := pt.Call(t, fake(t, Config{}, script+emit(said("yes"), success)), pt.In(t.TempDir()))
		assert.Equal(t, "yes", out.Text, script)
		var got []int64
		for _, limit := range out.Limits {
			got = append(got, limit.Until.Unix())
		}
		assert.Equal(t, want, got, script)
	}
}

func TestToolCallsJoinAPause(t *testing.T) {
	ask := emit(`{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Grep","input":{}}}`)
	req, paused := pt.In(t.TempDir()), make(chan struct{})
	req.OnLimit = func(ctx context.Context, _ engine.UsageLimit) error {
		close(paused)
		<-ctx.Done()
		return ctx.Err()
	}
	child, err := fake(t, Config{}, ask+"sleep 600").Start(t.Context(), req)
	require.NoError(t, err)
	go func() {
		<-paused
		assert.NoError(t, child.Close())
	}()
	result, err := child.Wait()
	require.NoError(t, err)
	assert.Equal(t, engine.ReasonAborted, result.Failure)
}

func TestAcceptedSchema(t *testing.T) {
	for schema, want := range map[string]string{
		`{"$schema":"x","type":"object","x-a":1,"properties":{"z":{"x-b":1,"enum":[{"x-c":1}]},"x-d":true}}`: `{"type":"object","properties":{"z":{"enum":[{"x-c":1}]},"x-d":true}}`,
		`{"anyOf":[{"x":1},{"prefixItems":[{}],"items":false}],"items":{"x":1,"minimum":1}}`:                 `{"anyOf":[{},{}],"items":{"minimum":1}}`,
	} {
		assert.Equal(t, want, acceptedSchema([]byte(schema)))
	}
}

func TestCloudLogin(t *testing.T) {
	for cloud, name := range map[string]string{"BEDROCK": "AWS_SECRET_ACCESS_KEY", "VERTEX": "GOOGLE_APPLICATION_CREDENTIALS", "FOUNDRY": "AZURE_CLIENT_SECRET"} {
		t.Run(cloud, func(t *testing.T) {
			t.Setenv("CLAUDE_CODE_USE_"+cloud, "1")
			t.Setenv(name, "dummy-0123456789")
			p := fake(t, Config{Permissions: provider.Permissions{Write: true, Shell: true}}, `env >program; . "$CLAUDE_ENV_FILE"; env >shell`)
			dir := t.TempDir()
			pt.Call(t, p, pt.In(dir))
			assert.Contains(t, pt.Read(t, dir, "program"), name+"=dummy")
			assert.NotContains(t, pt.Read(t, dir, "shell"), name)
			assert.True(t, p.cli.Keys.InVariable(name, ""), "corral's own shell would get it")
		})
	}
}

func TestBadSettingsAreRefusedAtOnce(t *testing.T) {
	_, err := New(Config{Program: pt.Program(t, ""), Permissions: provider.Permissions{Commands: []string{"a | b"}}})
	assert.ErrorContains(t, err, "a | b")
}
