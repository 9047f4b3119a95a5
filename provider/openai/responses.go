package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"
)

// responsesDialect is [APIResponses]. The service is told to store nothing, so
// the model's reasoning comes back encrypted, and goes out again with each call.
type responsesDialect struct{}

func (responsesDialect) path() string { return "responses" }

func (responsesDialect) request(c *conversation) json.Marshaler {
	params := responses.ResponseNewParams{
		Model:     c.model,
		Store:     sdk.Bool(false),
		Reasoning: sdk.ReasoningParam{Effort: sdk.ReasoningEffort(c.effort)},
	}
	if !c.noEncryptedReasoning {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	for _, t := range c.tools {
		function := t.declaration()
		function["type"] = "function"
		function["strict"] = false // or the service may make every optional argument required
		params.Tools = append(params.Tools, param.Override[responses.ToolUnionParam](function))
	}
	add := func(items ...any) {
		for _, item := range items {
			params.Input.OfInputItemList = append(params.Input.OfInputItemList, param.Override[responses.ResponseInputItemUnionParam](item))
		}
	}
	for _, e := range c.entries {
		switch e.role {
		case roleSystem, roleUser:
			add(map[string]any{"role": e.role, "content": e.text})
		case roleTool:
			add(map[string]any{"type": "function_call_output", "call_id": e.callID, "output": e.text})
		case roleAssistant:
			add(e.echo...)
		}
	}
	switch c.constraint {
	case strictFormat:
		params.ToolChoice.OfToolChoiceMode = param.NewOpt(responses.ToolChoiceOptionsNone)
		params.Text.Format = param.Override[responses.ResponseFormatTextConfigUnionParam](
			map[string]any{"type": "json_schema", "name": resultTool, "schema": c.schema, "strict": true})
	case forcedTool:
		params.ToolChoice.OfFunctionTool = &responses.ToolChoiceFunctionParam{Name: resultTool}
	case unconstrained:
	}
	return params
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
