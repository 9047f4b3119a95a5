package claude

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
)

// transcribe reports the blocks of a message to or from the model. It reads
// nothing else of the event, which can hold more of a file than the model saw.
func (s *session) transcribe(event gjson.Result) {
	if s.req.OnStep == nil || event.Get("error").Exists() {
		return
	}
	for _, block := range event.Get("message.content").Array() {
		switch kind := block.Get("type").Str; {
		case kind == "text" && event.Get("type").Str == "assistant":
			s.req.Report(engine.Step{Kind: engine.StepText, Text: block.Get("text").Str})
		case kind == "tool_use":
			name := block.Get("name").Str
			s.toolsInUse[strings.Clone(block.Get("id").Str)] = strings.Clone(name) // or they would keep the whole event
			s.req.Report(engine.Step{Kind: engine.StepTool, Tool: name, Text: block.Get("input").Raw})
		case kind == "tool_result":
			id := block.Get("tool_use_id").Str
			s.req.Report(engine.Step{Kind: engine.StepResult, Tool: s.toolsInUse[id], Text: textOf(block.Get("content")), Failed: block.Get("is_error").Bool()})
			delete(s.toolsInUse, id)
		}
	}
}

// textOf returns content that is a string or a list of blocks, less any images.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var texts []string
	for _, text := range content.Get("#.text").Array() {
		texts = append(texts, text.Str)
	}
	return strings.Join(texts, "\n")
}
