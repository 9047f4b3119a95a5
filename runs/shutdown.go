package runs

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/corral-run/corral/engine"
)

// Close refuses new runs, and leaves the live ones interrupted, for whoever takes
// them up. It returns when their agents have stopped.
func (m *Manager) Close() { m.shutDown(0) }

func (m *Manager) shutDown(patience time.Duration) {
	m.mu.Lock()
	if !m.closed {
		m.closed = true
		close(m.closing)
	}
	live := slices.Collect(maps.Values(m.live))
	m.mu.Unlock()
	var stopping errgroup.Group
	stopping.SetLimit(64) // there may be very many that rest
	draining, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, a := range live {
		stopping.Go(func() error { a.interruptAfterEffects(draining); return nil })
	}
	_ = stopping.Wait() // none fails
	m.tasks.Wait()
}

// interruptAfterEffects stops the run once no function with effects is under way, or ctx
// has ended. It does not wait for that, so that the other runs are handed over meanwhile.
func (a *attendant) interruptAfterEffects(ctx context.Context) {
	var t *attempt
	if ctx.Err() == nil {
		t = a.loaded()
	}
	if t == nil {
		a.stop(errShuttingDown)
		return
	}
	done := t.run.HoldEffects()
	go func() {
		select {
		case <-done:
		case <-ctx.Done():
		}
		a.stop(errShuttingDown)
	}()
}

// inBackground runs a task that [Manager.Close] waits for, unless that has been called.
func (m *Manager) inBackground(task func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.tasks.Go(task)
	}
}

var errShuttingDown = engine.Errorf(engine.ErrInterrupted, "its host shut down")
