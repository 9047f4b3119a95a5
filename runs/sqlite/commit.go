package sqlite

import (
	"context"
	"database/sql"
	"io/fs"
	"sync"
	"time"

	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// A committer has the connection that writes.
type committer struct {
	using   sync.Mutex // is held by whoever uses the rest
	conn    *sql.Conn  // nil once it is closed
	session session
	deleted bool // the files still hold something that was deleted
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

func (c *committer) transact(synced bool, do func(sqlstore.Tx) error) error {
	c.using.Lock()
	defer c.using.Unlock()
	if c.conn == nil {
		return fs.ErrClosed
	}
	if synced {
		if err := c.pragma("synchronous(full)"); err != nil {
			return err
		}
		defer c.pragma("synchronous(normal)") //nolint:errcheck // at worst, later commits are synced too
	}
	if err := c.session.Exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	err := do(c.session)
	if err == nil {
		err = c.session.Exec(`COMMIT`)
	}
	if err != nil {
		_ = c.session.Exec(`ROLLBACK`) // after some errors SQLite has done it already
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
		if err := c.conn.QueryRowContext(c.session.ctx, `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`).Scan(&size); err == nil && size <= small {
			_ = c.session.Exec(`VACUUM`) // a full disk must not keep content from being deleted
		}
	}
	var blocked bool
	err := c.conn.QueryRowContext(c.session.ctx, `PRAGMA wal_checkpoint(truncate)`).Scan(&blocked, new(int), new(int))
	c.deleted = blocked || err != nil
}
