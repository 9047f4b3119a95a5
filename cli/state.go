package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"mvdan.cc/sh/v3/syntax"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/postgres"
	"github.com/corral-run/corral/runs/sqlite"
)

var errNoStateDir = errors.New("there is no home folder to keep state in: give --state-dir")

type closableStore interface {
	runs.Store
	io.Closer
}

// openStore opens the configuration's database, or else the state folder's. The caller must close it.
func (a *app) openStore(s *settings) (closableStore, error) {
	if s.file.Store.URLEnv == "" {
		return a.openStateFolder(s)
	}
	url, err := s.file.Store.URL()
	if err != nil {
		return nil, err
	}
	store, err := postgres.Open(a.ctx, url, postgres.Options{Lease: s.file.Store.Lease.Duration()})
	if err != nil {
		return nil, err
	}
	return store, nil
}

// openStateFolder also moves into the store what an earlier version kept in files.
func (a *app) openStateFolder(s *settings) (closableStore, error) {
	if s.stateDir == "" {
		return nil, errNoStateDir
	}
	store, err := sqlite.Open(filepath.Join(s.stateDir, "runs.db"))
	if err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	notes, err := runs.Import(a.ctx, store, filepath.Join(s.stateDir, "journals"), filepath.Join(s.stateDir, "runs"))
	for _, note := range notes {
		a.console.Printf("note: %s", progress.Block(note))
	}
	if err != nil && a.ctx.Err() == nil { // which need not keep new runs from starting
		a.complain(err)
	}
	return store, nil
}

// managerConfig sets up a manager on a store, which may be nil.
func (a *app) managerConfig(s *settings, store runs.Store) runs.Config {
	journal, audit := s.file.Journal, s.file.Audit
	return runs.Config{Store: store, SecretEnv: s.secretVariables(), Logger: a.logger, Allowance: s.file.Allowances(), DrainTimeout: s.file.HTTP.DrainTimeout.Duration(), Retention: runs.Retention{
		ContentAge: journal.MaxAge.Duration(), ContentBytes: journal.MaxSize.Int64(),
		RecordAge: audit.MaxAge.Duration(), RecordCount: audit.MaxRuns.Int(),
	}}
}

// records are the stored runs, with a manager that looks after them and starts none.
type records struct {
	*runs.Manager
	*settings
}

func (a *app) withRuns(opts *options, use func(*records) error) error {
	s, err := a.loadSettings(opts)
	if err != nil {
		return err
	}
	store, err := a.openStore(s)
	if err != nil {
		return err
	}
	defer store.Close()
	manager := runs.New(nil, a.managerConfig(s, store))
	defer manager.Close()
	return use(&records{manager, s})
}

// whereabouts are what another command needs to find the same runs.
type whereabouts struct {
	program string
	flags   []string
}

func (a *app) whereabouts(s *settings, opts *options) whereabouts {
	w := whereabouts{program: a.ext.Name}
	switch moved := s.stateDir != config.DefaultStateDir() || s.file.StateDir != ""; {
	case s.file.Store.URLEnv != "" && opts.configPath != "":
		w.flags = []string{"--config", s.file.Path}
	case moved && (opts.stateDir != "" || opts.configPath != ""):
		w.flags = []string{"--state-dir", s.stateDir}
	}
	if opts.tenant != "" {
		w.flags = append(w.flags, "--tenant", opts.tenant)
	}
	return w
}

// command spells out a command line for the user to copy.
func (w whereabouts) command(words ...string) string {
	line := w.program
	for _, word := range append(words, w.flags...) {
		quoted, _ := syntax.Quote(word, syntax.LangBash) // it fails only for a null byte, which no argument has
		line += " " + quoted
	}
	return line
}
