//go:build unix

package cli

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/apitest"
	"github.com/corral-run/corral/internal/otlp/otlptest"
)

const callersSpan = "b7ad6b7169203331"

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-" + callersSpan + "-01"

// traced runs a script, whose prompts are shell commands, in a process with some more variables.
func traced(t *testing.T, body string, variables ...string) result {
	c := newChild(t, t.TempDir(), "run", "-", "--exec", "sh")
	c.Env, c.Stdin = append(c.Env, variables...), strings.NewReader(body)
	return c.start().wait()
}

func TestTracesAreExportedWithoutContentOrCredentials(t *testing.T) {
	t.Parallel()
	r := otlptest.New(t)
	got := traced(t, `return [await agent('env', {label: 'looker'}), await agent('echo private')]`,
		"OTEL_EXPORTER_OTLP_ENDPOINT="+r.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-team=collector-secret", "TRACEPARENT="+traceparent)
	assert.Contains(t, got.exits(t, 0), "PATH=")
	assert.NotContains(t, got.stdout+got.stderr, "collector-secret")
	assert.Equal(t, "collector-secret", r.Header("X-Team"))
	require.Equal(t, "invoke_workflow stdin(invoke_agent, invoke_agent looker)", r.Tree(callersSpan))
	assert.Equal(t, "corral", r.Spans("")[0].Service)
	assert.NotContains(t, r.Bytes(), "private")
}

func TestTracesHaveContentWhenAskedTo(t *testing.T) {
	t.Parallel()
	r := otlptest.New(t)
	traced(t, `return agent('echo $((6 * 7))')`, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+r.URL+"/v1/traces",
		"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY", "OTEL_SERVICE_NAME=nightly").exits(t, 0)
	require.Equal(t, "invoke_workflow stdin(invoke_agent)", r.Tree(""))
	assert.Contains(t, r.Spans("invoke_agent")[0].Attributes["gen_ai.output.messages"], `"42`)
	assert.Equal(t, "nightly", r.Spans("")[0].Service)
}

func TestNoTroubleWithTracesFailsARun(t *testing.T) {
	t.Parallel()
	r := otlptest.New(t)
	for variable, said := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                         "the only protocol here is http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + r.URL + "/nowhere": "could not be exported",
		"OTEL_SDK_DISABLED=true":                                   "",
	} {
		got := traced(t, `return agent('echo "[$OTEL_EXPORTER_OTLP_HEADERS]"')`, "OTEL_EXPORTER_OTLP_ENDPOINT="+r.URL, "OTEL_EXPORTER_OTLP_HEADERS=a=b", variable)
		assert.Contains(t, got.exits(t, 0), "[]")
		assert.Contains(t, got.stderr, said)
	}
	assert.Empty(t, r.Spans(""))
}

func TestServeContinuesTheTraceOfARequest(t *testing.T) {
	t.Parallel()
	r := otlptest.New(t)
	c := newChild(t, tenantsDir(t), "serve", "--listen", "0", "--config", "c.toml", "--exec", "sh")
	c.Env = append(c.Env, "ACME_TOKEN="+acmeToken, "OTEL_EXPORTER_OTLP_ENDPOINT="+r.URL)
	api := c.listening(&c.Stderr)
	api.Token = acmeToken
	api.Finish("/v1/runs/" + api.OK("POST", "/v1/runs", apitest.Script(`return agent('true')`), "Traceparent: "+traceparent).Get("runId").Str)
	c.signal(syscall.SIGTERM)
	c.wait().exits(t, 0)
	require.Equal(t, "invoke_workflow test(invoke_agent)", r.Tree(callersSpan))
	assert.Equal(t, "acme", r.Spans("invoke_workflow")[0].Attributes["corral.tenant"])
}
