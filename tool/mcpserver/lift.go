package mcpserver

import (
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/jsontext"
)

// argumentsKey finds lifted arguments in a token's details, which is all that the
// SDK passes on untouched.
const argumentsKey = "arguments"

// liftArguments takes the arguments out of a large tool call, and leaves any other
// message whole. The SDK would parse them three times or more, only to hand them
// to a tool that checks them itself.
func liftArguments(message []byte) (rest []byte, arguments json.RawMessage) {
	const large = 16 << 10
	if len(message) < large || gjson.GetBytes(message, "method").Str != "tools/call" {
		return message, nil
	}
	found := gjson.GetBytes(message, "params.arguments")
	if !found.IsObject() {
		return message, nil
	}
	start, end := found.Index, found.Index+len(found.Raw)
	return slices.Concat(message[:start], []byte("{}"), message[end:]), message[start:end]
}

// liftIfSound is for HTTP, where the SDK refuses a bad message with a status of its
// own. It leaves whole any that the SDK would refuse, or might read another way.
func liftIfSound(message []byte) (rest []byte, arguments json.RawMessage) {
	const sdkMaxDepth = 1000
	rest, arguments = liftArguments(message)
	if arguments == nil || !jsontext.Valid(message, sdkMaxDepth) {
		return message, nil
	}
	call := gjson.ParseBytes(rest)
	if !hasOnce(call, "method") || !hasOnce(call, "params") || !hasOnce(call.Get("params"), "arguments") {
		return message, nil
	}
	return rest, arguments
}

func hasOnce(object gjson.Result, name string) bool {
	count := 0
	for key := range object.ForEach {
		if key.Str == name {
			count++
		}
	}
	return count == 1
}

// argumentsOf returns a call's arguments, whether or not they were lifted.
func argumentsOf(req *mcp.CallToolRequest) json.RawMessage {
	if req.Extra != nil && req.Extra.TokenInfo != nil {
		if lifted, _ := req.Extra.TokenInfo.Extra[argumentsKey].(json.RawMessage); lifted != nil {
			return lifted
		}
	}
	return req.Params.Arguments
}
