package openai

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

const reasoningItem = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"sealed"}`

var onResponses = Config{API: APIResponses}

func respond(items ...string) http.HandlerFunc {
	return pt.Reply(200, `{"status":"completed","error":null,"output":[`+strings.Join(items, ",")+`],"usage":{"input_tokens":10,"output_tokens":5}}`)
}

func messageItem(phase, text string) string {
	return `{"type":"message","role":"assistant","phase":"` + phase + `","content":[{"type":"output_text","text":` + pt.Quote(text) + `}]}`
}

func TestAPIFollowsTheAddress(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "")
	for _, c := range []struct {
		url        string
		api        API
		path, name string
	}{
		{"", "", "responses", "https://api.openai.com/v1"},
		{"", APIChat, "chat/completions", "https://api.openai.com/v1"},
		{"https://eu.api.openai.com/v1/", "", "responses", "https://eu.api.openai.com/v1"},
		{"https://api.openai.com.example/v1", "", "chat/completions", "https://api.openai.com.example/v1"},
		{"http://localhost/v1", APIResponses, "responses", "http://localhost/v1"},
	} {
		p, err := New(Config{BaseURL: c.url, API: c.api, APIKey: key, Models: provider.Models{Default: "small"}})
		require.NoError(t, err)
		assert.Equal(t, c.path, p.service.path(), c)
		assert.Equal(t, "openai "+c.name, p.policy.Service, "journals must resume under either API")
	}
	_, err := New(Config{API: "grpc", APIKey: key, Models: provider.Models{Default: "small"}})
	assert.ErrorContains(t, err, `"responses" or "chat"`)
}

func TestToolLoopOnResponses(t *testing.T) {
	const call = `{"type":"function_call","id":"fc_1","call_id":"c1","name":"read_file","arguments":"{\"path\":\"a\"}"}`
	aside := messageItem("commentary", "Reading.")
	p, service := serve(t, onResponses, respond(reasoningItem, aside, call), respond(aside, messageItem("final_answer", "found it")))
	req := pt.In(pt.Dir(t, map[string]string{"a": "one"}))
	req.Effort = "high"

	assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "found it"}, Usage: oneCall.Add(oneCall)}, pt.Call(t, p, req))
	sent := service.Last()
	assert.JSONEq(t, `["small",false,["reasoning.encrypted_content"],{"effort":"high"},"function","list_files",false,"system"]`,
		sent.Get("[model,store,include,reasoning,tools.0.type,tools.0.name,tools.0.strict,input.0.role]").Raw)
	assert.JSONEq(t, `[{"role":"user","content":"the prompt"},`+reasoningItem+","+aside+","+call+`,{"type":"function_call_output","call_id":"c1","output":"1\tone\n"}]`,
		sent.Get("[input.1,input.2,input.3,input.4,input.5]").Raw)
}

func TestLastTryOnResponses(t *testing.T) {
	prose := respond(messageItem("", "two"))
	p, service := serve(t, onResponses, respond(reasoningItem), prose, prose, reject(400, "Invalid schema: 'additionalProperties' is required"),
		respond(`{"type":"function_call","call_id":"c","name":"submit_result","arguments":"{\"n\":2}"}`))
	req := withSchema(t)
	assert.Equal(t, `{"n":2}`, string(pt.Call(t, p, req).Value))
	assert.JSONEq(t, `{"type":"json_schema","name":"submit_result","strict":true,"schema":`+string(req.Schema)+`}`, service.Requests()[3].Get("text.format").Raw)
	assert.JSONEq(t, `[{"type":"function","name":"submit_result"}]`, service.Last().Get("[tool_choice,text,reasoning]").Raw)
	assert.NotContains(t, service.Last().Raw, "sealed", "reasoning that nothing follows is not sent back")
}

func TestOutcomesOnResponses(t *testing.T) {
	for body, want := range map[string]engine.Reason{
		`{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[]}`:            engine.ReasonMaxTokens,
		`{"status":"incomplete","incomplete_details":{"reason":"content_filter"},"output":[]}`:               engine.ReasonRefusal,
		`{"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]}`: engine.ReasonRefusal,
		`{"status":"failed","error":{"code":"context_length_exceeded","message":"long"}}`:                    engine.ReasonContext,
		// A second call mends these.
		`{"status":"failed","error":{"code":"server_error","message":"oops"}}`:        "",
		`{"status":"failed","error":{"code":"rate_limit_exceeded","message":"slow"}}`: "",
		`{"status":"cancelled","output":[` + messageItem("", "hal") + `]}`:            "",
		`{}`: "",
	} {
		p, _ := serve(t, onResponses, pt.Reply(200, body), respond(messageItem("", "ok")))
		out := pt.Call(t, p, pt.In(t.TempDir()))
		assert.Equal(t, want, out.Failure, body)
		assert.Equal(t, want == "", out.Text == "ok", body)
	}

	p, service := serve(t, onResponses, reject(400, "Encrypted content is not supported with this model."), respond(messageItem("", "ok")))
	assert.Equal(t, "ok", pt.Call(t, p, pt.In(t.TempDir())).Text)
	assert.False(t, service.Last().Get("include").Exists())

	p, _ = serve(t, onResponses, http.NotFound)
	assert.ErrorContains(t, pt.Call(t, p, pt.In(t.TempDir())).Err, `api = "chat"`)
}
