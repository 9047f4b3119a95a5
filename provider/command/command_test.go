//go:build unix

package command

import (
	"context"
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

func run(t *testing.T, command string) *Provider {
	t.Helper()
	p, err := New(Config{Command: command, MaxOutputBytes: 1 << 20})
	require.NoError(t, err)
	return p
}

func TestAnswers(t *testing.T) {
	req := pt.In("")
	for output, want := range map[string]string{"": "", "a": "a", "a\n\n": "a\n", "a \rb": "a \rb", "\ufeffa\r\nb\r\n": "a\r\nb", "\x00$(x)\n": "\x00$(x)"} {
		req.Prompt = output
		assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: want}}, pt.Call(t, run(t, "cat"), req))
	}
	req.Schema, req.Prompt = []byte(`{"type":"object"}`), "\ufeff\r\n{\"a\":1}\r\n"
	assert.Equal(t, `{"a":1}`, string(pt.Call(t, run(t, "cat"), req).Value))
	for _, req.Prompt = range []string{"", "prose", "{} {}"} {
		assert.Equal(t, engine.ReasonInvalidOutput, pt.Call(t, run(t, "cat"), req).Failure)
	}
}

func TestDirectoryAndUnreadPrompt(t *testing.T) {
	req := pt.In(pt.Dir(t, map[string]string{"here": "yes"}))
	req.Prompt = strings.Repeat("x", 4<<20)
	assert.Equal(t, "yes", pt.Call(t, run(t, "cat here"), req).Text)
}

func TestOptionsAreTextInVariables(t *testing.T) {
	t.Setenv("CORRAL_DEPTH", "1")
	for _, o := range options(engine.AgentRequest{}) {
		t.Setenv(o.variable, "stale")
	}
	p := run(t, `echo "${CORRAL_SCHEMA-unset},${CORRAL_MODEL-unset},$CORRAL_PROVIDER,$CORRAL_EFFORT,$CORRAL_AGENT_TYPE,$CORRAL_DEPTH"`)
	req := pt.In(t.TempDir())
	assert.Equal(t, "unset,unset,,,,2", pt.Call(t, p, req).Text)
	req.Model, req.Provider, req.Effort, req.AgentType = `"; $(touch x) #`, "acme", "high", "Explore"
	assert.Equal(t, `unset,"; $(touch x) #,acme,high,Explore,2`, pt.Call(t, p, req).Text)

	req.Schema = []byte(`{"title":"` + strings.Repeat("x", 100_000) + `"}`)
	assert.Equal(t, req.Schema, pt.Call(t, run(t, `printf %s "$CORRAL_SCHEMA"`), req).Value)
}

func TestOptionsThatNoVariableCanHold(t *testing.T) {
	p := run(t, "cat")
	for _, model := range []string{"a\x00b", strings.Repeat("m", 1<<20)} {
		err := pt.Call(t, p, engine.AgentRequest{Model: model}).Err
		require.ErrorIs(t, err, engine.ErrUnsupportedOption)
		assert.Less(t, len(err.Error()), 300)
	}
	assert.ErrorIs(t, pt.Call(t, p, engine.AgentRequest{Schema: make([]byte, 1<<20)}).Err, engine.ErrUnsupportedSchema)
}

func TestFailedChildren(t *testing.T) {
	for command, want := range map[string]engine.AgentResult{
		"echo half; echo why >&2; exit 3": engine.Failed(engine.ReasonError, "exit status 3: why"),
		"exit 127":                        engine.Failed(engine.ReasonError, "exit status 127"),
		"kill -9 $$":                      engine.Failed(engine.ReasonError, "signal: killed"),
		"yes":                             engine.Failed(engine.ReasonTooLarge, "the output is too large: over 1048576 bytes"),
	} {
		assert.Equal(t, pt.Outcome{AgentResult: want}, pt.Call(t, run(t, command), pt.In("")))
	}
	assert.Less(t, len(pt.Call(t, run(t, "seq 500000 >&2; false"), pt.In("")).Message), 3000)
}

func TestCommandsThatCannotStart(t *testing.T) {
	req := pt.In(pt.Dir(t, map[string]string{"plain": ""}))
	for _, command := range []string{"corral-no-such-program --flag", "./missing | cat", "./plain"} {
		_, err := run(t, command).Start(t.Context(), req)
		assert.ErrorContains(t, err, strings.Fields(command)[0])
	}
	for _, command := range []string{"corral-no-such-program || echo ok", "A=ok printenv A", "cd . && echo ok", "(echo ok)", "f () { echo ok; }; f", "f () (echo ok) && f"} {
		assert.Equal(t, "ok", pt.Call(t, run(t, command), req).Text, command)
	}
	_, err := run(t, "cat").Start(t.Context(), pt.In(req.Parent.Dir+"/gone"))
	assert.ErrorContains(t, err, "gone")
	_, err = New(Config{Command: " \n"})
	assert.Error(t, err)
}

func TestCancellationAndClose(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	child, err := run(t, "sleep 600").Start(ctx, pt.In(""))
	require.NoError(t, err)
	cancel()
	require.NoError(t, child.Close())
	result, err := child.Wait()
	require.NoError(t, err)
	assert.Equal(t, engine.ReasonAborted, result.Failure)
}

func TestIdentity(t *testing.T) {
	identities := map[string]bool{}
	for _, command := range []string{"cat", "tac"} {
		for _, req := range []engine.AgentRequest{{}, {Model: "a"}, {Effort: "a"}, pt.In("a")} {
			identity, err := run(t, command).Identify(req)
			require.NoError(t, err)
			identities[identity] = true
		}
	}
	assert.Len(t, identities, 8)
	assert.False(t, provider.PermissionsOf(run(t, "cat")).ReadOnly())
}

func TestAKeyInAFailureIsStruckOut(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-not-a-real-key")
	outcome := pt.Call(t, run(t, `echo "Bearer $OPENAI_API_KEY" >&2; exit 1`), pt.In(""))
	assert.Equal(t, "exit status 1: Bearer [redacted]", outcome.Message)
}

func TestStandardErrorIsTheTranscript(t *testing.T) {
	const key = "sk-test-0123456789"
	t.Setenv("OPENAI_API_KEY", key)
	req := pt.In("")
	req.Key = "the-key"
	req.Prompt = "one\r\n\n" + strings.Repeat(key, 10_000) + "\nlast " + key
	out, steps := pt.Transcribe(t, run(t, "cat >&2; echo $CORRAL_CALL_KEY"), req)
	assert.Equal(t, "the-key", out.Text)
	require.Equal(t, "text text text", pt.Outline(steps))
	assert.Equal(t, "one", steps[0].Text)
	assert.NotContains(t, steps[1].Text, "sk-")
	assert.Less(t, len(steps[1].Text), 64<<10)
	assert.Equal(t, "last [redacted]", steps[2].Text)
}
