package engine

import (
	"sync"
	"time"
)

// An outbox hands items on in order, and never blocks: it has a goroutine of its
// own whenever some are waiting.
type outbox[T any] struct {
	run  *Run
	send func([]T) // nil if nobody wants them

	mu      sync.Mutex
	queue   []T
	sending bool
}

// put reports false if the run has gone, and nothing more will be sent.
func (o *outbox[T]) put(item T) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sending = o.sending || o.run.spawn(o.drain); o.sending {
		o.queue = append(o.queue, item)
	}
	return o.sending
}

func (o *outbox[T]) drain() {
	for {
		o.mu.Lock()
		batch := o.queue
		o.queue, o.sending = nil, len(batch) > 0
		o.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		o.send(batch)
	}
}

// A notice is an event on its way to the listener.
type notice struct {
	Event
	charged int // refunded once it is delivered
}

// emit queues an event for the listener, if there is one.
func (r *Run) emit(e Event, charged int) {
	if r.events.send == nil {
		r.refund(charged)
		return
	}
	e.RunID, e.Time = r.id, time.Now()
	r.events.put(notice{e, charged})
}

func (r *Run) sendTo(listener func(Event)) func([]notice) {
	return func(batch []notice) {
		for i := range batch {
			_ = r.contain("a listener", func() error { listener(batch[i].Event); return nil })
			r.refund(batch[i].charged)
			batch[i] = notice{}
		}
	}
}

// A record is an entry on its way to the log.
type record struct {
	Entry
	charged int
	stored  func(error) // optional
}

// record queues an entry for the log, which the run must have.
func (r *Run) record(rec record) {
	if rec.Time = time.Now(); !r.entries.put(rec) && rec.stored != nil {
		rec.stored(r.ctx.Err())
	}
}

// recordNow returns once an entry is stored, or the run has ended.
func (r *Run) recordNow(e Entry) error {
	stored := make(chan error, 1)
	r.record(record{Entry: e, stored: func(err error) { stored <- err }})
	select {
	case err := <-stored:
		return err
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (r *Run) store(batch []record) {
	entries := make([]Entry, len(batch))
	for i := range batch {
		entries[i] = batch[i].Entry
	}
	err := r.contain("the log", func() error { return r.log.Append(entries) })
	for i := range batch {
		if r.refund(batch[i].charged); batch[i].stored != nil {
			batch[i].stored(err)
		}
	}
}
