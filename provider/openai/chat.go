package openai

import (
	"encoding/json"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
)

// chatDialect is [APIChat].
type chatDialect struct{}

func (chatDialect) path() string { return "chat/completions" }

func (chatDialect) request(c *conversation) json.Marshaler {
	params := sdk.ChatCompletionNewParams{Model: c.model, ReasoningEffort: sdk.ReasoningEffort(c.effort)}
	for _, t := range c.tools {
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(param.Override[sdk.FunctionDefinitionParam](t.declaration())))
	}
	for _, e := range c.entries {
		switch e.role {
		case roleSystem:
			params.Messages = append(params.Messages, sdk.SystemMessage(e.text))
		case roleUser:
			params.Messages = append(params.Messages, sdk.UserMessage(e.text))
		case roleTool:
			params.Messages = append(params.Messages, sdk.ToolMessage(e.text, e.callID))
		case roleAssistant:
			params.Messages = append(params.Messages, param.Override[sdk.ChatCompletionMessageParamUnion](e.echo[0]))
		}
	}
	switch c.constraint {
	case strictFormat:
		params.ToolChoice.OfAuto = sdk.String("none")
		params.ResponseFormat.OfJSONSchema = &sdk.ResponseFormatJSONSchemaParam{
			JSONSchema: sdk.ResponseFormatJSONSchemaJSONSchemaParam{Name: resultTool, Schema: c.schema, Strict: sdk.Bool(true)},
		}
	case forcedTool:
		params.ToolChoice = sdk.ToolChoiceOptionFunctionToolChoice(sdk.ChatCompletionNamedToolChoiceFunctionParam{Name: resultTool})
	case unconstrained:
	}
	return params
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
