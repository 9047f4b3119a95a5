package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// Version is the format of the database.
const Version = 1

// Errors that the store wraps. Neither changes what it holds.
var (
	ErrVersion = errors.New("the store was written by a later version of corral; upgrade this one, or use another database")
	ErrDamaged = sqlstore.ErrDamaged
)

var (
	//go:embed schema/1.sql
	format1 string
	// upgrades each take a database from one format to the next, starting with an empty one.
	upgrades = [Version]string{format1}
)

// setUp checks the format, and brings an empty or earlier database up to date.
func setUp(ctx context.Context, conn *pgx.Conn) error {
	if version, _, err := formatOf(ctx, conn); version == Version || err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		// Replicas that start together take turns, and one that freezes here loses its turn.
		if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10s';
			SELECT pg_advisory_xact_lock(hashtextextended('corral format', 0))`); err != nil {
			return err
		}
		version, hasSchema, err := formatOf(ctx, conn)
		if version == Version || err != nil {
			return err
		}
		script := strings.Join(upgrades[version:], "")
		if !hasSchema { // a user who was given the schema may have no right to make one
			script = "CREATE SCHEMA corral;\n" + script
		}
		_, err = tx.Exec(ctx, fmt.Sprintf("%s UPDATE format SET version = %d", script, Version))
		return err
	})
}

// formatOf returns 0 for an empty database.
func formatOf(ctx context.Context, conn *pgx.Conn) (version int, hasSchema bool, err error) {
	var hasTables, hasFormat bool
	err = conn.QueryRow(ctx, `SELECT count(*) > 0, count(relname) > 0, count(*) FILTER (WHERE relname = 'format') > 0
		FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid WHERE nspname = 'corral'`).Scan(&hasSchema, &hasTables, &hasFormat)
	switch {
	case err != nil || !hasTables:
		return 0, hasSchema, err
	case hasFormat:
		err = conn.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM corral.format`).Scan(&version)
	}
	switch {
	case err != nil:
		return 0, true, err
	case version < 1:
		return 0, true, fmt.Errorf(`the schema "corral": %w`, ErrDamaged)
	case version > Version:
		return 0, true, fmt.Errorf("%w (its format is %d, and this one reads %d)", ErrVersion, version, Version)
	}
	return version, true, nil
}
