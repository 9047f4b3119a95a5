// Package sqlite keeps runs in one SQLite file, without cgo. Any number of
// processes on one machine can use it at once.
package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// Errors that the store wraps. None of them changes what it holds.
var (
	ErrVersion = errors.New("the store was written by a later version of corral; upgrade this one, or use another state folder")
	ErrDamaged = sqlstore.ErrDamaged
	ErrLocked  = error(sqlstore.BusyError("the store is locked by another program"))
	ErrFull    = errors.New("the disk is full")
)

var errInputOutput = errors.New("the store cannot be read or written; its disk may be full")

// lockPatience is how long a write waits for another process's.
var lockPatience = 10 * time.Second

// A Store is a [runs.Store].
type Store struct {
	*shared
	db      *sql.DB
	readers statements // of the pool
	commit  committer  // which has a connection of its own, so that no write waits for a read
	owners  owners
}

// shared is the logic that all SQL stores have.
type shared = sqlstore.Store

var dialect = sqlstore.Dialect{Strings: `SELECT value FROM json_each(%s)`, Contains: `instr(%s, %s) > 0`, Unowned: `runs INDEXED BY runs_interrupted`}

var _ runs.Store = (*Store)(nil)

// Open opens the database at path, and makes it if need be, private to the user.
// It keeps its lock files in the folder path-owners.
//
// A commit survives the death of the process. It is not synced, so a power cut
// may lose the latest ones, but never damages the rest.
func Open(path string) (*Store, error) {
	path, err := create(path)
	if err == nil {
		err = registerFold()
	}
	if err != nil {
		return nil, err
	}
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {
		waitForLocks(lockPatience), "synchronous(normal)", "wal_autocheckpoint(4000)", "journal_size_limit(33554432)",
		"secure_delete(on)", "temp_store(memory)", // which leave no copy of what is deleted
	}}
	db, err := sql.Open("sqlite", address(path, settings))
	if err != nil {
		return nil, err
	}
	const connections = 5
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	s := &Store{db: db, readers: statements{on: db}, owners: owners{dir: path + "-owners", self: sqlstore.Owner{Name: rand.Text()}}}
	s.shared = sqlstore.New(database{s}, dialect)
	if err = setUp(db); err == nil {
		err = s.commit.connect(s)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, explain(err)), db.Close())
	}
	return s, nil
}

func address(path string, settings url.Values) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings.Encode()}).String()
}

func waitForLocks(patience time.Duration) string {
	return fmt.Sprintf("busy_timeout(%d)", patience.Milliseconds())
}

// creating keeps one store from closing the file that it made while another is
// opening it. Closing a file drops all of the process's locks on it.
var creating sync.Mutex

// create makes the file if it is missing. It returns its real path, so that all
// who use it, through whatever links, look for owners in the same folder.
func create(path string) (string, error) {
	creating.Lock()
	defer creating.Unlock()
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// SQLite would make it readable by all, and gives its other files the same mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Lease implements [runs.Store]. A store on this machine is never cut off.
func (*Store) Lease() context.Context { return context.Background() }

// Forget implements [runs.Store].
func (s *Store) Forget(ctx context.Context, keys []runs.Key) error {
	defer s.commit.scrub(true)
	return s.shared.Forget(ctx, keys)
}

// Prune implements [runs.Store].
func (s *Store) Prune(ctx context.Context, keep runs.Retention) (more bool, err error) {
	defer s.commit.scrub(false)
	s.owners.sweep()
	return s.shared.Prune(ctx, keep)
}

// Close lets go of the store's runs: any that are still live are then interrupted.
func (s *Store) Close() error { return errors.Join(s.commit.close(), s.db.Close(), s.owners.resign()) }

// explain puts what went wrong in words that say what to do.
func explain(err error) error {
	fault, ok := errors.AsType[*driver.Error](err)
	if !ok || errors.Is(err, errInputOutput) {
		return err
	}
	if fault.Code() == codes.SQLITE_CONSTRAINT_NOTNULL { // which is how an append finds that its run has another owner
		return runs.ErrInUse
	}
	switch fault.Code() & 0xff {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return ErrLocked
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return ErrDamaged
	case codes.SQLITE_FULL:
		return ErrFull
	case codes.SQLITE_IOERR:
		return fmt.Errorf("%w: %w", errInputOutput, err)
	case codes.SQLITE_READONLY:
		return errors.New("the store's folder cannot be written, which even reading it needs; copy the folder elsewhere")
	}
	return err
}
