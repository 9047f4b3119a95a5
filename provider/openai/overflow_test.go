package openai

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

const readBig = `{"tool_calls":[{"id":"c","function":{"name":"read_file","arguments":"{\"path\":\"big\"}"}}]}`

func besideBigFile(t *testing.T) engine.AgentRequest {
	return pt.In(pt.Dir(t, map[string]string{"big": strings.Repeat("a line of some words\n", 1000)}))
}

// counting is a reply with this many input tokens, and further fields.
func counting(tokens int, message, fields string) http.HandlerFunc {
	return pt.Reply(200, fmt.Sprintf(`{%s"choices":[{"message":%s}],"usage":{"prompt_tokens":%d,"completion_tokens":5}}`, fields, message, tokens))
}

func TestOverflowShedsOldResults(t *testing.T) {
	read := choice(readBig, "tool_calls")
	for i, overflow := range []http.HandlerFunc{
		pt.Reply(400, `{"error":{"code":"context_length_exceeded","message":"Too much."}}`),
		reject(400, "This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens."),
		pt.Reply(400, `{"object":"error","message":"The decoder prompt (length 9000) is longer than the maximum model length of 8192."}`),
		reject(500, "Context size has been exceeded."),
		pt.Reply(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long: 9000 tokens"}}}`),
		reject(429, "Request too large for small on tokens per min (TPM): Limit 8000, Requested 9000."),
		pt.Reply(200, `{"choices":[{"finish_reason":"length"}],"usage":{"prompt_tokens":8100,"completion_tokens":92}}`),
	} {
		p, service := serve(t, Config{}, read, read, read, overflow, say("ok"))
		out := pt.Call(t, p, besideBigFile(t))
		require.Equal(t, "ok", out.Text, i)
		results := toolOutputs(service)
		assert.Equal(t, shedMark, results[0])
		assert.Contains(t, results[2], "1000\ta line")
		assert.Equal(t, "the prompt", service.Last().Get("messages.1.content").Str)
		assert.Len(t, out.Notes, 1)

		p, service = serve(t, Config{}, overflow)
		out = pt.Call(t, p, pt.In(t.TempDir()))
		assert.Equal(t, engine.ReasonContext, out.Failure, i)
		assert.Empty(t, out.Limits)
		assert.Len(t, service.Requests(), 1, "there is nothing to shed")
	}
}

func TestSheddingEndsSoon(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := conversation{entries: []entry{{role: roleUser, text: strings.Repeat("task", 100)}}}
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, 2000), 0, 30).Draw(t, "sizes") {
			c.add(entry{role: roleTool, text: strings.Repeat("é", size)})
		}
		for rounds := 0; c.shed(); rounds++ {
			require.Less(t, rounds, 12)
		}
		assert.Len(t, c.entries[0].text, 400)
		for _, e := range c.entries {
			assert.True(t, utf8.ValidString(e.text))
		}
	})
}

func TestInputThatWasSilentlyDropped(t *testing.T) {
	const ok, ollama = `{"content":"ok"}`, `"system_fingerprint":"fp_ollama",`
	req := pt.In(t.TempDir())
	req.Prompt = strings.Repeat("some words ", 5000)
	for i, c := range []struct {
		reply   http.HandlerFunc
		dropped bool
	}{
		{counting(4096, ok, ""), true},
		{counting(4095, ok, ""), true},
		{counting(2050, ok, ""), true},
		{counting(3000, ok, ollama), true},
		{counting(11000, ok, ollama), false},
		{counting(16384, ok, ""), false},
		{counting(5, ok, ollama), false},
		{counting(3000, ok, ""), false}, // the rest may have been cached
	} {
		p, _ := serve(t, Config{}, c.reply)
		out := pt.Call(t, p, req)
		assert.Equal(t, c.dropped, out.Failure == engine.ReasonContext, i)
		assert.Equal(t, c.dropped, strings.Contains(out.Message, "OLLAMA_CONTEXT_LENGTH"), i)
		assert.Positive(t, out.Usage.InputTokens)
	}

	p, _ := serve(t, Config{}, counting(700, readBig, ollama), counting(650, `{"content":"What task?"}`, ollama), counting(4000, ok, ollama))
	assert.Equal(t, "ok", pt.Call(t, p, besideBigFile(t)).Text)
}

func TestCountsThatOllamaCutsTo(t *testing.T) {
	w := window{ollama: true, size: 10_000}
	assert.True(t, w.wasCutToFit(10_000, 12_000))
	assert.True(t, w.wasCutToFit(5002, 40_000))
	assert.False(t, w.wasCutToFit(5002, 20_000), "a request of this size does take about so many")
	assert.False(t, w.wasCutToFit(9000, 40_000))
}

func TestOllamaIsNeverSentMoreThanItsContext(t *testing.T) {
	const size, bytesPerToken = 4096, 3
	mux := http.NewServeMux()
	mux.Handle("GET /api/ps", pt.Reply(200, fmt.Sprintf(`{"models":[{"name":"other","context_length":9},{"name":"small:latest","context_length":%d}]}`, size)))
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Less(t, len(body)/bytesPerToken, size)
		message := readBig
		if gjson.GetBytes(body, "messages.#").Int() > 6 {
			message = `{"content":"ok"}`
		}
		counting(len(body)/bytesPerToken, message, `"system_fingerprint":"fp_ollama",`)(w, r)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	p, err := New(Config{BaseURL: server.URL + "/v1", APIKey: key, Models: provider.Models{Default: "small"}})
	require.NoError(t, err)
	out := pt.Call(t, p, besideBigFile(t))
	require.Equal(t, "ok", out.Text, out.Message)
	assert.Contains(t, out.Notes[0], "OLLAMA_CONTEXT_LENGTH")
}
