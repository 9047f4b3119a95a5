package claude

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

// The requests that corral makes. Each is its own ID, which the response repeats.
const (
	initializeRequest = "initialize"
	costRequest       = "get_session_cost"
)

// serverName is that of the MCP server through which corral offers its tools.
const serverName = "corral"

func request(subtype string, fields object) object {
	fields["subtype"] = subtype
	return object{"type": "control_request", "request_id": subtype, "request": fields}
}

func initialization(instructions string) object {
	return request(initializeRequest, object{
		"appendSystemPrompt": instructions,
		"sdkMcpServers":      []string{serverName},
		"hooks":              object{"PreToolUse": []object{{"matcher": strings.Join(fileTools, "|"), "hookCallbackIds": []string{"files"}}}},
	})
}

// responded takes the program's response to a request of corral's.
func (s *session) responded(response gjson.Result) error {
	switch id := response.Get("request_id").Str; {
	case id == costRequest:
		s.usage.estimate(response.Get("response.text").Str)
	case id == initializeRequest && response.Get("subtype").Str == "error":
		return agentproc.Unusable("claude refused corral's set-up, and may need an update: " + response.Get("error").Str)
	}
	return nil
}

// respond answers a request of the program's.
func (s *session) respond(event gjson.Result) object {
	response := object{"subtype": "success", "request_id": event.Get("request_id").Str}
	switch asked := event.Get("request"); asked.Get("subtype").Str {
	case "can_use_tool":
		response["response"] = s.permit(asked)
	case "hook_callback":
		response["response"] = s.screen(asked.Get("input"))
	case "mcp_message":
		response["response"] = object{"mcp_response": s.serve(asked.Get("message"))}
	default:
		response["subtype"], response["error"] = "error", "corral does not offer this"
	}
	return object{"type": "control_response", "response": response}
}

// permit decides on a tool call. The program makes none without a clear yes.
func (s *session) permit(asked gjson.Result) object {
	// A model call follows each tool call, so this is where an agent joins the others' pause.
	err := s.req.WaitOut(s.ctx, engine.UsageLimit{})
	if err == nil {
		err = s.tools.permit(asked.Get("tool_name").Str, asked.Get("input"), asked.Get("decision_reason_type").Str == "safetyCheck")
	}
	if err != nil {
		return object{"behavior": "deny", "message": err.Error()}
	}
	return object{"behavior": "allow", "updatedInput": json.RawMessage(asked.Get("input").Raw)}
}

// screen refuses a path before the program does, whose own refusal of "~/x" would
// name the home folder. It cannot replace permit: the program passes over a hook
// whose answer it does not understand.
func (s *session) screen(input gjson.Result) object {
	err := s.tools.permit(input.Get("tool_name").Str, input.Get("tool_input"), false)
	if err == nil {
		return object{}
	}
	return object{"hookSpecificOutput": object{"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": err.Error()}}
}

// serve answers a message of the Model Context Protocol. The program expects an
// answer even to a notification.
func (s *session) serve(message gjson.Result) object {
	result := object{}
	switch params := message.Get("params"); message.Get("method").Str {
	case "initialize":
		result = object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": serverName, "version": "1"}}
	case "tools/list":
		result["tools"] = s.tools.served
	case "tools/call":
		text, err := s.tools.run(s.ctx, params.Get("name").Str, params.Get("arguments"))
		if err != nil {
			text = strings.TrimSpace(fmt.Sprintf("%s\n%.2000v", text, s.tools.keys.Redact(err.Error())))
		}
		result = object{"content": []object{{"type": "text", "text": s.tools.keys.Redact(text)}}, "isError": err != nil}
	}
	return object{"jsonrpc": "2.0", "id": message.Get("id").Value(), "result": result}
}
