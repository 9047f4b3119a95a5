package openai

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const key = "sk-test-0123456789"

var oneCall = engine.Usage{InputTokens: 10, OutputTokens: 5}

func choice(message, finish string) http.HandlerFunc {
	return pt.Reply(200, `{"choices":[{"message":`+message+`,"finish_reason":"`+finish+`"}],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}}`)
}

func say(text string) http.HandlerFunc { return choice(`{"content":`+pt.Quote(text)+`}`, "stop") }

// use calls tools, given as pairs of name and arguments.
func use(pairs ...string) http.HandlerFunc {
	var calls []string
	for i := 0; i < len(pairs); i += 2 {
		calls = append(calls, fmt.Sprintf(`{"id":"c%d","type":"function","function":{"name":%q,"arguments":%s}}`, i/2, pairs[i], pt.Quote(pairs[i+1])))
	}
	return choice(`{"content":null,"tool_calls":[`+strings.Join(calls, ",")+`]}`, "tool_calls")
}

func serve(t *testing.T, cfg Config, replies ...http.HandlerFunc) (*Provider, *pt.Service) {
	t.Helper()
	service := pt.Serve(t, "/v1/chat/completions", replies...)
	cfg.BaseURL, cfg.APIKey, cfg.Models.Default = service.URL+"/v1", key, "small"
	p, err := New(cfg)
	require.NoError(t, err)
	return p, service
}

func texts(list gjson.Result) (texts []string) {
	for _, item := range list.Array() {
		texts = append(texts, item.Str)
	}
	return texts
}

func toolOutputs(s *pt.Service) []string {
	return texts(s.Last().Get(`messages.#(role=="tool")#.content`))
}

func TestToolLoopWithParallelCalls(t *testing.T) {
	p, service := serve(t, Config{Models: provider.Models{Aliases: map[string]string{"opus": "large"}}},
		use("list_files", ""), use("read_file", `{"path":"a.go"}`, "search", `{"pattern":"t.o"}`), say("found it"))
	req := pt.In(pt.Dir(t, map[string]string{"a.go": "one\n", "sub/b.go": "one\ntwo\n"}))
	req.Model, req.Effort = "opus", "high"

	assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "found it"}, Usage: engine.Usage{InputTokens: 30, OutputTokens: 15}}, pt.Call(t, p, req))
	sent := service.Last()
	assert.Equal(t, []string{"a.go\nsub/\n", "1\tone\n", "sub/b.go:2:two\n"}, toolOutputs(service))
	assert.Equal(t, []string{"system", "user", "assistant", "tool", "assistant", "tool", "tool"}, texts(sent.Get("messages.#.role")))
	assert.Equal(t, []string{"c0", "c0", "c1"}, texts(sent.Get("messages.#.tool_call_id")))
	assert.Equal(t, []string{"list_files", "read_file", "search"}, texts(sent.Get("tools.#.function.name")))
	assert.Equal(t, []string{"large", "high", "the prompt", "function"}, texts(sent.Get("[model,reasoning_effort,messages.1.content,tools.0.type]")))
	assert.Equal(t, "Bearer "+key, sent.Header.Get("Authorization"))

	pt.Call(t, p, pt.In(req.Parent.Dir))
	assert.EqualValues(t, 2, service.Last().Get("messages.#").Int(), "each child starts afresh")
	assert.False(t, service.Last().Get("reasoning_effort").Exists())
}

func TestReasoningIsSentBack(t *testing.T) {
	const call = `"tool_calls":[{"id":"c","type":"function","function":{"name":"list_files","arguments":"{}"},"extra_content":{"signature":"s"}}]`
	messages := []string{
		`{"role":"assistant","content":"","reasoning_content":"hmm",` + call + `}`,
		`{"role":"assistant","content":"so","reasoning_content":"","reasoning_details":[{"a":1}],` + call + `}`,
	}
	p, service := serve(t, Config{}, choice(messages[0], "tool_calls"), choice(messages[1], "stop"), choice(`{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}],"reasoning_content":"private"}`, "stop"))
	assert.Equal(t, "ab", pt.Call(t, p, pt.In(t.TempDir())).Text)
	assert.JSONEq(t, "["+strings.Join(messages, ",")+"]", service.Last().Get(`messages.#(role=="assistant")#`).Raw)
}

func TestMistakesGoBackToTheModel(t *testing.T) {
	p, service := serve(t, Config{}, use("read_file", `{"path":`, "read_file", `{"path":7}`, "read_file", `{}`, "write_file", `{"path":"a","content":""}`, "search", `{"pattern":"("}`), say("ok"))
	assert.Equal(t, "ok", pt.Call(t, p, pt.In(t.TempDir())).Text)
	for i, want := range []string{"not the JSON", "not the JSON", `needs the argument "path"`, `no tool "write_file"`, "missing closing )"} {
		assert.Contains(t, toolOutputs(service)[i], want)
	}
	assert.Equal(t, "{}", service.Last().Get("messages.2.tool_calls.0.function.arguments").Str)
}

func TestStructuredOutput(t *testing.T) {
	req := pt.In(t.TempDir())
	req.Schema = []byte(`{"type":"object","properties":{"why":{"type":"string"},"n":{"type":"integer"}},"required":["n"]}`)

	p, service := serve(t, Config{}, say("it is 2"), use(resultTool, `{"n":"2"}`), use(resultTool, `{"n":`), use(resultTool, `{"n":2}`))
	assert.Equal(t, engine.AgentResult{Value: []byte(`{"n":2}`)}, pt.Call(t, p, req).AgentResult)
	assert.Equal(t, string(req.Schema), service.Last().Get("tools.3.function.parameters").Raw)
	assert.Contains(t, service.Last().Get("messages.3.content").Str, resultTool)
	assert.Contains(t, toolOutputs(service)[0], "integer")

	for _, stubborn := range []http.HandlerFunc{say("prose"), use(resultTool, `{}`)} {
		p, service = serve(t, Config{}, stubborn)
		assert.Equal(t, engine.ReasonInvalidOutput, pt.Call(t, p, req).Failure)
		assert.Len(t, service.Requests(), 1+maxCorrections)
	}
}

func TestRetriesHonourRetryAfter(t *testing.T) {
	p, service := serve(t, Config{}, pt.Reply(429, `{}`, "Retry-After", "1"), pt.Reply(500, `{}`, "Retry-After", "0"), say("at last"))
	start := time.Now()
	assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "at last"}, Usage: oneCall}, pt.Call(t, p, pt.In(t.TempDir())))
	assert.GreaterOrEqual(t, time.Since(start), time.Second)
	assert.Len(t, service.Requests(), 3)
}

func TestFailedChildren(t *testing.T) {
	for name, c := range map[string]struct {
		reply   http.HandlerFunc
		reason  engine.Reason
		message string
		calls   int
	}{
		"429":            {pt.Reply(429, `{"error":{"message":"slow down"}}`, "Retry-After", "0"), engine.ReasonError, "slow down", 1 + maxRetries},
		"500":            {pt.Reply(500, `<html>oops`, "Retry-After", "0"), engine.ReasonError, "HTTP 500 Internal Server Error: <html>oops", 1 + maxRetries},
		"context length": {pt.Reply(400, `{"error":{"message":"This model's maximum context length is 8192"}}`), engine.ReasonError, "context length", 1},
		"error in a 200": {pt.Reply(200, `{"error":{"code":502,"message":"upstream died"}}`), engine.ReasonError, "upstream died", 1},
		"not JSON":       {pt.Reply(200, `<html>`), engine.ReasonError, "not JSON", 1},
		"empty choices":  {pt.Reply(200, `{"choices":[]}`), engine.ReasonError, "no choices", 1},
		"flood":          {pt.Reply(200, strings.Repeat(" ", maxReplyBytes+1)), engine.ReasonTooLarge, "32 MiB", 1},
		"cut off":        {choice(`{"content":"hal"}`, "length"), engine.ReasonMaxTokens, "cut off", 1},
		"refusal":        {choice(`{"content":null,"refusal":"I cannot"}`, "stop"), engine.ReasonRefusal, "I cannot", 1},
		"filter":         {choice(`{"content":""}`, "content_filter"), engine.ReasonRefusal, "filter", 1},
		"endless":        {use("list_files", "{}"), engine.ReasonMaxTurns, "3 model calls", 3},
	} {
		t.Run(name, func(t *testing.T) {
			p, service := serve(t, Config{MaxTurns: 3}, c.reply)
			out := pt.Call(t, p, pt.In(t.TempDir()))
			require.NoError(t, out.Err)
			assert.Equal(t, c.reason, out.Failure)
			assert.Contains(t, out.Message, c.message)
			assert.Len(t, service.Requests(), c.calls)
		})
	}
}

func TestUnusableService(t *testing.T) {
	elsewhere := pt.Serve(t, "/", say("hello"))
	for reason, reply := range map[string]http.HandlerFunc{
		"Incorrect key: [redacted]": pt.Reply(401, `{"error":{"message":"Incorrect key: `+key+`"}}`),
		"model 'small' not found":   pt.Reply(404, `{"error":"model 'small' not found"}`),
		"Model Not Exist":           pt.Reply(400, `{"error":{"message":"Model Not Exist"}}`),
		"does not exist":            pt.Reply(404, `{"object":"error","message":"The model small does not exist."}`),
		"does not support tools":    pt.Reply(400, `{"error":{"message":"small does not support tools"}}`),
		"check your plan":           pt.Reply(429, `{"error":{"code":"insufficient_quota","message":"check your plan"}}`, "Retry-After", "0"),
		"redirects":                 pt.Reply(307, "", "Location", elsewhere.URL),
	} {
		p, _ := serve(t, Config{}, reply)
		err := pt.Call(t, p, pt.In(t.TempDir())).Err
		assert.ErrorIs(t, err, engine.ErrProviderUnusable, reason)
		assert.ErrorContains(t, err, reason)
	}
	assert.Empty(t, elsewhere.Requests())

	closed := httptest.NewServer(nil)
	closed.Close()
	for _, url := range []string{closed.URL, strings.Replace(elsewhere.URL, "http", "https", 1)} {
		p, err := New(Config{BaseURL: url, APIKey: key, Models: provider.Models{Default: "small"}})
		require.NoError(t, err)
		p.service.chat.Options = append(p.service.chat.Options, option.WithMaxRetries(0))
		assert.ErrorIs(t, pt.Call(t, p, pt.In(t.TempDir())).Err, engine.ErrProviderUnusable, url)
	}
}

func TestStall(t *testing.T) {
	midBody := func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		pt.Stall(w, r)
	}
	for _, reply := range []http.HandlerFunc{pt.Stall, midBody} {
		p, _ := serve(t, Config{RequestTimeout: 100 * time.Millisecond}, reply)
		assert.Equal(t, engine.ReasonTimeout, pt.Call(t, p, pt.In(t.TempDir())).Failure)
	}
}

func TestCancellation(t *testing.T) {
	for _, reply := range []http.HandlerFunc{pt.Stall, pt.Reply(429, "{}", "Retry-After", "100"), use("run_command", `{"command":"sleep 600"}`)} {
		ctx, cancel := context.WithCancel(t.Context())
		p, service := serve(t, Config{Permissions: provider.Permissions{Shell: true}}, func(w http.ResponseWriter, r *http.Request) {
			time.AfterFunc(30*time.Millisecond, cancel)
			reply(w, r)
		})
		assert.Equal(t, engine.ReasonAborted, pt.CallUntil(ctx, t, p, pt.In(t.TempDir())).Failure)
		assert.Len(t, service.Requests(), 1)
	}
}

func TestSpentBudgetStopsBeforeTheTools(t *testing.T) {
	p, service := serve(t, Config{Permissions: provider.Permissions{Write: true}}, use("write_file", `{"path":"a","content":""}`))
	ctx, cancel := context.WithCancel(t.Context())
	req := pt.In(t.TempDir())
	req.OnUsage = func(engine.Usage) { cancel() }
	assert.Equal(t, oneCall, pt.CallUntil(ctx, t, p, req).Usage)
	assert.Len(t, service.Requests(), 1)
	assert.NoFileExists(t, req.Parent.Dir+"/a")
}

func TestUsageOfOddServices(t *testing.T) {
	assert.Equal(t, engine.Usage{InputTokens: 100, OutputTokens: 2}, usageOf(gjson.Parse(`{"choices":["abcd"]}`), 400))
	assert.Equal(t, engine.Usage{InputTokens: 1, OutputTokens: 9}, usageOf(gjson.Parse(`{"usage":{"prompt_tokens":1,"completion_tokens":2,"total_tokens":10}}`), 400))
}

func TestKeyFromTheEnvironment(t *testing.T) {
	models := provider.Models{Default: "small"}
	t.Setenv("OPENAI_API_KEY", "")
	t.Setenv("OPENAI_BASE_URL", "")
	t.Setenv("MY_KEY", key+"\r\n")
	service := pt.Serve(t, "/chat/completions", say("ok"))
	for variable, want := range map[string]string{"": "", "MY_KEY": "Bearer " + key} {
		p, err := New(Config{BaseURL: service.URL + "/", APIKeyEnv: variable, Models: models})
		require.NoError(t, err)
		assert.Equal(t, "ok", pt.Call(t, p, pt.In(t.TempDir())).Text)
		assert.Equal(t, want, service.Last().Header.Get("Authorization"))
		identity, err := p.Identify(pt.In("."))
		require.NoError(t, err)
		assert.Contains(t, identity, service.URL)
		assert.NotContains(t, identity, key)
	}
	for want, cfg := range map[string]Config{
		"OPENAI_API_KEY": {Models: models},
		"NO_SUCH_KEY":    {Models: models, BaseURL: service.URL, APIKeyEnv: "NO_SUCH_KEY"},
		"default model":  {APIKey: key},
		"must be like":   {Models: models, BaseURL: "localhost:11434"},
		"password":       {Models: models, BaseURL: "http://me:" + key + "@localhost"},
	} {
		_, err := New(cfg)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), key)
	}
}

func TestKeyGoesWhereTheEnvironmentPairsIt(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", key)
	t.Setenv("OPENAI_BASE_URL", "http://localhost/v1")
	for ownKey, want := range map[string]string{"": "openai http://localhost/v1", "own": "openai https://api.openai.com/v1"} {
		p, err := New(Config{APIKey: ownKey, Models: provider.Models{Default: "small"}})
		require.NoError(t, err)
		assert.Equal(t, want, p.policy.Service)
	}
}

func TestEffortThatTheModelRefuses(t *testing.T) {
	p, _ := serve(t, Config{}, pt.Reply(400, `{"error":{"message":"Unsupported value","param":"reasoning_effort"}}`))
	req := pt.In(t.TempDir())
	req.Effort = "max"
	assert.ErrorIs(t, pt.Call(t, p, req).Err, engine.ErrUnsupportedOption)
}

func FuzzReply(f *testing.F) {
	f.Add(`{"choices":[{"message":{"content":[{"text":"a"}],"reasoning":1,"tool_calls":[{"function":{"name":"x","arguments":{"a":1}}}]}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if turn, err := readTurn(gjson.Parse(text)); err == nil && isJSONObject(text) {
			echo, err := turn.echo().MarshalJSON()
			require.NoError(t, err)
			assert.Equal(t, "assistant", gjson.GetBytes(echo, "role").Str)
		}
	})
}
