package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// database is a store's [sqlstore.Database].
type database struct{ *Store }

// Enlist has nothing to do, since a store is an owner from the start.
func (database) Enlist() error { return nil }

func (d database) Reader(ctx context.Context) sqlstore.Session {
	return reader{d.Store, ctx, d.tenure.Load()}
}

// A reader runs each query on whichever connection is free.
type reader struct {
	store  *Store
	ctx    context.Context
	tenure *tenure
}

func (r reader) Owner() *sqlstore.Owner { return &r.tenure.Owner }

func (r reader) Alive(owner string) (bool, error) {
	if owner == r.tenure.Name && r.tenure.ctx.Err() == nil {
		return true, nil
	}
	return alive(r, owner)
}

func alive(s sqlstore.Session, owner string) (found bool, err error) {
	err = s.Query(`SELECT FROM owners WHERE name = $1`, []any{owner}, func(rows sqlstore.Rows) error {
		for found = false; rows.Next(); {
			found = true
		}
		return nil
	})
	return found, err
}

func (r reader) Query(query string, args []any, read func(sqlstore.Rows) error) error {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	if r.tenure.ctx.Err() == nil { // with no lease, the database still gets one try
		defer context.AfterFunc(r.tenure.ctx, cancel)()
	}
	return r.store.persist(ctx, r.tenure, func() error {
		return r.store.try(ctx, r.store.readers, func(ctx context.Context, conn *pgx.Conn) error {
			rows, _ := conn.Query(ctx, query, args...) // the rows have the error
			defer rows.Close()
			return cmp.Or(read(rows), rows.Err())
		})
	})
}

// A transaction holds its statements back, and sends them with its next query or its commit.
type transaction struct {
	ctx    context.Context
	conn   *pgx.Conn
	tenure *tenure
	held   pgx.Batch
	begun  bool
}

// commit needs no BEGIN or COMMIT if nothing has been sent yet: one batch is one transaction.
func (t *transaction) commit() error {
	if t.begun {
		t.held.Queue(`COMMIT`)
	}
	return t.send()
}

func (t *transaction) send() error {
	batch := t.held
	t.held = pgx.Batch{}
	return t.conn.SendBatch(t.ctx, &batch).Close()
}

func (t *transaction) Owner() *sqlstore.Owner { return &t.tenure.Owner }

func (t *transaction) Alive(owner string) (bool, error) { return alive(t, owner) }

func (t *transaction) Query(query string, args []any, read func(sqlstore.Rows) error) error {
	if !t.begun {
		t.begun = true
		t.held.Queue(`BEGIN`) // which takes in the statements before it in the batch
	}
	t.held.Queue(query, args...).Query(func(rows pgx.Rows) error { return cmp.Or(read(rows), rows.Err()) })
	return t.send()
}

func (t *transaction) Exec(query string, args ...any) error {
	t.held.Queue(query, args...)
	return nil
}

func (t *transaction) Lock(tenant, journal string) error {
	return t.Exec(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, fmt.Sprintf("corral %s %x", tenant, journal))
}

// Erasing has nothing to do: the server frees what is deleted when it vacuums.
func (*transaction) Erasing() {}

func (t *transaction) InsertAll(query string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	table, columns := asTable(rows)
	return t.Exec(strings.Replace(query, sqlstore.Values, "SELECT * FROM "+table, 1), columns...)
}

// UpdateEach makes one statement of it, in which the parameters are the columns of a table.
func (t *transaction) UpdateEach(query string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	table, columns := asTable(rows)
	return t.Exec(strings.Replace(strings.ReplaceAll(query, "$", "batch.c"), " WHERE ", " FROM "+table+" WHERE ", 1), columns...)
}

// asTable returns the SQL of a table with some rows, and its arguments. Those are an array
// for each column, so that any number of rows is the same statement.
func asTable(rows [][]any) (table string, columns []any) {
	columns = make([]any, len(rows[0]))
	arrays, names := make([]string, len(columns)), make([]string, len(columns))
	for i, value := range rows[0] {
		kind := "bytea"
		switch value.(type) {
		case int64:
			kind, columns[i] = "bigint", column[int64](rows, i)
		case string:
			kind, columns[i] = "text", column[string](rows, i)
		case sqlstore.Text:
			columns[i] = column[sqlstore.Text](rows, i)
		default:
			columns[i] = column[[]byte](rows, i)
		}
		number := strconv.Itoa(i + 1)
		arrays[i], names[i] = "$"+number+"::"+kind+"[]", "c"+number
	}
	return "unnest(" + strings.Join(arrays, ", ") + ") AS batch (" + strings.Join(names, ", ") + ")", columns
}

func column[T any](rows [][]any, at int) pgtype.FlatArray[T] {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = row[at].(T)
	}
	return values
}
