package mcpserver

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool"
)

const (
	maxBacklog      = 256 // notifications; past it the oldest are dropped
	maxMessageChars = 200
)

// A progress sends one call's notifications. Its listener never waits for the
// client. A nil progress is that of a client that asked for none.
type progress struct {
	backlog chan string
	stopped chan struct{}
	done    chan struct{}

	began time.Time

	mu     sync.Mutex
	status runs.Status
}

func newProgress(ctx context.Context, req *mcp.CallToolRequest, heartbeat time.Duration) *progress {
	token := req.Params.GetProgressToken()
	if token == nil {
		return nil
	}
	p := &progress{backlog: make(chan string, maxBacklog), stopped: make(chan struct{}), done: make(chan struct{}), began: time.Now()}
	sent := 0.0 // the protocol wants a number that always grows; a run has no known total
	go p.pump(heartbeat, func(message string) {
		if sent++; ctx.Err() == nil {
			// A client that cannot be told is gone, which the transport sees too.
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: sent, Message: message})
		}
	})
	return p
}

func (p *progress) pump(heartbeat time.Duration, send func(string)) {
	defer close(p.done)
	for {
		select {
		case message := <-p.backlog:
			send(message)
		case <-time.After(heartbeat):
			send(p.heartbeat())
		case <-p.stopped:
			p.flush(send)
			return
		}
	}
}

func (p *progress) flush(send func(string)) {
	for range len(p.backlog) {
		select {
		case message := <-p.backlog:
			send(message)
		default:
		}
	}
}

// stop sends the backlog, so that nothing follows the call's answer.
func (p *progress) stop() {
	if p != nil {
		close(p.stopped)
		<-p.done
	}
}

// unsent is about how many bytes the backlog holds.
func (p *progress) unsent() int64 {
	if p == nil {
		return 0
	}
	return int64(len(p.backlog)) * maxMessageChars
}

// listen has a call report to p. Without a store, its events must do, as a log would slow the run.
func (p *progress) listen(call *tool.Call, stored bool) {
	switch {
	case p == nil:
	case stored:
		call.OnEntry = p.take
	default:
		call.OnEvent = func(e engine.Event) { p.take(engine.Entry{Event: e}) }
	}
}

func (p *progress) take(entry engine.Entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.status.Apply(&entry) {
		// A call that goes on with a run, or waits for one, is given all of its past first.
		if e.Time.Before(p.began) && e.Type != engine.EventStart {
			continue
		}
		for message := describe(e); message != "" && !offer(p.backlog, message); {
			select {
			case <-p.backlog:
			default:
			}
		}
	}
}

func (p *progress) heartbeat() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	agents := p.status.Agents
	message := fmt.Sprintf("Still working after %v. Agents: %d running, %d ended",
		time.Since(p.began).Round(time.Second), agents.Running, agents.Completed+agents.Failed+agents.Cancelled)
	for _, c := range p.status.Working {
		if c.Doing.Kind == engine.StepTool {
			return fmt.Sprintf("%s. Agent %d is using %s", message, c.Seq, printable(c.Doing.Tool))
		}
	}
	return message
}

// describe words an event, or gives "".
func describe(e engine.Event) string {
	switch e.Type {
	case engine.EventStart: // a client that gives up never sees the answer, and needs the id to resume
		return fmt.Sprintf("Run %s started: %s", e.RunID, printable(e.Meta.Name))
	case engine.EventPhase:
		return "Phase: " + printable(e.Title)
	case engine.EventLog:
		return printable(e.Message)
	case engine.EventWait:
		return fmt.Sprintf("Waiting until %s: %s", e.Until.UTC().Format(time.RFC3339), printable(e.Message))
	case engine.EventQuestion:
		return fmt.Sprintf("Question %d, for a person: %s", e.Seq, printable(e.Ask.Text))
	case engine.EventAgentStart:
		return fmt.Sprintf("Agent %d started: %s", e.Seq, printable(e.Label))
	case engine.EventAgentEnd:
		return fmt.Sprintf("Agent %d %s: %s", e.Seq, e.Outcome, printable(e.Label))
	}
	return ""
}

// printable makes a script's text safe for the client's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, chars.Cut(text, maxMessageChars, "…"))
}
