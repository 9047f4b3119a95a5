package codex

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

// stream reads the output of one run of codex exec --json. This file has its
// events, and log.go its log. Neither is in step with the other.
type stream struct {
	agent  *agent
	strict bool // the answer follows strictSchema
	meter  agentproc.Meter
	stop   context.CancelCauseFunc
	// pause tells the run of a limit that the program waits out by itself.
	pause func(engine.UsageLimit)

	// From the events:
	answer     string
	inUse      map[string]bool // the tool calls that have been reported and have not ended, by ID
	rejections int
	total      engine.Usage
	completed  bool
	failure    *engine.AgentResult

	// From the log:
	model     string
	calledOut bool // the model has called a tool since its last message
}

func (s *stream) Event(line []byte) error {
	event := gjson.ParseBytes(line)
	switch event.Get("type").Str {
	case "item.started":
		s.transcribe(event.Get("item"), false)
	case "item.completed":
		s.transcribe(event.Get("item"), true)
		return s.item(event.Get("item"))
	case "error":
		s.answer = "" // a reply that broke off is asked for again
		message := event.Get("message").Str
		if strings.HasPrefix(message, "Reconnecting") {
			s.agent.req.Report(agentproc.Retry(message))
		}
		// Codex retries a rejected key; the first retry may refresh a login.
		if rejectsAccount(message) {
			if s.rejections++; s.rejections == 2 {
				return agentproc.Unusable("codex: " + message)
			}
		}
	case "turn.completed":
		usage := event.Get("usage")
		s.completed, s.total = true, engine.Usage{
			InputTokens:  usage.Get("input_tokens").Int(),
			OutputTokens: usage.Get("output_tokens").Int(),
			CachedTokens: usage.Get("cached_input_tokens").Int(),
		}
	case "turn.failed":
		result, err := judge(event.Get("error.message").Str, time.Now())
		s.failure = &result
		return err
	}
	return nil
}

func (s *stream) item(item gjson.Result) error {
	const notFound = 127
	kind, status, output := item.Get("type").Str, item.Get("exit_code").Int(), item.Get("aggregated_output").Str
	switch {
	case kind == "agent_message":
		if s.rejections = 0; item.Get("phase").Str != "commentary" {
			s.answer = item.Get("text").Str
		}
	case status == 1 && strings.HasPrefix(output, "bwrap: "):
		// The model would go on, and answer without having read anything.
		return agentproc.GiveUp(fmt.Sprintf("codex's sandbox did not start: %.500s", output))
	case status == notFound && s.agent.confined():
		s.agent.req.Note(noteNoProgram)
	}
	return nil
}

func (s *stream) Result() *engine.AgentResult {
	s.total.Model = s.model
	s.meter.Reach(s.total)
	switch {
	case !s.completed:
		return s.failure
	case s.calledOut || strings.TrimSpace(s.answer) == "":
		return new(engine.Failed(engine.ReasonEmpty, "codex ended without an answer"))
	case s.agent.req.Schema == nil:
		return &engine.AgentResult{Text: s.answer}
	}
	result := agentproc.Structured(s.answer)
	if s.strict && result.Value != nil {
		result.Value = dropPlaceholders(s.agent.req.Schema, result.Value)
	}
	return &result
}
