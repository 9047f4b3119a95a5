package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// A lease is divided into beats, and is renewed at each. These count from the last renewal. The
// store gives up first, so that its agents have stopped by the time that the database takes its
// runs away. The beats that are then left are for another store to notice, and take them up.
const (
	beatsToGiveUp = 14
	beatsToExpire = 17
	beatsInALease = 20
)

func (s *Store) beats(n time.Duration) time.Duration { return s.lease / beatsInALease * n }

var (
	errCutOff = fmt.Errorf("%w: it was out of touch with the database for too long, and has lost its lease", runs.ErrUnavailable)
	errClosed = fmt.Errorf("%w: it is closed", runs.ErrUnavailable)
)

// A tenure is the store's time as one owner. A name is never used again once its tenure has ended.
type tenure struct {
	sqlstore.Owner
	ctx   context.Context
	end   context.CancelCauseFunc
	alarm *time.Timer // ends it
	lanes chan *lane  // those that no transaction is using
}

// A keeper renews the store's lease, and ends those of others that have run out. It has a
// connection of its own, and waits for no lock that a run's writer could hold.
type keeper struct {
	store  *Store
	config *pgx.ConnConfig
	conn   *pgx.Conn
}

// begin sets the database up, and takes the first lease.
func (k *keeper) begin(ctx context.Context) error {
	if err := k.connect(ctx); err != nil {
		return err
	}
	if err := setUp(ctx, k.conn); err != nil {
		return err
	}
	k.reap(ctx)
	if err := k.connect(ctx); err != nil {
		return err
	}
	return k.enlist(ctx)
}

func (k *keeper) connect(ctx context.Context) (err error) {
	if k.conn != nil && !k.conn.IsClosed() {
		return nil
	}
	if k.conn, err = pgx.ConnectConfig(ctx, k.config); err != nil {
		return err
	}
	if _, err = k.conn.Exec(ctx, fmt.Sprintf("%s; SET lock_timeout = %d", settings, k.store.beats(1).Milliseconds())); err != nil {
		k.disconnect()
	}
	return err
}

func (k *keeper) disconnect() {
	if k.conn != nil {
		_ = k.conn.Close(context.Background()) // the server would notice anyway
	}
}

// keep beats until ctx ends. What fails is tried again at the next beat.
func (k *keeper) keep(ctx context.Context) {
	const beatsToMerge = 5 * beatsInALease
	ticker := time.NewTicker(k.store.beats(1))
	defer ticker.Stop()
	for beat := 1; ; beat++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		// This leaves time for another try, should a connection have gone silent.
		ctx, cancel := context.WithTimeout(ctx, k.store.beats(beatsToGiveUp/3))
		if k.connect(ctx) == nil && k.renew(ctx) == nil {
			k.reap(ctx)
			if beat%beatsToMerge == 0 {
				_, _ = k.conn.Exec(ctx, mergeTallies)
			}
		}
		cancel()
	}
}

func (k *keeper) enlist(ctx context.Context) error {
	s, asked := k.store, time.Now()
	t := &tenure{Owner: sqlstore.Owner{Name: rand.Text()}, lanes: make(chan *lane, laneCount)}
	// A later corral may have upgraded the database since this one opened it.
	tag, err := k.conn.Exec(ctx, `WITH owner AS (INSERT INTO owners SELECT $1, clock_timestamp() + $2 FROM format WHERE version = $4 RETURNING name)
		INSERT INTO lanes SELECT name, generate_series(1, $3) FROM owner`, t.Name, s.beats(beatsToExpire), laneCount, Version)
	if err != nil {
		return err
	} else if tag.RowsAffected() == 0 {
		return ErrVersion
	}
	for i := range laneCount {
		t.lanes <- &lane{number: i + 1}
	}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	t.alarm = time.AfterFunc(s.beats(beatsToGiveUp)-time.Since(asked), func() { t.end(errCutOff) })
	s.tenure.Store(t)
	return nil
}

// renew extends the lease, or takes a new one if it has been lost.
func (k *keeper) renew(ctx context.Context) error {
	s, asked := k.store, time.Now()
	t := s.tenure.Load()
	if t.ctx.Err() != nil {
		return k.enlist(ctx)
	}
	tag, err := k.conn.Exec(ctx, `UPDATE owners SET expires = clock_timestamp() + $2 WHERE name = $1 AND expires > clock_timestamp()`, t.Name, s.beats(beatsToExpire))
	switch {
	case err != nil:
	case tag.RowsAffected() == 0:
		t.end(errCutOff)
	default: // from the asking, since the database may have counted from any moment after that
		t.alarm.Reset(s.beats(beatsToGiveUp) - time.Since(asked))
	}
	return err
}

// endStalled ends the sessions of stores that froze, or were cut off, in the middle of a
// transaction. They hold locks, and no timeout of the server's covers a half-sent batch.
const endStalled = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user AND wait_event_type = 'Client' AND backend_xid IS NOT NULL
		AND state_change < clock_timestamp() - $1::interval
		AND EXISTS (SELECT FROM pg_locks WHERE pg_locks.pid = pg_stat_activity.pid
			AND relation IN ('lanes'::regclass, 'owners'::regclass) AND mode = 'RowExclusiveLock')`

// reap removes the owners whose leases have run out, which leaves their runs interrupted.
// Their lanes go with them, and that waits for any transaction that they have under way.
func (k *keeper) reap(ctx context.Context) {
	_, _ = k.conn.Exec(ctx, endStalled, k.store.beats(beatsInALease/2))
	_, _ = k.conn.Exec(ctx, `DELETE FROM owners WHERE expires <= clock_timestamp()`)
}

// mergeTallies takes over the rows of connections that have closed, so that they do not pile up.
const mergeTallies = `WITH left_over AS (
		DELETE FROM tallies WHERE (tenant, writer) IN (
			SELECT tenant, writer FROM tallies WHERE writer NOT IN (SELECT pid FROM pg_stat_activity) LIMIT 1000 FOR UPDATE SKIP LOCKED
		) RETURNING *
	)
	SELECT tally(tenant, runs, idle, listed, bytes) FROM left_over`

// resign ends the tenure, and tells the database.
func (k *keeper) resign() error {
	const patience = 5 * time.Second
	t := k.store.tenure.Load()
	t.alarm.Stop()
	t.end(errClosed)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	defer k.disconnect()
	err := k.connect(ctx)
	if err == nil {
		_, err = k.conn.Exec(ctx, `SET lock_timeout = 0`)
	}
	if err == nil {
		_, err = k.conn.Exec(ctx, `DELETE FROM owners WHERE name = $1`, t.Name)
	}
	return err
}
