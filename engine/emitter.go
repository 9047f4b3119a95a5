package engine

import (
	"sync"
	"time"
)

// An emitter hands a run's events to its listener in order, and never blocks:
// the listener has a goroutine of its own whenever events are waiting.
type emitter struct {
	run      *Run
	listener func(Event)

	mu       sync.Mutex
	queue    []queuedEvent
	draining bool
}

type queuedEvent struct {
	Event
	charged int
}

// eventCost is an event's size in a queue that grows by doubling.
const eventCost = 512

// emit queues an event whose memory is bounded by the run's other limits.
func (em *emitter) emit(e Event) { em.push(e, 0) }

// emitCharged queues an event that counts against the run's memory until delivered.
func (em *emitter) emitCharged(e Event) error {
	if em.listener == nil {
		return nil
	}
	cost := eventCost + len(e.Title) + len(e.Message)
	if err := em.run.charge(cost); err != nil {
		return err
	}
	em.push(e, cost)
	return nil
}

// push queues an event, and refunds what was charged for it once it is delivered.
func (em *emitter) push(e Event, charged int) {
	if em.listener == nil {
		em.run.refund(charged)
		return
	}
	e.RunID, e.Time = em.run.id, time.Now()
	em.mu.Lock()
	defer em.mu.Unlock()
	em.queue = append(em.queue, queuedEvent{e, charged})
	if !em.draining {
		em.draining = true
		em.run.spawn(em.drain)
	}
}

func (em *emitter) drain() {
	for e, ok := em.next(); ok; e, ok = em.next() {
		_ = em.run.contain("a listener", func() error { em.listener(e.Event); return nil })
		em.run.refund(e.charged)
	}
}

func (em *emitter) next() (queuedEvent, bool) {
	em.mu.Lock()
	defer em.mu.Unlock()
	if em.draining = len(em.queue) > 0; !em.draining {
		em.queue = nil
		return queuedEvent{}, false
	}
	return shift(&em.queue), true
}
