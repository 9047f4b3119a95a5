package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// laneCount is how many transactions a store has under way at most.
const laneCount = 4

// A lane counts the transactions that are made in it, one after another.
type lane struct {
	number int
	turn   int64 // as the database has it
}

// Transact takes a turn in the transaction, which fails if the lease has been lost. If the
// connection breaks, the turn shows whether the transaction was committed.
func (d database) Transact(_ bool, do func(sqlstore.Tx) error) error {
	t := d.tenure.Load()
	var l *lane
	select {
	case l = <-t.lanes:
		defer func() { t.lanes <- l }()
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	}
	var inDoubt bool
	err := d.persist(t.ctx, t, func() error {
		return d.try(t.ctx, d.writers, func(ctx context.Context, conn *pgx.Conn) error {
			if inDoubt {
				committed, err := l.settle(ctx, conn, t.Name)
				inDoubt = err != nil
				if committed || inDoubt {
					return err
				}
			}
			tx := &transaction{ctx: ctx, conn: conn, tenure: t}
			tx.held.Queue(`SELECT take_turn($1, $2, $3)`, t.Name, l.number, l.turn)
			if err := do(tx); err != nil {
				return err
			}
			err := tx.commit()
			inDoubt = err != nil && conn.IsClosed()
			if err == nil {
				l.turn++
			}
			return err
		})
	})
	if inDoubt || stateOf(err) == leaseLost { // its runs are then recovered from whatever was stored
		t.end(errCutOff)
	}
	if err != nil && t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	return err
}

// settle reports whether the transaction that was to take the next turn has committed. If it
// has not, it never can: that turn is skipped. Asking again gives the same answer.
func (l *lane) settle(ctx context.Context, conn *pgx.Conn, owner string) (committed bool, err error) {
	var turn int64
	err = conn.QueryRow(ctx, `UPDATE lanes SET turn = CASE WHEN turn = $3 THEN turn + 2 ELSE turn END
		WHERE owner = $1 AND lane = $2 AND turn BETWEEN $3 AND $3 + 2 RETURNING turn`, owner, l.number, l.turn).Scan(&turn)
	if err == nil {
		committed, l.turn = turn == l.turn+1, turn
	}
	return committed, err
}

// patience is how long one try may take.
func (s *Store) patience() time.Duration { return max(s.lease, 10*time.Second) }

// An outage is a fault that may pass. Its message names no host, since tenants and models may see it.
type outage struct{ cause error }

func (o outage) Error() string {
	if said, ok := errors.AsType[*pgconn.PgError](o.cause); ok {
		return "the database cannot be used just now: " + said.Message
	}
	return "the database cannot be reached"
}

func (o outage) Unwrap() []error { return []error{o.cause, sqlstore.BusyError(o.Error())} }

// leaseLost is the SQLSTATE with which take_turn fails.
const leaseLost = "CR001"

func stateOf(err error) string {
	if said, ok := errors.AsType[*pgconn.PgError](err); ok {
		return said.Code
	}
	return ""
}

// try does some work on a connection, and marks a fault that may pass as an outage.
func (s *Store) try(ctx context.Context, pool *pgxpool.Pool, work func(context.Context, *pgx.Conn) error) error {
	limited, cancel := context.WithTimeout(ctx, s.patience())
	defer cancel()
	held, err := pool.Acquire(limited)
	if err != nil {
		return outage{err}
	}
	err = work(limited, held.Conn())
	if err != nil && held.Conn().IsClosed() {
		held.Hijack() // or its place would stay taken while it waits for the server to say goodbye
		if ctx.Err() == nil {
			pool.Reset() // the others are most likely broken too
		}
		return outage{err}
	}
	held.Release() // which closes it if a transaction is still open
	switch state := stateOf(err); {
	case state == "25006": // read-only: this server has become a standby
		pool.Reset()
		return outage{err}
	case state != "" && slices.Contains([]string{"40", "53", "55", "57"}, state[:2]): // a deadlock, a shortage, or a timeout
		return outage{err}
	}
	return err
}

// persist tries again after an outage, while the lease holds. A lease can outlast a fault
// such as a full disk, so there is a limit of time as well.
func (s *Store) persist(ctx context.Context, t *tenure, try func() error) error {
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, s.beats(1), 250*time.Millisecond) {
		err := try()
		if err == nil || !errors.As(err, new(outage)) || t.ctx.Err() != nil || time.Since(began) > 2*s.patience() {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}
