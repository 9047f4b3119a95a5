package openai

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
)

// chatDialect is [APIChat].
type chatDialect struct{}

func (chatDialect) path() string { return "chat/completions" }

func (chatDialect) request(c *conversation) object {
	var tools, messages []any
	for _, t := range c.tools {
		tools = append(tools, object{"type": "function", "function": t.declaration()})
	}
	for _, e := range c.entries {
		switch e.role {
		case roleSystem, roleUser:
			messages = append(messages, object{"role": e.role, "content": e.text})
		case roleTool:
			messages = append(messages, object{"role": e.role, "tool_call_id": e.callID, "content": e.text})
		case roleAssistant:
			messages = append(messages, e.echo...)
		}
	}
	body := object{"model": c.model, "messages": messages}
	if tools != nil {
		body["tools"] = tools
	}
	if c.effort != "" {
		body["reasoning_effort"] = c.effort
	}
	switch c.constraint {
	case strictFormat:
		body["tool_choice"] = "none"
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": resultTool, "schema": c.schema, "strict": true}}
	case forcedTool:
		body["tool_choice"] = object{"type": "function", "function": object{"name": resultTool}}
	case unconstrained:
	}
	return body
}

func (chatDialect) read(reply gjson.Result) (turn, error) {
	message := reply.Get("choices.0.message")
	switch finish, refusal := reply.Get("choices.0.finish_reason").Str, message.Get("refusal").Str; {
	case finish == "length":
		return turn{}, errCutOff
	case finish == "model_context_window_exceeded":
		return turn{}, failure{engine.ReasonContext, "the answer was cut off where the model's context ends"}
	case finish == "content_filter" || refusal != "":
		return turn{}, refused(refusal)
	case finish == "error" || finish == "abort" || finish == "network_error" || finish == "insufficient_system_resource":
		return turn{}, brokenOff(finish)
	case !message.IsObject():
		return turn{}, glitch("the service's reply has no choices")
	}

	t := turn{text: textOf(message.Get("content"))}
	echo := map[string]any{"role": roleAssistant, "content": t.text}
	copyFields(echo, message, "reasoning_content", "reasoning", "reasoning_details")
	var echoedCalls []any
	for _, given := range message.Get("tool_calls").Array() {
		call := newToolCall(given.Get("id").Str, given.Get("function"))
		echoed := map[string]any{"id": call.id, "type": "function", "function": map[string]string{"name": call.name, "arguments": call.echoedArguments()}}
		copyFields(echoed, given, "extra_content") // Gemini's signature
		t.calls, echoedCalls = append(t.calls, call), append(echoedCalls, echoed)
	}
	if echoedCalls != nil {
		echo["tool_calls"] = echoedCalls
	}
	if t.empty() { // services refuse a history that has an empty message
		echo["content"] = "(no answer)"
	}
	t.echo = []any{echo}
	return t, nil
}

// copyFields copies those of the named fields that have a value.
func copyFields(to map[string]any, from gjson.Result, names ...string) {
	for _, name := range names {
		if value := from.Get(name); value.Type != gjson.Null {
			to[name] = json.RawMessage(value.Raw)
		}
	}
}
