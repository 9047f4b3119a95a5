package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/corral-run/corral/internal/pgtest"
)

// A row's Store is one of these, and each of its trials gets a new database of that kind.
const (
	onSQLite   = "sqlite:"
	onPostgres = "postgres:"
)

// newDatabase returns the address of an empty one.
func (s *session) newDatabase(kind string) (string, error) {
	if kind == onSQLite {
		s.databases++
		return onSQLite + filepath.Join(s.tools, fmt.Sprint(s.databases, ".db")), nil
	}
	if s.cluster == nil {
		if err := s.startPostgres(); err != nil {
			return "", err
		}
	}
	return s.cluster.NewDatabase()
}

func (s *session) startPostgres() error {
	prefix := filepath.Join(s.tools, "postgresql")
	_, err := s.output(nil, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", pgtest.Package)
	if err != nil {
		return fmt.Errorf("cannot install %s: %w", pgtest.Package, err)
	}
	// For root, the server runs as another user, who must be able to reach its programs.
	if err = os.Chmod(s.tools, 0o711); err == nil {
		s.cluster, err = pgtest.Start(filepath.Join(prefix, "bin"))
	}
	return err
}

// stopPostgres keeps the server's background work from slowing the rows that follow.
func (s *session) stopPostgres() {
	if s.cluster != nil {
		_ = s.cluster.Close()
		s.cluster = nil
	}
}
