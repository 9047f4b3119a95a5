package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"sync"

	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// statements prepares each query once, for a connection or a pool of them.
type statements struct {
	on interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	known sync.Map // of *sql.Stmt, by their text
}

func (p *statements) get(query string) (*sql.Stmt, error) {
	if known, ok := p.known.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	stmt, err := p.on.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	if known, raced := p.known.LoadOrStore(query, stmt); raced {
		return known.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

func (p *statements) close() {
	for _, stmt := range p.known.Range {
		stmt.(*sql.Stmt).Close()
	}
}

// database is a store's [sqlstore.Database].
type database struct{ store *Store }

func (d database) Reader(ctx context.Context) sqlstore.Session {
	return session{d.store, ctx, &d.store.readers}
}

func (d database) Transact(synced bool, do func(sqlstore.Tx) error) error {
	return explain(d.store.commit.transact(synced, do))
}

func (d database) Enlist() error { return d.store.owners.enlist() }

// A session runs statements, either as a reader or on the connection that writes.
type session struct {
	store      *Store
	ctx        context.Context
	statements *statements
}

func (s session) Owner() *sqlstore.Owner { return &s.store.owners.self }

func (s session) Alive(owner string) (bool, error) { return s.store.owners.alive(owner), nil }

// Lock has nothing to do, since a transaction has the whole database.
func (session) Lock(_, _ string) error { return nil }

func (s session) Erasing() { s.store.commit.deleted = true }

// orFail saves SQLite copying pages so as to undo one statement: after any error the whole transaction is undone.
func orFail(query string) string { return strings.Replace(query, " ", " OR FAIL ", 1) }

func (s session) InsertAll(query string, rows [][]any) error {
	const most = 16 // each number of rows is a statement to prepare
	for some := range slices.Chunk(rows, most) {
		row := "(?" + strings.Repeat(",?", len(some[0])-1) + ")"
		values := "VALUES " + row + strings.Repeat(","+row, len(some)-1)
		if err := s.Exec(strings.Replace(orFail(query), sqlstore.Values, values, 1), slices.Concat(some...)...); err != nil {
			return err
		}
	}
	return nil
}

func (s session) UpdateEach(query string, rows [][]any) (err error) {
	query = orFail(query)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = s.Exec(query, rows[i]...)
	}
	return err
}

func (s session) Exec(query string, args ...any) error {
	stmt, err := s.statements.get(query)
	if err == nil {
		_, err = stmt.ExecContext(s.ctx, args...)
	}
	return explain(err)
}

func (s session) Query(query string, args []any, read func(sqlstore.Rows) error) error {
	stmt, err := s.statements.get(query)
	if err != nil {
		return explain(err)
	}
	rows, err := stmt.QueryContext(s.ctx, args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	return explain(cmp.Or(read(rows), rows.Err()))
}
