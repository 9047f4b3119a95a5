package codex

import (
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
)

// itemTools are the items that stand for tool calls: the name that the model
// knows the tool by, and the field that holds its input.
var itemTools = map[string]struct{ name, input string }{
	"command_execution": {"exec_command", "command"},
	"file_change":       {"apply_patch", "changes"},
	"web_search":        {"web_search", "query"},
}

// transcribe reports an item that has started or ended. Some kinds have no
// start, and a search has no query until it ends.
func (s *stream) transcribe(item gjson.Result, ended bool) {
	req := &s.agent.req
	if req.OnStep == nil {
		return
	}
	kind, id := item.Get("type").Str, item.Get("id").Str
	if kind == "agent_message" && ended {
		req.Report(engine.Step{Kind: engine.StepText, Text: item.Get("text").Str})
	}
	tool, ok := itemTools[kind]
	if !ok {
		return
	}
	if input := item.Get(tool.input).String(); !s.inUse[id] && (input != "" || ended) {
		s.inUse[id] = true
		req.Report(engine.Step{Kind: engine.StepTool, Tool: tool.name, Text: input})
	}
	if ended {
		delete(s.inUse, id)
		status := item.Get("status").Str
		req.Report(engine.Step{Kind: engine.StepResult, Tool: tool.name, Text: item.Get("aggregated_output").Str, Failed: status == "failed" || status == "declined"})
	}
}

// transcribeLogged reports a tool call that has no item, such as one that the
// sandbox refused. The log does not say what its input or output was.
func (s *stream) transcribeLogged(tool, failure string) {
	s.agent.req.Report(engine.Step{Kind: engine.StepTool, Tool: tool})
	s.agent.req.Report(engine.Step{Kind: engine.StepResult, Tool: tool, Text: failure, Failed: failure != ""})
}
