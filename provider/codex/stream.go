package codex

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/agentproc"
	"github.com/corral-run/corral/internal/agentspec"
)

// usageLog is the log that has a line for each model call, and no one's text.
// The JSON events tell usage only at the end, and only on success.
const usageLog = "codex_otel.trace_safe"

// stream reads the output of codex exec --json.
type stream struct {
	schema []byte
	strict bool // the answer follows strictSchema(schema)

	meter      agentproc.Meter
	total      engine.Usage // from the last event, which may overtake the log
	answer     *string
	rejections int
	result     *engine.AgentResult
}

func (s *stream) Event(line []byte) error {
	event := gjson.ParseBytes(line)
	switch event.Get("type").Str {
	case "item.completed":
		if item := event.Get("item"); item.Get("type").Str == "agent_message" {
			s.answer, s.rejections = new(item.Get("text").Str), 0
		}
	case "error":
		// Codex retries a rejected key; the first retry may refresh a login.
		if message := event.Get("message").Str; rejected(message) {
			if s.rejections++; s.rejections == 2 {
				return agentproc.Unusable("codex: " + message)
			}
		}
	case "turn.completed":
		s.total = engine.Usage{InputTokens: event.Get("usage.input_tokens").Int(), OutputTokens: event.Get("usage.output_tokens").Int()}
		s.result = new(s.completed())
	case "turn.failed":
		return s.failed(event.Get("error.message").Str)
	}
	return nil
}

func (s *stream) completed() engine.AgentResult {
	switch {
	case s.answer == nil:
		return engine.Failed(engine.ReasonError, "codex ended without a message")
	case s.schema == nil:
		return engine.AgentResult{Text: *s.answer}
	}
	result := agentproc.Structured(*s.answer)
	if s.strict && result.Value != nil {
		result.Value = dropPlaceholders(s.schema, result.Value)
	}
	return result
}

// failed goes by the message, which is all that codex gives.
func (s *stream) failed(message string) error {
	reason := engine.ReasonError
	switch {
	case rejected(message) || agentspec.SaysNoSuchModel(message) || strings.Contains(message, "Quota exceeded"):
		return agentproc.Unusable("codex: " + message)
	case strings.Contains(message, "reason: max_output_tokens"):
		reason = engine.ReasonMaxTokens
	case strings.Contains(message, "reason: content_filter"):
		reason = engine.ReasonRefusal
	}
	s.result = new(engine.Failed(reason, message))
	return nil
}

func rejected(message string) bool { return strings.Contains(message, "unexpected status 401") }

func (s *stream) Log(line []byte) bool {
	if !bytes.Contains(line, []byte(" "+usageLog+": ")) {
		return false
	}
	if bytes.Contains(line, []byte(" event.kind=response.completed ")) {
		s.meter.Add(engine.Usage{InputTokens: field(line, "input_token_count"), OutputTokens: field(line, "output_token_count")})
	}
	return true
}

func field(line []byte, name string) int64 {
	_, rest, _ := bytes.Cut(line, []byte(" "+name+"="))
	digits, _, _ := bytes.Cut(rest, []byte(" "))
	n, _ := strconv.ParseUint(string(digits), 10, 32)
	return int64(n)
}

func (s *stream) Result() *engine.AgentResult {
	s.meter.Reach(s.total)
	return s.result
}
