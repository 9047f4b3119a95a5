package engine

import (
	"runtime"
	"time"

	"github.com/corral-run/corral/engine/internal/cpuclock"
	"github.com/corral-run/corral/internal/fair"
)

const (
	// slice is how long a script keeps a core while others want one.
	slice = 250 * time.Microsecond
	// eagerAfter is how long a script computes before the calls that it has made
	// start anyway. Until then they wait for it to be idle, which keeps the order
	// of events the same from run to run. With a log they always wait.
	eagerAfter = 20 * time.Millisecond
)

// A meter charges a run for the time that its guest computes, on a core that
// it holds in turn with other runs.
type meter struct {
	run   *Run
	core  *fair.Ticket
	watch cpuclock.Stopwatch

	total, current time.Duration // in all, and in this turn
}

// turn runs the guest until it is idle.
func (m *meter) turn(step func() error) error {
	m.core, m.current = m.run.account.Core(), 0
	if err := m.core.Wait(m.run.ctx); err != nil {
		m.core.Release(0)
		return err
	}
	m.watch.Start()
	defer func() { m.core.Release(int64(m.lap())) }()
	if err := m.check(); err != nil {
		return err
	}
	return step()
}

func (m *meter) lap() time.Duration {
	used := m.watch.Stop()
	m.total += used
	m.current += used
	return used
}

func (m *meter) tick() error {
	if err := m.run.ctx.Err(); err != nil || m.watch.Elapsed() < slice {
		return err
	}
	used := m.lap()
	if err := m.check(); err != nil {
		return err
	}
	if m.current > eagerAfter && m.run.log == nil {
		m.run.slots.release()
	}
	runtime.Gosched()
	defer m.watch.Start()
	return m.core.Yield(m.run.ctx, int64(used))
}

func (m *meter) check() error {
	switch limits := &m.run.limits; {
	case m.total > limits.CPUTime:
		return Errorf(ErrCPULimit, "the script computed for over %v in all; leave heavy work to agents", limits.CPUTime)
	case m.current > limits.CPUStretch:
		return Errorf(ErrCPULimit, "the script computed for over %v without waiting for an agent; look for a loop that never ends", limits.CPUStretch)
	}
	return nil
}

// charge counts bytes that the host holds for the run against its memory. If
// they do not fit, it ends the run and returns how the run ended.
func (r *Run) charge(bytes int) error {
	if err := r.account.Grow(r.ctx, int64(bytes)); err != nil {
		if r.ctx.Err() == nil {
			r.stop(r.explain(err))
		}
		if fault := r.verdict(); fault != nil {
			return fault
		}
		return err
	}
	return nil
}

func (r *Run) refund(bytes int) {
	if bytes > 0 {
		r.account.Shrink(int64(bytes))
	}
}

// evict ends the run so that a tenant who holds less can have its memory.
func (r *Run) evict() { r.stop(r.explain(fair.ErrEngineMemory)) }
