package claude

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/agentproc"
	"github.com/corral-run/corral/internal/process"
)

const maxAnswerBytes = 64 << 20

// stream reads the output of --output-format=stream-json.
type stream struct {
	structured bool
	meter      agentproc.Meter
	before     engine.Usage // the total when the current model call began
	fault      string       // the kind of the last message's error, if it was one
	rejections int          // of the credentials, in a row
	result     *engine.AgentResult

	// Claude resumes an answer that hit the token limit, but its result is only the last piece.
	pieces strings.Builder
	cutOff bool
}

func newStream(req engine.AgentRequest) *stream {
	return &stream{structured: req.Schema != nil, meter: agentproc.Meter{Report: req.ReportUsage}}
}

func (s *stream) Event(line []byte) error {
	event := gjson.ParseBytes(line)
	switch event.Get("type").Str {
	case "stream_event":
		s.count(event.Get("event"))
		return s.collect(event.Get("event"))
	case "system":
		return s.retry(event)
	case "assistant":
		s.fault = event.Get("error").Str
	case "result":
		return s.finish(event)
	}
	return nil
}

// count follows the API's own events, whose figures are cumulative within a call.
func (s *stream) count(event gjson.Result) {
	usage := event.Get("usage")
	if event.Get("type").Str == "message_start" {
		s.before, s.rejections, usage = s.meter.Reported(), 0, event.Get("message.usage")
	}
	if usage.Exists() {
		s.meter.Reach(s.before.Add(engine.Usage{
			InputTokens:  sum(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
			OutputTokens: sum(usage, "output_tokens"),
		}))
	}
}

// collect keeps the text of the current answer, across the calls that it takes.
func (s *stream) collect(event gjson.Result) error {
	switch event.Get("type").Str {
	case "message_start":
		if !s.cutOff {
			s.pieces.Reset()
		}
	case "content_block_delta":
		s.pieces.WriteString(event.Get("delta.text").Str)
	case "message_delta":
		s.cutOff = event.Get("delta.stop_reason").Str == "max_tokens"
	}
	if s.pieces.Len() > maxAnswerBytes {
		return process.ErrTooLarge
	}
	return nil
}

// retry gives up on a rejected key, which claude would try for minutes. Its
// first retry is let through, as that may refresh a login.
func (s *stream) retry(event gjson.Result) error {
	if event.Get("subtype").Str != "api_retry" || event.Get("error").Str != "authentication_failed" {
		return nil
	}
	if s.rejections++; s.rejections < 2 {
		return nil
	}
	return agentproc.Unusable(fmt.Sprintf("claude: the service rejected the key or login (HTTP %d, authentication_failed)", event.Get("error_status").Int()))
}

func (s *stream) finish(event gjson.Result) error {
	var total engine.Usage
	for _, model := range event.Get("modelUsage").Map() {
		total.InputTokens += sum(model, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
		total.OutputTokens += sum(model, "outputTokens")
	}
	s.meter.Reach(total)

	subtype, text, value := event.Get("subtype").Str, event.Get("result").Str, event.Get("structured_output")
	message := cmp.Or(text, event.Get("errors.0").Str, subtype)
	var result engine.AgentResult
	switch {
	case s.fault == "authentication_failed" || s.fault == "billing_error" || s.fault == "model_not_found":
		return agentproc.Unusable("claude: " + message)
	case s.fault == "max_output_tokens" || event.Get("stop_reason").Str == "max_tokens":
		result = engine.Failed(engine.ReasonMaxTokens, message)
	case event.Get("stop_reason").Str == "refusal":
		result = engine.Failed(engine.ReasonRefusal, message)
	case subtype == "error_max_structured_output_retries":
		result = engine.Failed(engine.ReasonInvalidOutput, message)
	case subtype != "success" || event.Get("is_error").Bool():
		result = engine.Failed(engine.ReasonError, message)
	case !s.structured && strings.HasSuffix(strings.TrimSpace(s.pieces.String()), strings.TrimSpace(text)):
		result.Text = s.pieces.String()
	case !s.structured: // it was not streamed
		result.Text = text
	case value.Exists():
		result = agentproc.Structured(value.Raw)
	default:
		result = engine.Failed(engine.ReasonInvalidOutput, fmt.Sprintf("claude ended in prose, not with a structured value: %.200q", text))
	}
	s.result = &result
	return nil
}

func (*stream) Log([]byte) bool { return false }

func (s *stream) Result() *engine.AgentResult { return s.result }

func sum(object gjson.Result, fields ...string) (total int64) {
	for _, field := range fields {
		total += object.Get(field).Int()
	}
	return total
}
