// Package sqlstore is the logic of a [runs.Store] on a SQL database. Packages
// sqlite and postgres each give it a [Database]: the tables, the connections, and
// a way to tell which owners are alive.
package sqlstore

import (
	"context"
	"errors"
	"sync"

	"github.com/corral-run/corral/runs"
)

// ErrDamaged is for a database that does not hold what a store would have written.
var ErrDamaged = errors.New("the store is damaged, or is not corral's; restore it from a backup, or move it away to start afresh")

// A Database runs the store's SQL.
type Database interface {
	// Reader returns a session for queries that change nothing.
	Reader(ctx context.Context) Session
	// Transact calls do, perhaps several times, and commits what the last call did,
	// exactly once. With synced set, the commit must survive a power cut.
	Transact(synced bool, do func(Tx) error) error
	// Enlist makes the store known as an owner, which it must be before it takes a run.
	Enlist() error
}

// A Session runs queries, whose parameters are $1, $2 and so on.
type Session interface {
	// Query calls read with the result, and again with a new one if that broke off.
	// The session can do nothing else meanwhile.
	Query(query string, args []any, read func(Rows) error) error
	// Owner is who the store is now.
	Owner() *Owner
	// Alive reports whether an owner still has its runs. One that has not never will again.
	Alive(owner string) (bool, error)
}

// A Tx is a session that writes. It may hold statements back until its next query
// or its commit, which then has their errors.
type Tx interface {
	Session
	Exec(query string, args ...any) error
	// InsertAll runs an INSERT in which [Values] stands for some rows, and UpdateEach runs an UPDATE with
	// each row as its arguments. Each takes its database's quickest way. Values are int64, string, [Text] or []byte.
	InsertAll(query string, rows [][]any) error
	UpdateEach(query string, rows [][]any) error
	// Lock waits for other transactions that have locked the same journal to end.
	Lock(tenant, journal string) error
	// Erasing says that the transaction removes content.
	Erasing()
}

// Values is described at [Tx.InsertAll].
const Values = "VALUES ()"

// Rows are the result of a query.
type Rows interface {
	Next() bool
	Scan(into ...any) error
}

// Text is a string that came from a user, and so may hold any bytes. PostgreSQL
// keeps it as bytea, since its own text takes neither NUL nor invalid UTF-8.
type Text string

// BytesValue is how pgx writes it.
func (t Text) BytesValue() ([]byte, error) { return append([]byte{}, t...), nil }

// ScanBytes is how pgx reads it.
func (t *Text) ScanBytes(bytes []byte) error {
	*t = Text(bytes)
	return nil
}

// An Owner is a name under which a store takes runs. It loses them only by letting
// go or all at once, so it knows which it has without asking the database.
type Owner struct {
	Name string
	runs sync.Map // from each [runs.Key] to its *ownedRun
}

// A Dialect is what the databases spell differently.
type Dialect struct {
	// Strings is a query for the strings of a JSON array, whose parameter is %s.
	Strings string
	// Contains is true if the bytes %[1]s hold the bytes %[2]s.
	Contains string
	// Unowned is the table of runs, in a search for those that were let go.
	Unowned string
	// Concurrent says that transactions can run side by side.
	Concurrent bool
}

// A Store has all the methods of a [runs.Store] but Lease.
type Store struct {
	db      Database
	dialect Dialect
	queue   queue
}

// New returns the store that a database holds.
func New(db Database, dialect Dialect) *Store { return &Store{db: db, dialect: dialect} }

// unavailable marks a fault of the database, as opposed to a refusal.
func unavailable(err error) error {
	if err == nil || errors.Is(err, runs.ErrUnavailable) || errors.Is(err, runs.ErrInUse) {
		return err
	}
	return fault{err}
}

type fault struct{ error }

func (f fault) Unwrap() []error { return []error{f.error, runs.ErrUnavailable} }

// all returns the rows of a query, each read into the fields of a value.
func all[T any](s Session, query string, args []any, fields func(*T) []any) (found []T, err error) {
	err = s.Query(query, args, func(rows Rows) (err error) {
		for found = nil; err == nil && rows.Next(); {
			found = append(found, *new(T))
			err = rows.Scan(fields(&found[len(found)-1])...)
		}
		return err
	})
	if err != nil {
		return nil, unavailable(err)
	}
	return found, nil
}

// one reads the row of a query that has at most one, and reports whether it had.
func one(s Session, query string, args []any, into ...any) (found bool, err error) {
	rows, err := all(s, query, args, func(*struct{}) []any { return into })
	return len(rows) > 0, err
}

func itself[T any](value *T) []any { return []any{value} }

func keyFields(key *runs.Key) []any { return []any{&key.Tenant, (*Text)(&key.ID)} }

// byKey starts the arguments of a query that has "tenant = $1 AND id = $2".
func byKey(key runs.Key, more ...any) []any { return append([]any{key.Tenant, Text(key.ID)}, more...) }
