package fair

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"sync"
)

// A queue hands out units of one resource. A free unit goes to the tenant that
// holds the fewest, and among those to the one that has used the least, however
// many tickets each has. A tenant's own tickets are served in order.
type queue struct {
	mu   sync.Mutex // also guards the shares and tickets
	free int        // below zero for a while, if the number of units is lowered
	// The last spare units go only to tenants that hold few.
	spare   int
	waiting []*share // those with a ticket in line
	// floor is how much a tenant counts as having used when it joins the line, so
	// that being idle earns no credit.
	floor int64
}

// admits reports whether s may have one more unit now.
func (q *queue) admits(s *share) bool {
	return q.free > 0 && s.held < s.limit && (q.free > q.spare || s.held <= q.free/4)
}

// A share is one tenant's part of a queue.
type share struct {
	limit, held int
	used        int64
	waiting     list.List // of *Ticket
}

func (s *share) idle() bool { return s.held == 0 && s.waiting.Len() == 0 }

func (s *share) before(other *share) bool {
	return cmp.Or(cmp.Compare(s.held, other.held), cmp.Compare(s.used, other.used)) < 0
}

// A Ticket is a place in line, and then one unit. It must be released.
type Ticket struct {
	issuer issuer
	queue  *queue
	share  *share

	held    bool
	place   *list.Element // while in line
	granted chan struct{} // made for the first wait
	queued  bool          // Wait has a signal to collect
}

// An issuer hears that a ticket has been released, outside the queue's lock.
type issuer interface{ released() }

func (q *queue) join(by issuer, s *share) *Ticket {
	t := &Ticket{issuer: by, queue: q, share: s}
	q.mu.Lock()
	defer q.unlock()
	t.enqueue()
	return t
}

func (t *Ticket) enqueue() {
	q, s := t.queue, t.share
	if s.idle() {
		s.used = max(s.used, q.floor)
	}
	t.queued = !q.admits(s) || len(q.waiting) > 0
	if !t.queued {
		t.take()
		return
	}
	if t.granted == nil {
		t.granted = make(chan struct{}, 1)
	}
	if t.place = s.waiting.PushBack(t); s.waiting.Len() == 1 {
		q.waiting = append(q.waiting, s)
	}
}

func (t *Ticket) take() {
	t.held = true
	t.share.held++
	t.queue.free--
	t.queue.floor = max(t.queue.floor, t.share.used)
}

// leave gives up the ticket's unit or its place.
func (t *Ticket) leave(used int64) {
	q, s := t.queue, t.share
	if t.held {
		t.held = false
		s.held--
		s.used += used
		q.free++
	} else if t.place != nil {
		s.waiting.Remove(t.place)
		if t.place = nil; s.waiting.Len() == 0 {
			q.waiting = slices.DeleteFunc(q.waiting, func(other *share) bool { return other == s })
		}
	}
}

// unlock hands out the units that are free, and gives up the lock. Only then does
// it wake those who got one, as waking a thread takes longer than all the rest.
func (q *queue) unlock() {
	granted := make([]*Ticket, 0, 4)
	for s := q.next(); s != nil; s = q.next() {
		t := s.waiting.Front().Value.(*Ticket)
		t.leave(0)
		t.take()
		granted = append(granted, t)
	}
	q.mu.Unlock()
	for _, t := range granted {
		t.granted <- struct{}{}
	}
}

// next returns the share that should have a unit now, if any should.
func (q *queue) next() (next *share) {
	if q.free <= 0 {
		return nil
	}
	for _, s := range q.waiting {
		if q.admits(s) && (next == nil || s.before(next)) {
			next = s
		}
	}
	return next
}

// Held reports whether the ticket holds a unit, so that Wait would not block.
func (t *Ticket) Held() bool {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	return t.held
}

// Wait blocks until the ticket holds a unit, or ctx ends.
func (t *Ticket) Wait(ctx context.Context) error {
	if t.queued {
		select {
		case <-t.granted:
			t.queued = false
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Yield gives the unit to whoever now deserves it most, and waits for it again.
// Used is how much was made of it, in any measure that is the same for all.
func (t *Ticket) Yield(ctx context.Context, used int64) error {
	t.queue.mu.Lock()
	t.leave(used)
	t.enqueue()
	t.queue.unlock()
	return t.Wait(ctx)
}

// Release gives up the unit, or the place in line. It is idempotent.
func (t *Ticket) Release(used int64) {
	t.queue.mu.Lock()
	t.leave(used)
	t.queue.unlock()
	t.issuer.released()
}
