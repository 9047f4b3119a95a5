// Package sqlite keeps runs in one SQLite file, without cgo. Any number of
// processes on one machine can use it at once.
package sqlite

import (
	"database/sql"
	_ "embed"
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
)

// Version is the format of the database.
const Version = 1

// applicationID tells the file from other programs' databases. It spells "crrl".
const applicationID = 0x6372726c

//go:embed schema.sql
var schema string

// Errors that the store wraps. None of them changes what it holds.
var (
	ErrVersion = errors.New("the store was written by a later version of corral; upgrade this one, or use another state folder")
	ErrDamaged = errors.New("the store is damaged, or is not corral's; restore it from a backup, or move it away to start afresh")
	ErrLocked  = errors.New("the store is locked by another program")
	ErrFull    = errors.New("the disk is full")
)

var errInputOutput = errors.New("the store cannot be read or written; its disk may be full")

// lockPatience is how long a write waits for another process's.
var lockPatience = 10 * time.Second

// A Store is a [runs.Store].
type Store struct {
	db      *sql.DB
	readers statements // of the pool
	commit  committer  // which has a connection of its own, so that no write waits for a read
	owners  owners
}

var _ runs.Store = (*Store)(nil)

// Open opens the database at path, and makes it if need be, private to the user.
// It keeps its lock files in the folder path-owners.
//
// A commit survives the death of the process. It is not synced, so a power cut
// may lose the latest ones, but never damages the rest.
func Open(path string) (*Store, error) {
	path, err := create(path)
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
	s := &Store{db: db, readers: statements{on: db}, owners: owners{dir: path + "-owners"}}
	if err = s.setUp(); err == nil {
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

// setUp checks the format, and gives an empty database its tables.
func (s *Store) setUp() error {
	if ready, err := checkFormat(s.db); ready || err != nil {
		return err
	}
	// Changing the journal's mode does not wait for others who are doing the same.
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if _, err := s.db.Exec("PRAGMA journal_mode = wal"); err == nil {
			break
		} else if !errors.Is(explain(err), ErrLocked) || time.Since(began) > lockPatience {
			return err
		}
	}
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if ready, err := checkFormat(tx); ready || err != nil {
		return err
	}
	if _, err := tx.Exec(fmt.Sprintf("%s PRAGMA application_id = %d; PRAGMA user_version = %d", schema, applicationID, Version)); err != nil {
		return err
	}
	return tx.Commit()
}

func checkFormat(db interface {
	QueryRow(string, ...any) *sql.Row
}) (ready bool, err error) {
	var id, version, tables int
	err = db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`).
		Scan(&id, &version, &tables)
	switch {
	case err != nil || id == 0 && version == 0 && tables == 0:
		return false, err
	case id != applicationID:
		return false, ErrDamaged
	case version != Version:
		return false, fmt.Errorf("%w (its format is %d, and this one reads %d)", ErrVersion, version, Version)
	}
	return true, nil
}

// Close lets go of the store's runs: any that are still live are then interrupted.
func (s *Store) Close() error { return errors.Join(s.commit.close(), s.db.Close(), s.owners.resign()) }

// explain puts what went wrong in words that say what to do.
func explain(err error) error {
	fault, ok := errors.AsType[*driver.Error](err)
	if !ok || errors.Is(err, errInputOutput) {
		return err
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
