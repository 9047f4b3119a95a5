//go:build unix

package claude

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
	p := fake(t, Config{Models: provider.Models{Allowed: []string{"--odd"}}}, `printf '%s\n' "$@" "key=$OPENAI_API_KEY" >args; cat >prompt`)
	req := pt.In(t.TempDir())
	req.Model, req.Prompt = "--odd", "/clear"
	assert.Contains(t, pt.Call(t, p, req).Message, "without an answer")
	assert.Subset(t, strings.Split(pt.Read(t, req.Parent.Dir, "args"), "\n"),
		[]string{"--model=--odd", "--tools=Read,Glob,Grep", "--restricted", "--strict-mcp-config", "key="})
	assert.Equal(t, "Your task:\n/clear", pt.Read(t, req.Parent.Dir, "prompt"))

	req.Model = "--dangerously-skip-permissions"
	assert.ErrorIs(t, pt.Call(t, p, req).Err, engine.ErrUnsupportedOption)
}

func TestOutput(t *testing.T) {
	t.Setenv("KEY", "sk-0123456789")
	call := func(script string) pt.Outcome {
		return pt.Call(t, fake(t, Config{APIKeyEnv: "KEY"}, script), pt.In(t.TempDir()))
	}
	const start = `echo '{"type":"stream_event","event":{"type":"message_start","message":{"usage":{"input_tokens":4,"cache_read_input_tokens":6,"output_tokens":1}}}}'
		echo '{"type":"stream_event","event":{"type":"message_delta","usage":{"input_tokens":4,"output_tokens":3}}}'
		`
	assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "[redacted]"}, Usage: engine.Usage{InputTokens: 25, OutputTokens: 6}},
		call(start+start+`echo noise; printf '{"type":"result","subtype":"success","result":"%s","modelUsage":{"a":{"inputTokens":20,"outputTokens":6},"b":{"inputTokens":5}}}' $ANTHROPIC_API_KEY`))
	assert.Equal(t, pt.Outcome{AgentResult: engine.Failed(engine.ReasonError, "exit status 2: lost [redacted]"), Usage: engine.Usage{InputTokens: 10, OutputTokens: 3}},
		call(start+`printf "lost $ANTHROPIC_API_KEY" >&2; exit 2`))

	const retry = `echo '{"type":"system","subtype":"api_retry","error":"authentication_failed","error_status":401}';`
	assert.ErrorIs(t, call(retry+retry+"sleep 600").Err, engine.ErrProviderUnusable)
	assert.ErrorIs(t, call(`echo "error: unknown option '--restricted'" >&2; exit 1`).Err, engine.ErrProviderUnusable)
	assert.Equal(t, engine.ReasonTooLarge, call("cat /dev/zero").Failure)
}

func TestAcceptedSchema(t *testing.T) {
	for schema, want := range map[string]string{
		`{"$schema":"x","type":"object","x-a":1,"properties":{"z":{"x-b":1,"enum":[{"x-c":1}]},"x-d":true}}`: `{"type":"object","properties":{"z":{"enum":[{"x-c":1}]},"x-d":true}}`,
		`{"anyOf":[{"x":1},{"prefixItems":[{}],"items":false}],"items":{"x":1,"minimum":1}}`:                 `{"anyOf":[{},{}],"items":{"minimum":1}}`,
	} {
		assert.Equal(t, want, acceptedSchema([]byte(schema)))
	}
}
