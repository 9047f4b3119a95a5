package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
)

var errNoStateDir = errors.New("there is no home folder to keep state in: give --state-dir")

func (s *settings) storePath() string { return filepath.Join(s.stateDir, "runs.db") }

// openStore opens the state folder's store, which the caller must close.
func (a *app) openStore(s *settings) (*sqlite.Store, error) {
	if s.stateDir == "" {
		return nil, errNoStateDir
	}
	store, err := sqlite.Open(s.storePath())
	if err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	return store, nil
}

// managerConfig sets up a manager on a store, which may be nil.
func (a *app) managerConfig(s *settings, store *sqlite.Store) runs.Config {
	journal, audit := s.file.Journal, s.file.Audit
	cfg := runs.Config{SecretEnv: s.secretVariables(), Logger: a.logger, Retention: runs.Retention{
		ContentAge: journal.MaxAge.Duration(), ContentBytes: journal.MaxSize.Int64(),
		RecordAge: audit.MaxAge.Duration(), RecordCount: audit.MaxRuns.Int(),
	}}
	if store != nil {
		cfg.Store = store
	}
	return cfg
}

// withRuns gives use a manager that looks after the stored runs, and starts none.
func (a *app) withRuns(opts *options, use func(*runs.Manager, *settings) error) error {
	s, err := a.loadSettings(opts)
	if err != nil {
		return err
	}
	store, err := a.openStore(s)
	if err != nil {
		return err
	}
	defer store.Close()
	manager := runs.New((*engine.Engine)(nil), a.managerConfig(s, store))
	defer manager.Close()
	return use(manager, s)
}
