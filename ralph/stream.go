package ralph

import (
	"log/slog"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
)

// A stream joins the events of several engine runs into those of one. As in the
// engine, its listener can neither hold up the loop nor crash it.
type stream struct {
	runID   string
	onEvent func(engine.Event)
	logger  *slog.Logger

	mu        sync.Mutex
	delivered chan struct{} // closed once the listener has had all that was posted
}

func newStream(runID string, onEvent func(engine.Event), logger *slog.Logger) *stream {
	s := &stream{runID: runID, onEvent: onEvent, logger: logger, delivered: make(chan struct{})}
	close(s.delivered)
	return s
}

// listener is the OnEvent of a stretch that follows the given number of rounds.
func (s *stream) listener(roundsBefore int) func(engine.Event) {
	if s.onEvent == nil {
		return nil
	}
	return func(e engine.Event) {
		if e.Type == engine.EventEnd || e.Type == engine.EventStart && roundsBefore > 0 {
			return
		}
		if e.Seq > 0 {
			e.Seq += roundsBefore
		}
		s.post(e)
	}
}

func (s *stream) log(message string) {
	s.post(engine.Event{Type: engine.EventLog, RunID: s.runID, Time: time.Now(), Message: message})
}

// end posts the last event, and gives the listener some time to catch up.
func (s *stream) end(res engine.Result, grace time.Duration) {
	delivered := s.post(engine.Event{
		Type: engine.EventEnd, RunID: s.runID, Time: time.Now(),
		StopReason: res.StopReason, AgentsStarted: res.AgentsStarted, Usage: res.Usage,
	})
	select {
	case <-delivered:
	case <-time.After(grace):
	}
}

// post queues an event behind the others. There are only a few for each round,
// so each can have a goroutine.
func (s *stream) post(e engine.Event) (delivered <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.onEvent == nil {
		return s.delivered
	}
	turn, done := s.delivered, make(chan struct{})
	s.delivered = done
	go func() {
		defer close(done)
		defer func() {
			if p := recover(); p != nil {
				s.logger.Error("event listener panicked", "run", s.runID, "event", e.Type, "panic", p)
			}
		}()
		<-turn
		s.onEvent(e)
	}()
	return done
}
