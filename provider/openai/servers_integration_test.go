//go:build integration

package openai

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/isolated"
	"github.com/corral-run/corral/internal/process"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func TestLlamaServer(t *testing.T) {
	dir, inside := isolated.Run(t, func(dir string) { isolated.CondaInstall(t, dir, "llama.cpp=9222=cpu*") })
	if !inside {
		return
	}
	const address = "http://127.0.0.1:8080"
	model := filepath.Join(pt.Dir(t, map[string]string{"tiny.gguf": string(tinyModel())}), "tiny.gguf")
	startServer(t, address+"/health", filepath.Join(dir, "bin", "llama-server"),
		"--model", model, "--port", "8080", "--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--temp", "0", "--jinja")

	for _, api := range []API{APIChat, APIResponses} {
		p := connect(t, address, api, nil)
		t.Run(string(api)+" text", func(t *testing.T) {
			req := pt.In(t.TempDir())
			req.Prompt = "half \xed\xa0\xbd of a pair"
			pt.Call(t, p, req)
			out := pt.Call(t, p, req)
			assert.Equal(t, "ok", out.Text, "%+v", out)
			assert.Equal(t, "tiny.gguf", out.Usage.Model)
			assert.Positive(t, out.Usage.CachedTokens)
		})
		t.Run(string(api)+" overflow", func(t *testing.T) {
			out := pt.Call(t, p, tooLong(t))
			assert.Equal(t, engine.ReasonContext, out.Failure, "%+v", out)
			assert.Contains(t, out.Message, "4096 tokens")
		})
		t.Run(string(api)+" shedding", func(t *testing.T) {
			out := pt.Call(t, readingFirst(t, address, api), besideBigFile(t))
			assert.Equal(t, "ok", out.Text, "%+v", out)
			assert.NotEmpty(t, out.Notes)
		})
	}
	// Only the constrained try makes this model write JSON. The server's Responses API ignores the constraint.
	t.Run("chat schema", func(t *testing.T) {
		req := pt.In(t.TempDir())
		req.Schema = []byte(`{"type":"object","properties":{"n":{"type":"integer","maximum":9},"why":{"type":"string"}},"required":["n","why"],"additionalProperties":false}`)
		out := pt.Call(t, connect(t, address, APIChat, nil), req)
		assert.JSONEq(t, `{"n":7,"why":"ok"}`, string(out.Value), "%+v", out)
	})
}

func TestOllama(t *testing.T) {
	dir, inside := isolated.Run(t, func(dir string) { isolated.CondaInstall(t, dir, "ollama=0.24.0=cpu*") })
	if !inside {
		return
	}
	const address = "http://127.0.0.1:11434"
	ollama := filepath.Join(dir, "bin", "ollama")
	t.Setenv("OLLAMA_CONTEXT_LENGTH", "4096") // the default depends on the machine
	startServer(t, address, ollama, "serve")
	create := exec.CommandContext(t.Context(), ollama, "create", "tiny")
	create.Dir = pt.Dir(t, map[string]string{
		"tiny.gguf": string(tinyModel()),
		"Modelfile": "FROM tiny.gguf\n" + `TEMPLATE "{{ if .Tools }}[tools]{{ end }}{{ range .Messages }}[{{ .Role }}]{{ .Content }}{{ end }}[assistant]"`,
	})
	log, err := create.CombinedOutput()
	require.NoError(t, err, "%s", log)
	p := connect(t, address, APIChat, nil)

	req := pt.In(t.TempDir())
	req.Effort = "xhigh"
	out := pt.Call(t, p, req)
	assert.Equal(t, "ok", out.Text, "%+v", out)
	assert.Equal(t, []string{"the model tiny does not take the effort xhigh, so an agent went on with its default"}, out.Notes)

	out = pt.Call(t, p, tooLong(t))
	assert.Equal(t, engine.ReasonContext, out.Failure, "%+v", out)
	assert.Contains(t, out.Message, "context of 4096 tokens")
	assert.Contains(t, out.Message, "OLLAMA_CONTEXT_LENGTH")

	out = pt.Call(t, readingFirst(t, address, APIChat), besideBigFile(t))
	assert.Equal(t, "ok", out.Text, "%+v", out)
	assert.NotEmpty(t, out.Notes, "the tool's result was shed")
}

func tooLong(t *testing.T) engine.AgentRequest {
	req := pt.In(t.TempDir())
	req.Prompt = strings.Repeat("long ", 2000)
	return req
}

// readingFirst stands in for the model's first turn with a tool call, which it
// cannot make itself. The server gets the conversation from then on.
func readingFirst(t *testing.T, address string, api API) *Provider {
	first := choice(readBig, "tool_calls")
	if api == APIResponses {
		first = respond(`{"type":"function_call","id":"fc_1","call_id":"c","name":"read_file","arguments":"{\"path\":\"big\"}"}`)
	}
	return connect(t, address, api, &http.Client{Transport: &firstReply{first}})
}

type firstReply struct{ reply http.HandlerFunc }

func (f *firstReply) RoundTrip(req *http.Request) (*http.Response, error) {
	if f.reply == nil {
		return http.DefaultTransport.RoundTrip(req)
	}
	recorder := httptest.NewRecorder()
	f.reply(recorder, req)
	f.reply = nil
	return recorder.Result(), nil
}

func connect(t *testing.T, address string, api API, client *http.Client) *Provider {
	p, err := New(Config{
		BaseURL: address + "/v1", API: api, APIKey: key, HTTPClient: client,
		Models: provider.Models{Default: "tiny"}, Personal: &provider.Personal{},
	})
	require.NoError(t, err)
	return p
}

// startServer runs a server until the test ends, and waits until it answers at url.
func startServer(t *testing.T, url string, args ...string) {
	ctx, log, done := t.Context(), &process.Tail{Limit: 8 << 10}, make(chan error, 1)
	go func() { done <- process.Run(ctx, process.Command{Args: args, Stdout: log, Stderr: log}) }()
	t.Cleanup(func() {
		assert.ErrorIs(t, <-done, context.Canceled, "the server ended by itself")
		if t.Failed() {
			t.Log(log)
		}
	})
	require.Eventually(t, func() bool {
		res, err := http.Get(url)
		return err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK
	}, 2*time.Minute, 100*time.Millisecond)
}
