package sqlite

import (
	"database/sql"
	"database/sql/driver"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"

	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// Version is the format of the database.
const Version = 2

// applicationID tells the file from other programs' databases. It spells "crrl".
const applicationID = 0x6372726c

var (
	//go:embed schema/1.sql
	format1 string
	//go:embed schema/2.sql
	format2 string
	// upgrades each take a database from one format to the next, starting with an empty one.
	upgrades = [Version]string{format1, format2}
)

// registerFold gives the upgrades a function, since SQLite's own lower knows only ASCII.
var registerFold = sync.OnceValue(func() error {
	return sqlite.RegisterDeterministicScalarFunction("corral_fold", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		return sqlstore.Fold(fmt.Sprint(args[0])), nil
	})
})

// setUp checks the format, and brings an empty or earlier database up to date.
func setUp(db *sql.DB) error {
	if version, err := formatOf(db); version == Version || err != nil {
		return err
	}
	// Changing the journal's mode does not wait for others who are doing the same.
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if _, err := db.Exec("PRAGMA journal_mode = wal"); err == nil {
			break
		} else if !errors.Is(explain(err), ErrLocked) || time.Since(began) > lockPatience {
			return err
		}
	}
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	version, err := formatOf(tx)
	if version == Version || err != nil {
		return err
	}
	script := strings.Join(upgrades[version:], "")
	if _, err := tx.Exec(fmt.Sprintf("%s PRAGMA application_id = %d; PRAGMA user_version = %d", script, applicationID, Version)); err != nil {
		return err
	}
	return tx.Commit()
}

// formatOf returns 0 for an empty database.
func formatOf(db interface {
	QueryRow(string, ...any) *sql.Row
}) (version int, err error) {
	var id, tables int
	err = db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`).
		Scan(&id, &version, &tables)
	switch {
	case err != nil || id == 0 && version == 0 && tables == 0:
		return 0, err
	case id != applicationID || version < 1:
		return 0, ErrDamaged
	case version > Version:
		return 0, fmt.Errorf("%w (its format is %d, and this one reads %d)", ErrVersion, version, Version)
	}
	return version, nil
}
