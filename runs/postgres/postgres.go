// Package postgres keeps runs in PostgreSQL, for replicas that share nothing else.
// Each open store holds a lease, and the database decides by its own clock when that has run out.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// Options set up a [Store]. A zero field means the default.
type Options struct {
	// Lease is how soon the runs of a store that has died can go on elsewhere: 15 s, and
	// at least 1 s. A store that cannot reach the database for two thirds of it gives its runs up.
	Lease time.Duration
}

// A Store is a [runs.Store]. While the database is out of reach, its methods wait
// for as long as its lease holds.
type Store struct {
	*shared
	lease time.Duration
	// Writers have connections of their own, so that no write waits for a read.
	readers, writers *pgxpool.Pool
	tenure           atomic.Pointer[tenure]

	keeper  keeper
	stop    context.CancelFunc
	stopped chan struct{}
	closing sync.Once
}

var _ runs.Store = (*Store)(nil)

// shared is the logic that all SQL stores have.
type shared = sqlstore.Store

var dialect = sqlstore.Dialect{
	// PostgreSQL refuses a NUL even in JSON. Nothing that is looked for has a control character.
	Strings:  `SELECT json_array_elements_text(replace(%s, '\u0000', '\u0001')::json)`,
	Contains: `position(%[2]s IN %[1]s) > 0`, Unowned: `runs`, Concurrent: true,
}

// Every query is written for an index, and is planned once, perhaps while the tables are
// still empty. These settings keep the planner from choosing what is quick only then.
const settings = `SET search_path = corral; SET default_transaction_isolation = 'read committed'; SET standard_conforming_strings = on;
	SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
	SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off`

// Open connects to the database at a postgres:// URL, and makes or upgrades the tables
// in its schema "corral". The context bounds only that. Commits are synced as the server is configured.
func Open(ctx context.Context, url string, opts Options) (*Store, error) {
	s := &Store{lease: cmp.Or(opts.Lease, 15*time.Second), stopped: make(chan struct{})}
	if s.lease < time.Second {
		return nil, fmt.Errorf("the store's lease is %v, and must be at least 1s", s.lease)
	}
	reading, err := configure(url)
	if err != nil {
		return nil, err
	}
	writing := reading.Copy()
	writing.MaxConns, writing.MinConns, writing.MinIdleConns = laneCount, 0, 0
	s.shared, s.keeper = sqlstore.New(database{s}, dialect), keeper{store: s, config: reading.ConnConfig}
	err = s.keeper.begin(ctx)
	if err == nil {
		s.readers, err = pgxpool.NewWithConfig(context.Background(), reading)
	}
	if err == nil {
		s.writers, err = pgxpool.NewWithConfig(context.Background(), writing)
	}
	if err != nil {
		s.keeper.disconnect()
		return nil, fmt.Errorf("cannot open the PostgreSQL store: %w", err)
	}
	ctx, s.stop = context.WithCancel(context.Background())
	go func() {
		defer close(s.stopped)
		s.keeper.keep(ctx)
	}()
	return s, nil
}

// strayAt matches a URL whose password may hold a bare @, /, ? or #. A part of that would be
// taken for the name of the host or the database, and those appear in errors.
var strayAt = regexp.MustCompile(`://[^/?#@]*:[^@]*[/?#][^@]*@|://.*@.*@`)

func configure(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || url == "" || strayAt.MatchString(url) { // the error quotes the URL
		return nil, errors.New("the database's URL cannot be used; give one like postgres://user:password@host:5432/database?sslmode=require, " +
			"percent-encode any @, /, ?, # or % in its parts, and check the options and files that it names")
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 10*time.Second)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "corral")
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // what fails is tried again anyway
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, settings)
		return err
	}
	return config, nil
}

// Lease implements [runs.Store].
func (s *Store) Lease() context.Context { return s.tenure.Load().ctx }

// Close lets go of the store's runs: any that are still live are then interrupted. If it
// fails, that happens when the lease runs out.
func (s *Store) Close() (err error) {
	s.closing.Do(func() {
		s.stop()
		<-s.stopped
		err = s.keeper.resign()
		s.readers.Close()
		s.writers.Close()
	})
	return err
}
