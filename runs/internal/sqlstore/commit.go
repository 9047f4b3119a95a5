package sqlstore

import (
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/corral-run/corral/runs"
)

// A queue puts the writes of many runs in one transaction. Whoever finds it idle
// commits all that has queued up, and then hands that job to the next in line.
type queue struct {
	mu      sync.Mutex
	waiting []*write
	busy    bool
}

// A change makes one write, and may be asked to make it again. It refuses, if it must, before it
// has changed anything: that leaves the rest of the transaction to go on, where an error undoes it all.
type change func(*transaction) (refusal, err error)

type write struct {
	change change
	synced bool
	blind  bool // it makes no query
	err    error
	turn   chan bool // gets true if it is to commit, and false once another has
}

// A transaction gathers what its changes add, and stores that in a few statements at its end.
type transaction struct {
	Tx
	records, entries [][]any
	ledger           ledger
	released         []*runs.Record
}

func (t *transaction) flush() error {
	// The runs come first. Their locks keep each one's refs in the order of the commits.
	err := t.UpdateEach(updateRecord, t.records)
	if err == nil {
		err = t.InsertAll(insertEntries, t.entries)
	}
	if err == nil {
		err = t.InsertAll(addUsage, t.ledger.rows())
	}
	for i := 0; i < len(t.released) && err == nil; i++ {
		err = t.release(t.released[i])
	}
	*t = transaction{Tx: t.Tx}
	return err
}

// A BusyError is one that any other write would meet too, after as long a wait.
type BusyError string

func (e BusyError) Error() string { return string(e) }

// do commits a change to runs that others may be changing too.
func (s *Store) do(change change) error { return s.commit(&write{change: change}) }

// commit gives such a write a transaction of its own, where those run side by side.
// Two stores' batches then never wait for each other's locks, and cannot deadlock.
func (s *Store) commit(w *write) error {
	if !s.dialect.Concurrent {
		return s.together(w)
	}
	s.settle([]*write{w})
	return w.err
}

// together commits a write with whichever others are waiting.
func (s *Store) together(w *write) error {
	q := &s.queue
	w.turn = make(chan bool, 1)
	q.mu.Lock()
	q.waiting = append(q.waiting, w)
	waits := q.busy
	q.busy = true
	q.mu.Unlock()
	if waits && !<-w.turn {
		return w.err
	}

	runtime.Gosched() // a commit is dear, so let the runs that are about to write join this one
	q.mu.Lock()
	batch := q.waiting
	q.waiting = nil
	q.mu.Unlock()
	s.settle(batch)

	q.mu.Lock()
	if q.busy = len(q.waiting) > 0; q.busy {
		q.waiting[0].turn <- true
	}
	q.mu.Unlock()
	for _, other := range batch {
		other.turn <- false
	}
	return w.err
}

// settle commits the writes that can be, and gives the others their errors.
func (s *Store) settle(batch []*write) {
	synced := slices.ContainsFunc(batch, func(w *write) bool { return w.synced })
	err := s.db.Transact(synced, func(tx Tx) (err error) {
		t := &transaction{Tx: tx}
		for _, w := range batch {
			if !w.blind {
				err = t.flush()
			}
			if err == nil {
				w.err, err = w.change(t)
			}
			if err != nil {
				return err
			}
		}
		return t.flush()
	})
	for i := 0; i < len(batch) && err != nil; i++ {
		// One write that is too large, or touches a damaged page, must not fail the rest.
		if batch[i].err = unavailable(err); len(batch) > 1 && !errors.As(err, new(BusyError)) {
			s.settle(batch[i : i+1])
		}
	}
}
