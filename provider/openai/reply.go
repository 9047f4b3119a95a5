package openai

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
)

// A turn is what the model said in one call.
type turn struct {
	message gjson.Result
	text    string
	calls   []toolCall
}

type toolCall struct {
	id, name  string
	arguments string
	extra     gjson.Result
}

// readTurn reads a reply. An answer that was cut off or refused is a [failure].
func readTurn(reply gjson.Result) (turn, error) {
	choice := reply.Get("choices.0")
	t := turn{message: choice.Get("message")}
	switch finish, refusal := choice.Get("finish_reason").Str, t.message.Get("refusal").Str; {
	case finish == "length":
		return t, failure{engine.ReasonMaxTokens, "the answer was cut off at the model's token limit"}
	case finish == "content_filter" || refusal != "":
		return t, failure{engine.ReasonRefusal, cmp.Or(refusal, "the service's content filter stopped the answer")}
	case finish == "error" || finish == "abort" || finish == "insufficient_system_resource":
		return t, failure{engine.ReasonError, "the service broke off the answer: " + finish}
	case !t.message.IsObject():
		return t, failure{engine.ReasonError, "the service's reply has no choices"}
	}

	var text strings.Builder
	for _, part := range t.message.Get("content").Array() { // one string, or a list of parts
		text.WriteString(cmp.Or(part.Str, part.Get("text").Str))
	}
	t.text = text.String()
	for _, call := range t.message.Get("tool_calls").Array() {
		t.calls = append(t.calls, toolCall{
			id:        cmp.Or(call.Get("id").Str, "call_"+rand.Text()),
			name:      call.Get("function.name").Str,
			arguments: cmp.Or(strings.TrimSpace(call.Get("function.arguments").String()), "{}"),
			extra:     call.Get("extra_content"),
		})
	}
	return t, nil
}

// echo is the turn as later calls must repeat it. Thinking models refuse a
// conversation that lacks their reasoning, even where it was empty.
func (t turn) echo() sdk.ChatCompletionMessageParamUnion {
	message := map[string]any{"role": "assistant", "content": t.text}
	for _, field := range []string{"reasoning_content", "reasoning", "reasoning_details"} {
		if value := t.message.Get(field); value.Type != gjson.Null {
			message[field] = json.RawMessage(value.Raw)
		}
	}
	var calls []any
	for _, c := range t.calls {
		arguments := c.arguments
		if !isJSONObject(arguments) { // local servers parse the history, and would fail on it
			arguments = "{}"
		}
		call := map[string]any{"id": c.id, "type": "function", "function": map[string]string{"name": c.name, "arguments": arguments}}
		if c.extra.Exists() {
			call["extra_content"] = json.RawMessage(c.extra.Raw)
		}
		calls = append(calls, call)
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return param.Override[sdk.ChatCompletionMessageParamUnion](message)
}

func isJSONObject(text string) bool { return strings.HasPrefix(text, "{") && json.Valid([]byte(text)) }

// usageOf is a call's tokens. For a service that gives none it estimates them,
// so that a budget still ends the run.
func usageOf(reply gjson.Result, sent int64) engine.Usage {
	const bytesPerToken = 4
	usage := reply.Get("usage")
	input, output := max(0, usage.Get("prompt_tokens").Int()), max(0, usage.Get("completion_tokens").Int())
	if input == 0 && output == 0 {
		return engine.Usage{InputTokens: sent / bytesPerToken, OutputTokens: int64(len(reply.Get("choices").Raw)) / bytesPerToken}
	}
	// Some services count reasoning in the total only.
	return engine.Usage{InputTokens: input, OutputTokens: max(output, usage.Get("total_tokens").Int()-input)}
}
