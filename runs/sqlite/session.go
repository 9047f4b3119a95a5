package sqlite

import (
	"context"
	"database/sql"
	"sync"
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

// A session runs statements, either as a reader or on the connection that writes.
type session struct {
	*Store
	ctx        context.Context
	statements *statements
}

func (s *Store) reading(ctx context.Context) session { return session{s, ctx, &s.readers} }

func (s session) exec(query string, args ...any) error {
	stmt, err := s.statements.get(query)
	if err == nil {
		_, err = stmt.ExecContext(s.ctx, args...)
	}
	return explain(err)
}

// each calls scan for each row of a query.
func (s session) each(query string, args []any, scan func(*sql.Rows) error) error {
	stmt, err := s.statements.get(query)
	if err != nil {
		return explain(err)
	}
	rows, err := stmt.QueryContext(s.ctx, args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return explain(err)
		}
	}
	return explain(rows.Err())
}

// one reads the row of a query that has at most one, and reports whether it had.
func (s session) one(query string, args []any, into ...any) (found bool, err error) {
	err = s.each(query, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(into...)
	})
	return found, err
}
