package runs

import (
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool/audit"
)

// A feed hands a run's entries and events to its listeners, in order. They have
// a goroutine of their own, so a slow one holds up nothing.
type feed struct {
	onEntry func(engine.Entry)
	onEvent func(engine.Event)
	audit   func(engine.Event)
	logger  *slog.Logger

	mu      sync.Mutex
	queue   []news
	backlog int           // bytes
	drained chan struct{} // nil while no goroutine is at work
}

// feedFor returns a feed to a request's listeners, and to the audit record.
func (m *Manager) feedFor(rec Record, to unstorable) *feed {
	f := &feed{onEntry: to.onEntry, onEvent: to.onEvent, logger: m.cfg.Logger}
	if m.cfg.Audit != nil && !rec.Unlisted {
		f.audit = audit.NewRecorder(m.cfg.Audit, m.cfg.Logger, rec.Parent, rec.ResumedFrom).OnEvent
	}
	return f
}

type news struct {
	entry  engine.Entry
	events []engine.Event
	old    bool // of an earlier attempt, so the audit record has it
}

// maxBacklog is how far listeners may fall behind before they miss narration and transcripts.
const maxBacklog = 32 << 20

func (n *news) size() int {
	return 1<<10 + len(n.entry.Message) + len(n.entry.Title) + len(n.entry.Step.Text)
}

func (f *feed) heard() bool { return f.onEntry != nil || f.onEvent != nil || f.audit != nil }

func (f *feed) post(n news) {
	if f.onEntry == nil && (len(n.events) == 0 || f.onEvent == nil && f.audit == nil) {
		return
	}
	n.entry.Data, n.entry.Options = nil, nil
	f.mu.Lock()
	defer f.mu.Unlock()
	if kind := n.entry.Type; f.backlog > maxBacklog && (kind == engine.EventLog || kind == engine.EventPhase || kind == engine.EntryStep) {
		return
	}
	if f.queue, f.backlog = append(f.queue, n), f.backlog+n.size(); f.drained == nil {
		f.drained = make(chan struct{})
		go f.drain()
	}
}

// listener passes on the events of an engine run, but for its end, which the
// manager words. It is nil if nobody listens.
func (f *feed) listener() func(engine.Event) {
	if f.onEvent == nil && f.audit == nil {
		return nil
	}
	return func(e engine.Event) {
		if e.Type != engine.EventEnd {
			tell(f.logger, f.audit, e)
			tell(f.logger, f.onEvent, e)
		}
	}
}

func (f *feed) drain() {
	for n, ok := f.next(); ok; n, ok = f.next() {
		tell(f.logger, f.onEntry, n.entry)
		for _, e := range n.events {
			if !n.old {
				tell(f.logger, f.audit, e)
			}
			tell(f.logger, f.onEvent, e)
		}
	}
}

func (f *feed) next() (n news, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) == 0 {
		close(f.drained)
		f.queue, f.drained = nil, nil
		return n, false
	}
	n, f.queue[0], f.queue = f.queue[0], n, f.queue[1:]
	f.backlog -= n.size()
	return n, true
}

func tell[T any](logger *slog.Logger, listener func(T), what T) {
	defer func() {
		if thrown := recover(); thrown != nil {
			logger.Error("a listener panicked", "panic", thrown, "stack", string(debug.Stack()))
		}
	}()
	if listener != nil {
		listener(what)
	}
}

// await gives the listeners some time to catch up.
func (f *feed) await(patience time.Duration) {
	f.mu.Lock()
	drained := f.drained
	f.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(patience):
		f.logger.Warn("a run was closed before its listener had finished", "grace", patience)
	}
}
