//go:build unix

package codex

import (
	"os"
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

func run(t *testing.T, permissions provider.Permissions, req engine.AgentRequest, script string) pt.Outcome {
	p, err := New(Config{Program: pt.Program(t, script), Permissions: permissions})
	require.NoError(t, err)
	return pt.Call(t, p, req)
}

func TestSandbox(t *testing.T) {
	for permissions, want := range map[*provider.Permissions]string{
		{}:                         "--sandbox=read-only -",
		{Shell: true}:              "--sandbox=read-only -",
		{Write: true}:              "--sandbox=workspace-write --config=sandbox_workspace_write.network_access=false -",
		{Write: true, Shell: true}: "--sandbox=workspace-write --config=sandbox_workspace_write.network_access=true -",
	} {
		dir := t.TempDir()
		run(t, *permissions, pt.In(dir), `echo "$@" >args`)
		assert.True(t, strings.HasSuffix(pt.Read(t, dir, "args"), want+"\n"), want)
	}
}

func TestUsageIsCountedOnce(t *testing.T) {
	const log = `echo 't INFO codex_otel.trace_safe: event.kind=response.completed input_token_count=10 output_token_count=2' >&2;`
	const end = `echo '{"type":"item.completed","item":{"type":"agent_message","text":"done"}}'
		echo '{"type":"turn.completed","usage":{"input_tokens":20,"output_tokens":4}}';`
	for _, script := range []string{end, log + end, log + log + end, log + end + log} {
		assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "done"}, Usage: engine.Usage{InputTokens: 20, OutputTokens: 4}},
			run(t, provider.Permissions{}, pt.In(t.TempDir()), script))
	}
	assert.Equal(t, pt.Outcome{AgentResult: engine.Failed(engine.ReasonError, "exit status 1: why"), Usage: engine.Usage{InputTokens: 10, OutputTokens: 2}},
		run(t, provider.Permissions{}, pt.In(t.TempDir()), log+"echo why >&2; exit 1"))
}

func TestSchemaFileIsRemoved(t *testing.T) {
	req := pt.In(t.TempDir())
	req.Schema = []byte(`{"type":"object","properties":{"a":{"type":"string"}}}`)
	t.Setenv("TMPDIR", t.TempDir())
	run(t, provider.Permissions{}, req, `cat "$TMPDIR"/corral-* >schema`)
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
