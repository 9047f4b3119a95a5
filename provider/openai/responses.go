package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// responsesDialect is [APIResponses]. The service is told to store nothing, so
// the model's reasoning comes back encrypted, and goes out again with each call.
type responsesDialect struct{}

func (responsesDialect) path() string { return "responses" }

func (responsesDialect) request(c *conversation) object {
	var tools, input []any
	for _, t := range c.tools {
		function := t.declaration()
		function["type"] = "function"
		function["strict"] = false // or the service may make every optional argument required
		tools = append(tools, function)
	}
	for _, e := range c.entries {
		switch e.role {
		case roleSystem, roleUser:
			input = append(input, object{"role": e.role, "content": e.text})
		case roleTool:
			input = append(input, object{"type": "function_call_output", "call_id": e.callID, "output": e.text})
		case roleAssistant:
			input = append(input, e.echo...)
		}
	}
	body := object{"model": c.model, "input": input, "store": false}
	if tools != nil {
		body["tools"] = tools
	}
	if c.effort != "" {
		body["reasoning"] = object{"effort": c.effort}
	}
	if !c.noEncryptedReasoning {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	switch c.constraint {
	case strictFormat:
		body["tool_choice"] = "none"
		body["text"] = object{"format": object{"type": "json_schema", "name": resultTool, "schema": c.schema, "strict": true}}
	case forcedTool:
		body["tool_choice"] = object{"type": "function", "name": resultTool}
	case unconstrained:
	}
	return body
}

func (responsesDialect) read(reply gjson.Result) (turn, error) {
	switch status, why := reply.Get("status").Str, reply.Get("incomplete_details.reason").Str; {
	case why == "max_output_tokens":
		return turn{}, errCutOff
	case why == "content_filter":
		return turn{}, refused("")
	case status != "" && status != "completed":
		return turn{}, brokenOff(cmp.Or(why, status))
	case !reply.Get("output").IsArray():
		return turn{}, glitch("the service's reply has no output")
	}

	var t turn
	var text strings.Builder
	for _, item := range reply.Get("output").Array() {
		var echo any = json.RawMessage(item.Raw)
		switch item.Get("type").Str {
		case "message":
			if refusal := item.Get(`content.#(type=="refusal")`); refusal.Exists() {
				return turn{}, refused(refusal.Get("refusal").Str)
			}
			if item.Get("phase").Str != "commentary" { // which is talk along the way, not the answer
				text.WriteString(textOf(item.Get("content")))
			}
		case "function_call":
			call := newToolCall(item.Get("call_id").Str, item)
			echoed := map[string]any{"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.echoedArguments()}
			copyFields(echoed, item, "id")
			t.calls, echo = append(t.calls, call), echoed
		}
		t.echo = append(t.echo, echo)
	}
	if t.text = text.String(); t.empty() { // the service refuses reasoning that nothing follows
		t.echo = nil
	}
	return t, nil
}
