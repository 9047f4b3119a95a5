// Package worktime times an agent by its work, and not by its waits.
package worktime

import (
	"context"
	"sync"
	"time"
)

// A Context is that of one agent. It is like that of [context.WithTimeoutCause],
// but its clock can be stopped while the agent waits for a usage limit or for room.
type Context struct {
	context.Context
	cancel context.CancelCauseFunc
	cause  error
	timer  *time.Timer

	mu        sync.Mutex
	deadline  time.Time
	stops     int
	stoppedAt time.Time
}

// New returns a context that ends with cause once its clock has run for limit.
// The caller must close it.
func New(parent context.Context, limit time.Duration, cause error) *Context {
	return NewWatched(parent, limit, cause, func() {})
}

// NewWatched is [New], and then calls expired on a goroutine of its own if the time runs out.
// That costs much less than [context.AfterFunc].
func NewWatched(parent context.Context, limit time.Duration, cause error, expired func()) *Context {
	w := &Context{cause: cause, deadline: time.Now().Add(limit)}
	w.Context, w.cancel = context.WithCancelCause(parent)
	w.timer = time.AfterFunc(limit, func() {
		w.cancel(cause)
		expired()
	})
	return w
}

// Deadline implements [context.Context]. It moves on while the clock is stopped.
func (w *Context) Deadline() (time.Time, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if outer, ok := w.Context.Deadline(); ok && outer.Before(w.deadline) {
		return outer, true
	}
	return w.deadline, true
}

// Err implements [context.Context].
func (w *Context) Err() error {
	err := w.Context.Err()
	if err != nil && context.Cause(w.Context) == w.cause { //nolint:errorlint // only the timer's own cause
		return context.DeadlineExceeded
	}
	return err
}

// StopClock keeps the time until resume is called from counting. Stops may overlap.
func (w *Context) StopClock() (resume func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stops++; w.stops == 1 {
		w.timer.Stop()
		w.stoppedAt = time.Now()
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.stops--; w.stops == 0 && w.Context.Err() == nil {
			w.deadline = w.deadline.Add(time.Since(w.stoppedAt))
			w.timer.Reset(time.Until(w.deadline))
		}
	}
}

// Close ends the context.
func (w *Context) Close() {
	w.cancel(nil)
	w.timer.Stop()
}
