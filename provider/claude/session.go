package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// object is a JSON object to send.
type object = map[string]any

// A session is one run of Claude Code. Corral and the program exchange lines of
// JSON, as its Agent SDK does, until there is a result and corral closes the input.
type session struct {
	ctx    context.Context
	cancel context.CancelFunc
	req    engine.AgentRequest
	spec   agentspec.Spec
	tools  *toolbox

	program engine.Child
	wait    func() (engine.AgentResult, error)
	input   *io.PipeWriter
	unread  *io.PipeReader // the other end of input
	// Whatever can block on the program is done here, so that its output is still read.
	tasks sync.WaitGroup

	usage      *usage
	answer     draft
	toolsInUse map[string]string // names, by the call's ID
	retries    retries
	limitLifts time.Time // if the program has said that the allowance is used up
	waitErr    error     // why a limit was not waited out
	askedAgain bool
	result     *engine.AgentResult
}

func newSession(ctx context.Context, req engine.AgentRequest, spec agentspec.Spec, tools *toolbox) *session {
	s := &session{req: req, spec: spec, tools: tools, toolsInUse: map[string]string{}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.unread, s.input = io.Pipe()
	s.usage = newUsage(func(u engine.Usage) { req.ReportUsage(spec.Priced(u)) })
	return s
}

func (s *session) start(cli agentproc.CLI, call agentproc.Call) (err error) {
	call.Input, call.Reader = s.unread, s
	s.send(initialization(s.spec.Instructions), userMessage(s.req.Prompt))
	s.program, err = cli.Start(s.ctx, call)
	s.wait = sync.OnceValues(func() (engine.AgentResult, error) {
		defer s.release()
		result, err := s.program.Wait()
		return result, cmp.Or(err, s.waitErr)
	})
	return err
}

// Wait implements [engine.Child].
func (s *session) Wait() (engine.AgentResult, error) { return s.wait() }

// Close implements [engine.Child].
func (s *session) Close() error {
	s.cancel()
	_, _ = s.wait()
	return s.program.Close()
}

// release ends all that was being done for the program.
func (s *session) release() {
	s.cancel()
	_ = s.input.Close()
	s.tasks.Wait()
	_ = s.tools.files.Close()
}

// send writes messages in order. If the program has gone, its end tells why.
func (s *session) send(messages ...object) {
	s.tasks.Go(func() {
		for _, message := range messages {
			_ = json.NewEncoder(s.input).Encode(message)
		}
	})
}

func userMessage(text string) object {
	return object{
		"type": "user", "message": object{"role": "user", "content": strings.ToValidUTF8(text, "\ufffd")},
		"client_composed": true, // so a leading slash or an @ is only text
	}
}

// Event implements [agentproc.Reader].
func (s *session) Event(line []byte) error {
	event := gjson.ParseBytes(line)
	switch event.Get("type").Str {
	case "control_request":
		s.tasks.Go(func() { s.send(s.respond(event)) })
	case "control_response":
		return s.responded(event.Get("response"))
	case "stream_event":
		s.follow(event.Get("event"))
	case "assistant":
		s.transcribe(event)
		for _, name := range event.Get(`message.content.#(type=="tool_use")#.name`).Array() {
			s.tools.called(name.Str)
		}
		return s.answer.said(event)
	case "user":
		s.transcribe(event)
		s.answer.prompted(event)
	case "system":
		return s.retrying(event)
	case "rate_limit_event":
		s.allowanceChanged(event.Get("rate_limit_info"))
	case "result":
		s.usage.total(event)
		return s.turnEnded(event)
	}
	return nil
}

// follow takes one of the API's own events.
func (s *session) follow(event gjson.Result) {
	s.usage.count(event)
	switch event.Get("type").Str {
	case "message_start":
		s.answer.begin(event.Get("message.id").Str)
	case "message_delta":
		s.answer.stop, s.retries = event.Get("delta.stop_reason").Str, retries{}
		if s.answer.stop == "tool_use" { // or a child that is stopped would never tell its cost
			s.send(request(costRequest, object{}))
		}
	}
}

// turnEnded takes a result as final, or has the conversation go on.
func (s *session) turnEnded(event gjson.Result) error {
	end := ending{event, s.answer}
	s.answer = draft{}
	if reason := end.unusable(); reason != "" {
		return agentproc.Unusable("claude: " + reason)
	}
	if limit, ok := end.limit(s.limitLifts); ok {
		if err := s.waitOut(limit); err != nil {
			return err
		}
		s.send(userMessage("A usage limit interrupted you, and has lifted. Finish the task, and give your whole answer."))
		return nil
	}
	result := end.result(s.req.Schema != nil)
	if (result.Failure == engine.ReasonEmpty || end.garbled()) && !s.askedAgain {
		s.askedAgain = true
		s.req.Report(agentproc.Retry("the model's answer did not arrive"))
		s.send(userMessage("Your answer did not arrive. Finish the task, and give your whole answer."))
		return nil
	}
	s.result = &result
	return s.input.Close()
}

// Log implements [agentproc.Reader].
func (*session) Log([]byte) bool { return false }

// Result implements [agentproc.Reader].
func (s *session) Result() *engine.AgentResult { return s.result }
