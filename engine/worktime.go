package engine

import (
	"context"
	"sync"
	"time"
)

// A workTime is the context of one child. It is like that of [context.WithTimeout],
// but its clock can be stopped while the child waits out a usage limit.
type workTime struct {
	context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer

	mu        sync.Mutex
	deadline  time.Time
	stops     int
	stoppedAt time.Time
}

func newWorkTime(parent context.Context, limit time.Duration) *workTime {
	w := &workTime{deadline: time.Now().Add(limit)}
	w.Context, w.cancel = context.WithCancelCause(parent)
	w.timer = time.AfterFunc(limit, func() { w.cancel(context.DeadlineExceeded) })
	return w
}

func (w *workTime) Deadline() (time.Time, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if outer, ok := w.Context.Deadline(); ok && outer.Before(w.deadline) {
		return outer, true
	}
	return w.deadline, true
}

func (w *workTime) Err() error {
	err := w.Context.Err()
	if err != nil && context.Cause(w.Context) == context.DeadlineExceeded { //nolint:errorlint // only the timer's own cause
		return context.DeadlineExceeded
	}
	return err
}

// stopClock keeps the time until resume is called from counting. Stops may overlap.
func (w *workTime) stopClock() (resume func()) {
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

func (w *workTime) close() {
	w.cancel(nil)
	w.timer.Stop()
}
