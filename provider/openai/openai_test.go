package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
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

const key = "sk-test-0123456789"

var oneCall = engine.Usage{InputTokens: 10, OutputTokens: 5, Model: "small"}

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
	path := "/v1/chat/completions"
	if cfg.API == APIResponses {
		path = "/v1/responses"
	}
	service := pt.Serve(t, path, replies...)
	cfg.BaseURL, cfg.APIKey, cfg.Models.Default = service.URL+"/v1", key, "small"
	p, err := New(cfg)
	require.NoError(t, err)
	p.service.backoff = time.Microsecond
	return p, service
}

func withSchema(t *testing.T) engine.AgentRequest {
	req := pt.In(t.TempDir())
	req.Schema = []byte(`{"type":"object","properties":{"why":{"type":"string"},"n":{"type":"integer"}},"required":["n"]}`)
	return req
}

// reject is an error in OpenAI's form.
func reject(status int, message string, headers ...string) http.HandlerFunc {
	return pt.Reply(status, `{"error":{"message":`+pt.Quote(message)+`}}`, headers...)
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

	assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "found it"}, Usage: engine.Usage{InputTokens: 30, OutputTokens: 15, Model: "large"}}, pt.Call(t, p, req))
	sent := service.Last()
	assert.Equal(t, []string{"a.go\nsub/\n", "1\tone\n", "sub/b.go:2:two\n"}, toolOutputs(service))
	assert.Equal(t, []string{"system", "user", "assistant", "tool", "assistant", "tool", "tool"}, texts(sent.Get("messages.#.role")))
	assert.Equal(t, []string{"c0", "c0", "c1"}, texts(sent.Get("messages.#.tool_call_id")))
	assert.Equal(t, []string{"list_files", "read_file", "search", "run_command"}, texts(sent.Get("tools.#.function.name")))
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
	req := withSchema(t)

	p, service := serve(t, Config{}, say("it is 2"), use(resultTool, `{"n":"2"}`), use(resultTool, `{"n":`), use(resultTool, `{"n":2}`))
	assert.Equal(t, engine.AgentResult{Value: []byte(`{"n":2}`)}, pt.Call(t, p, req).AgentResult)
	assert.Equal(t, string(req.Schema), service.Last().Get("tools.@reverse.0.function.parameters").Raw)
	assert.Contains(t, service.Last().Get("messages.3.content").Str, resultTool)
	assert.Contains(t, toolOutputs(service)[0], "integer")

	for _, stubborn := range []http.HandlerFunc{say("prose"), use(resultTool, `{}`)} {
		p, service = serve(t, Config{}, stubborn)
		assert.Equal(t, engine.ReasonInvalidOutput, pt.Call(t, p, req).Failure)
		assert.Len(t, service.Requests(), 1+maxCorrections)
	}
}

func TestValueThatComesAsText(t *testing.T) {
	for _, text := range []string{`{"n":2}`, "Here:\n```json\n{\"n\":2}\n```\n"} {
		p, service := serve(t, Config{}, say(`{"n":"two"}`), say(text))
		assert.Equal(t, engine.AgentResult{Value: []byte(`{"n":2}`)}, pt.Call(t, p, withSchema(t)).AgentResult)
		assert.Contains(t, service.Last().Get("messages.3.content").Str, "integer")
	}
}

func TestLastTryIsConstrained(t *testing.T) {
	prose, no := say("two"), reject(400, "This response_format type is unavailable now")
	req := withSchema(t)
	p, service := serve(t, Config{}, prose, prose, prose, no, no, say(`{"n":2}`))
	assert.Equal(t, `{"n":2}`, string(pt.Call(t, p, req).Value))
	var constraints []string
	for _, sent := range service.Requests() {
		constraints = append(constraints, sent.Get("[tool_choice,response_format.json_schema.schema]").Raw)
	}
	assert.Equal(t, []string{"[]", "[]", "[]", `["none",` + string(req.Schema) + `]`, `[{"function":{"name":"submit_result"},"type":"function"}]`, "[]"}, constraints)

	p, service = serve(t, Config{}, prose, prose, prose, no)
	assert.Equal(t, engine.ReasonError, pt.Call(t, p, req).Failure)
	assert.Len(t, service.Requests(), 6)
}

func TestEmptyAnswerIsAskedForAgain(t *testing.T) {
	for _, empty := range []http.HandlerFunc{say(""), say(" \n"), say("<think>hmm</think>\n"), choice(`{"content":null,"reasoning_content":"hmm"}`, "stop")} {
		p, service := serve(t, Config{}, empty, say("ok"))
		assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "ok"}, Usage: oneCall.Add(oneCall)}, pt.Call(t, p, pt.In(t.TempDir())))
		assert.Equal(t, []string{"(no answer)", "user"}, texts(service.Last().Get("[messages.2.content,messages.3.role]")))

		for _, req := range []engine.AgentRequest{pt.In(t.TempDir()), withSchema(t)} {
			p, service = serve(t, Config{}, empty)
			assert.Equal(t, engine.ReasonEmpty, pt.Call(t, p, req).Failure)
			assert.Len(t, service.Requests(), 1+maxCorrections)
		}
	}
}

func TestServiceGetsValidText(t *testing.T) {
	p, service := serve(t, Config{}, say("ok"))
	req := pt.In(t.TempDir())
	req.Prompt = "half \xed\xa0\xbd of a pair"
	pt.Call(t, p, req)
	assert.Equal(t, "half \uFFFD of a pair", service.Last().Get("messages.1.content").Str)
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
	for _, reply := range []http.HandlerFunc{pt.Stall, pt.Reply(503, "{}", "Retry-After", "100"), use("run_command", `{"command":"sleep 600"}`)} {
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

func TestUsage(t *testing.T) {
	cached := engine.Usage{InputTokens: 100, OutputTokens: 2, CachedTokens: 80}
	for usage, want := range map[string]engine.Usage{
		`"prompt_tokens":100,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":80}`:   cached,
		`"prompt_tokens":100,"completion_tokens":2,"prompt_cache_hit_tokens":80`:                   cached,
		`"input_tokens":100,"output_tokens":2,"input_tokens_details":{"cached_tokens":80}`:         cached,
		`"prompt_tokens":20,"completion_tokens":2,"total_tokens":102,"prompt_cache_hit_tokens":80`: cached,
		`"prompt_tokens":1,"completion_tokens":2,"total_tokens":10`:                                {InputTokens: 1, OutputTokens: 9},
		`"prompt_tokens":1,"completion_tokens":-2,"cost":0.25`:                                     {InputTokens: 1, Cost: engine.Dollars(0.25)},
	} {
		assert.Equal(t, want, usageOf(gjson.Parse(`{"usage":{`+usage+`}}`)), usage)
	}

	const choices = `[{"message":{"content":"ok"}}]`
	prices := map[string]provider.Price{"small": {Output: 1e6}}
	p, service := serve(t, Config{Models: provider.Models{Prices: prices}}, pt.Reply(200, `{"model":"small-0601","choices":`+choices+`}`))
	got := pt.Call(t, p, pt.In(t.TempDir())).Usage
	assert.Equal(t, engine.Usage{InputTokens: int64(len(service.Last().Raw) / 4), OutputTokens: 7, Cost: engine.Dollars(7), Model: "small-0601"}, got)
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
	unsupported := pt.Reply(400, `{"error":{"param":"reasoning_effort","message":`+
		`"Unsupported value: 'max' is not supported with the 'a-xhigh' model. Supported values are: 'none', 'low', and 'high'."}}`)
	req := pt.In(t.TempDir())
	req.Effort = "max"
	p, _ := serve(t, Config{}, unsupported)
	assert.ErrorIs(t, pt.Call(t, p, req).Err, engine.ErrUnsupportedOption)

	personal := Config{Personal: &provider.Personal{}}
	for want, reply := range map[string]http.HandlerFunc{"high": unsupported, "": reject(400, `"small" does not support thinking`)} {
		p, service := serve(t, personal, reply, say("ok"))
		out := pt.Call(t, p, req)
		assert.Equal(t, "ok", out.Text)
		assert.Equal(t, want, service.Last().Get("reasoning_effort").Str)
		assert.Equal(t, []string{"the model small does not take the effort max, so an agent went on with " + cmp.Or(want, "its default")}, out.Notes)
	}

	p, service := serve(t, personal, unsupported)
	assert.ErrorIs(t, pt.Call(t, p, req).Err, engine.ErrUnsupportedOption)
	assert.Len(t, service.Requests(), 5, "max, each of the three on offer, and the default")
}

func FuzzReply(f *testing.F) {
	f.Add(`{"choices":[{"message":{"content":[{"text":"a"}],"reasoning":1,"tool_calls":[{"function":{"name":"x","arguments":{"a":1}}}]}}]}`)
	f.Add(`{"output":[{"type":"reasoning"},{"type":"message","content":[{"text":"a"}]},{"type":"function_call","id":1,"arguments":"["}]}`)
	f.Add(`[{"error":{"code":429,"message":"try again in 1m2.5s","resets_at":1e99,"details":[{"retryDelay":"3s"}]}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range []dialect{chatDialect{}, responsesDialect{}} {
			s := service{dialect: d}
			require.Error(t, s.judge(newRejection(httpReply{status: http.StatusOK, body: text}, nil), true))
			if turn, err := d.read(gjson.Parse(text)); err == nil && json.Valid([]byte(text)) {
				request, err := json.Marshal(d.request(&conversation{entries: []entry{{role: roleAssistant, echo: turn.echo}}}))
				require.NoError(t, err)
				assert.True(t, json.Valid(request))
			}
		}
	})
}

func TestTranscript(t *testing.T) {
	remark := choice(`{"content":"let me look","tool_calls":[{"id":"c","type":"function","function":{"name":"read_file","arguments":"{\"path\":\"a\"}"}}]}`, "tool_calls")
	p, _ := serve(t, Config{Permissions: provider.Permissions{Commands: []string{"go:*"}}}, reject(500, "down "+key), reject(429, "slow down"), remark,
		use("read_file", `{"path":".env"}`, "search", `{"pattern":"x|`+key+`"}`, "run_command", `{"command":"cd nowhere"}`), say(""), say("done"))
	out, steps := pt.Transcribe(t, p, pt.In(pt.Dir(t, map[string]string{"a": "one", "b": strings.Repeat("x", 390) + key, ".env": "hunter"})))
	assert.Equal(t, "done", out.Text)
	require.Equal(t, "retry retry text tool result tool failed tool result tool failed retry", pt.Outline(steps))
	assert.Contains(t, steps[0].Text, "down [redacted]")
	assert.Contains(t, steps[1].Text, "slow down")
	assert.Equal(t, []engine.Step{
		{Kind: engine.StepText, Text: "let me look"},
		{Kind: engine.StepTool, Tool: "read_file", Text: `{"path":"a"}`},
		{Kind: engine.StepResult, Tool: "read_file", Text: "1\tone\n"},
	}, steps[2:5])
	assert.NotRegexp(t, "sk-test|hunter", fmt.Sprint(steps))
}

func TestBadSettingsAreRefusedAtOnce(t *testing.T) {
	_, err := New(Config{APIKey: key, Models: provider.Models{Default: "small", Effort: "huge"}})
	assert.ErrorContains(t, err, "default effort")
}
