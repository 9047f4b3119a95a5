package sqlite

import (
	"context"
	"sync"
)

// A committer puts the writes of many runs in one transaction. Whoever finds it
// idle commits all that has queued up, and then hands that job to the next in line.
type committer struct {
	store *Store

	mu    sync.Mutex
	queue []*write
	busy  bool
}

// A change makes one write. It refuses, if it must, before it has changed
// anything: that leaves the rest of the transaction to go on, where an error undoes it all.
type change func(session) (refusal, err error)

type write struct {
	change change
	err    error
	turn   chan bool // gets true if it is to commit, and false once another has
}

func (c *committer) do(change change) error {
	w := &write{change: change, turn: make(chan bool, 1)}
	c.mu.Lock()
	c.queue = append(c.queue, w)
	waits := c.busy
	c.busy = true
	c.mu.Unlock()
	if waits && !<-w.turn {
		return w.err
	}

	c.mu.Lock()
	batch := c.queue
	c.queue = nil
	c.mu.Unlock()
	err := explain(c.transact(batch))

	c.mu.Lock()
	if c.busy = len(c.queue) > 0; c.busy {
		c.queue[0].turn <- true
	}
	c.mu.Unlock()
	for _, other := range batch {
		if err != nil {
			other.err = err
		}
		other.turn <- false
	}
	return w.err
}

func (c *committer) transact(batch []*write) error {
	// No one writer's context may undo the others' writes.
	s := session{Store: c.store, ctx: context.Background()}
	var err error
	if s.tx, err = s.db.Begin(); err != nil {
		return err
	}
	defer s.tx.Rollback() //nolint:errcheck // it does nothing after a commit
	for _, w := range batch {
		if w.err, err = w.change(s); err != nil {
			return err
		}
	}
	return s.tx.Commit()
}
