package engine_test

import (
	"slices"
	"sync"

	"github.com/corral-run/corral/engine"
)

// A memoryLog is the log of one run, through all of its attempts.
type memoryLog struct {
	mu      sync.Mutex
	earlier []engine.Entry
	entries []engine.Entry
	refuse  error
}

// retry returns the log of a run that retries this one.
func (l *memoryLog) retry() *memoryLog { return &memoryLog{earlier: l.all()} }

// crashedAt returns the log as it was after so many entries.
func (l *memoryLog) crashedAt(n int) *memoryLog {
	return &memoryLog{earlier: l.earlier, entries: slices.Clone(l.entries[:n])}
}

func (l *memoryLog) all() []engine.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Concat(l.earlier, l.entries)
}

func (l *memoryLog) Open() (engine.History, error) {
	all := l.all()
	return engine.History{Seed: 1, Earlier: all[:len(l.earlier)], Own: all[len(l.earlier):]}, nil
}

func (l *memoryLog) Append(entries []engine.Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refuse != nil {
		return l.refuse
	}
	for _, e := range entries {
		if e.Data != nil {
			e.Ref = int64(len(l.earlier) + len(l.entries) + 1)
		}
		l.entries = append(l.entries, e)
	}
	return nil
}

func (l *memoryLog) Data(ref int64) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := int(ref) - 1; i < len(l.earlier) {
		return l.earlier[i].Data, nil
	}
	return l.entries[int(ref)-1-len(l.earlier)].Data, nil
}
