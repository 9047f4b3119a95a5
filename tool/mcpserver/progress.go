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

	mu                sync.Mutex
	started, finished int // agents
}

func newProgress(ctx context.Context, req *mcp.CallToolRequest, heartbeat time.Duration) *progress {
	token := req.Params.GetProgressToken()
	if token == nil {
		return nil
	}
	p := &progress{backlog: make(chan string, maxBacklog), stopped: make(chan struct{}), done: make(chan struct{})}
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
	began := time.Now()
	for {
		select {
		case message := <-p.backlog:
			send(message)
		case <-time.After(heartbeat):
			p.mu.Lock()
			running, finished := p.started-p.finished, p.finished
			p.mu.Unlock()
			send(fmt.Sprintf("Still working after %v. Agents: %d running, %d ended", time.Since(began).Round(time.Second), running, finished))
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

func (p *progress) listener() func(engine.Event) {
	if p == nil {
		return nil
	}
	return func(e engine.Event) {
		message := p.note(e)
		for message != "" && !offer(p.backlog, message) {
			select {
			case <-p.backlog:
			default:
			}
		}
	}
}

// note counts an event and words it.
func (p *progress) note(e engine.Event) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Type {
	case engine.EventStart: // a client that gives up never sees the answer, and needs the id to resume
		return fmt.Sprintf("Run %s started: %s", e.RunID, printable(e.Meta.Name))
	case engine.EventPhase:
		return "Phase: " + printable(e.Title)
	case engine.EventLog:
		return printable(e.Message)
	case engine.EventWait:
		return fmt.Sprintf("Waiting until %s: %s", e.Until.UTC().Format(time.RFC3339), printable(e.Message))
	case engine.EventAgentStart:
		p.started++
		return fmt.Sprintf("Agent %d started: %s", e.Seq, printable(e.Label))
	case engine.EventAgentEnd:
		p.finished++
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
