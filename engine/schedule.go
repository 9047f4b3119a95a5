package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// A scheduler starts a run's live agents, in order, as slots come free: first
// one of the run's own, and then one of the engine's.
type scheduler struct {
	run *Run
	// held calls start once the script is waiting, which keeps the order of events
	// the same from run to run. Only the owner uses it.
	held []*agentCall
	// working counts the children that have started, and are not waiting out a usage limit.
	working atomic.Int32

	mu       sync.Mutex
	queue    []*agentCall            // these wait for a run slot
	inLine   []*agentCall            // these hold a run slot, and are queued for an engine-wide slot
	started  map[*agentCall]struct{} // these hold a run slot, and have a goroutine
	starting bool                    // a child has yet to reach its provider
}

func (s *scheduler) hold(c *agentCall) { s.held = append(s.held, c) }

// release lets the calls that the script has made so far start.
func (s *scheduler) release() {
	if len(s.held) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started == nil {
		s.started = map[*agentCall]struct{}{}
	}
	s.queue = append(s.queue, s.held...)
	s.held = slices.Delete(s.held, 0, len(s.held))
	s.startNext()
}

// startNext lines up as many queued calls for the engine's slots as the run may
// have, and starts the first. Each child starts the one after it, as goroutines
// that are made together run in any order. The caller holds the lock.
func (s *scheduler) startNext() {
	r := s.run
	if r.ctx.Err() != nil {
		return
	}
	for len(s.queue) > 0 && len(s.inLine)+len(s.started) < r.limits.MaxConcurrent {
		c := shift(&s.queue)
		c.slot = r.account.Slot()
		s.inLine = append(s.inLine, c)
	}
	if !s.starting && len(s.inLine) > 0 {
		c := shift(&s.inLine)
		s.starting, s.started[c] = true, struct{}{}
		r.spawn(func() { r.supervise(c) })
	}
}

// handOn says that the child which was starting has reached its provider.
func (s *scheduler) handOn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting = false
	s.startNext()
}

// vacate gives back a child's slots, the first time that it is called.
func (s *scheduler) vacate(c *agentCall) {
	if c.vacated.Swap(true) {
		return
	}
	c.slot.Release(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.started, c)
	s.startNext()
}

// close drops the calls that have not started, as the run has ended. The others
// keep their slots for at most the grace period.
func (s *scheduler) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.inLine {
		c.slot.Release(0)
	}
	s.held, s.queue, s.inLine = nil, nil, nil
	if len(s.started) == 0 {
		return
	}
	left := slices.Collect(maps.Keys(s.started))
	go s.run.afterGrace(func() {
		for _, c := range left {
			s.vacate(c)
		}
	})
}

// shift takes the first of a queue, and lets go of it.
func shift[T any](queue *[]T) (first T) {
	first, (*queue)[0] = (*queue)[0], first
	if len(*queue) == 1 {
		*queue = (*queue)[:0] // calls in sequence then use one place over and over
	} else {
		*queue = (*queue)[1:]
	}
	return first
}
