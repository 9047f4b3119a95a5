package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A committer puts the writes of many runs in one transaction. Whoever finds it
// idle commits all that has queued up, and then hands that job to the next in line.
type committer struct {
	mu    sync.Mutex
	queue []*write
	busy  bool

	using   sync.Mutex // is held by whoever uses the rest
	conn    *sql.Conn  // nil once it is closed
	session session
	deleted bool // the files still hold something that was deleted
}

// A change makes one write, and may be asked to make it again. It refuses, if it must, before it
// has changed anything: that leaves the rest of the transaction to go on, where an error undoes it all.
type change func(session) (refusal, err error)

type write struct {
	change change
	synced bool
	err    error
	turn   chan bool // gets true if it is to commit, and false once another has
}

func (c *committer) connect(s *Store) (err error) {
	ctx := context.Background() // no one writer's context may undo the others' writes
	c.conn, err = s.db.Conn(ctx)
	c.session = session{s, ctx, &statements{on: c.conn}}
	return err
}

func (c *committer) close() error {
	c.using.Lock()
	defer c.using.Unlock()
	conn := c.conn
	if c.conn = nil; conn == nil {
		return nil
	}
	c.session.statements.close() // SQLite keeps a connection open while it has any
	return conn.Close()
}

// do commits a change so that it survives the death of the process.
func (c *committer) do(change change) error { return c.await(&write{change: change}) }

// doSynced commits a change so that it also survives a power cut.
func (c *committer) doSynced(change change) error {
	return c.await(&write{change: change, synced: true})
}

func (c *committer) await(w *write) error {
	w.turn = make(chan bool, 1)
	c.mu.Lock()
	c.queue = append(c.queue, w)
	waits := c.busy
	c.busy = true
	c.mu.Unlock()
	if waits && !<-w.turn {
		return w.err
	}

	runtime.Gosched() // a commit is dear, so let the runs that are about to write join this one
	c.mu.Lock()
	batch := c.queue
	c.queue = nil
	c.mu.Unlock()
	c.settle(batch)

	c.mu.Lock()
	if c.busy = len(c.queue) > 0; c.busy {
		c.queue[0].turn <- true
	}
	c.mu.Unlock()
	for _, other := range batch {
		other.turn <- false
	}
	return w.err
}

// settle commits the writes that can be, and gives the others their errors.
func (c *committer) settle(batch []*write) {
	err := explain(c.transact(batch))
	for i := 0; i < len(batch) && err != nil; i++ {
		// One write that is too large, or touches a damaged page, must not fail the rest.
		if batch[i].err = err; len(batch) > 1 && !errors.Is(err, ErrLocked) {
			c.settle(batch[i : i+1])
		}
	}
}

func (c *committer) transact(batch []*write) (err error) {
	c.using.Lock()
	defer c.using.Unlock()
	if c.conn == nil {
		return fs.ErrClosed
	}
	if slices.ContainsFunc(batch, func(w *write) bool { return w.synced }) {
		if err := c.pragma("synchronous(full)"); err != nil {
			return err
		}
		defer c.pragma("synchronous(normal)") //nolint:errcheck // at worst, later commits are synced too
	}
	if err := c.session.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	for i := 0; i < len(batch) && err == nil; i++ {
		batch[i].err, err = batch[i].change(c.session)
	}
	if err == nil {
		err = c.session.exec(`COMMIT`)
	}
	if err != nil {
		_ = c.session.exec(`ROLLBACK`) // after some errors SQLite has done it already
	}
	return err
}

// pragma is not prepared just once, because many take effect as they are prepared.
func (c *committer) pragma(setting string) error {
	_, err := c.conn.ExecContext(c.session.ctx, "PRAGMA "+setting)
	return err
}

// scrub rids the files of what was deleted: until a checkpoint, the database and
// its write-ahead log both have the old pages. That holds up all writers while
// it waits for readers, so it soon gives up, and leaves it to the next pruning.
//
// When SQLite moves rows between pages, it now and then leaves a piece of one
// behind, which no deletion finds. Only rebuilding the database removes those. A
// thorough scrub does that, if the database is small enough for it to be quick.
func (c *committer) scrub(thorough bool) {
	const patience, small = 200 * time.Millisecond, 16 << 20
	c.using.Lock()
	defer c.using.Unlock()
	if c.conn == nil || !c.deleted || c.pragma(waitForLocks(patience)) != nil {
		return
	}
	defer c.pragma(waitForLocks(lockPatience)) //nolint:errcheck // it has just worked
	if thorough {
		var size int64
		if _, err := c.session.one(`SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`, nil, &size); err == nil && size <= small {
			_ = c.session.exec(`VACUUM`) // a full disk must not keep content from being deleted
		}
	}
	var blocked bool
	err := c.conn.QueryRowContext(c.session.ctx, `PRAGMA wal_checkpoint(truncate)`).Scan(&blocked, new(int), new(int))
	c.deleted = blocked || err != nil
}
