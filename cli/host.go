package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
)

// A host is all that it takes to start runs.
type host struct {
	*agents
	logger *slog.Logger
	engine *engine.Engine
	store  *sqlite.Store // nil if the runs cannot be recorded
	runs   *runs.Manager
}

// alone is the quota of a process with one run, which its limits bound already.
var alone = engine.Quota{Agents: math.MaxInt32, Memory: math.MaxInt64 / 2}

func (s *settings) singleRunEngine() engine.Config {
	return engine.Config{Limits: s.limits.Engine(), Quota: alone, TenantQuota: alone}
}

func (a *app) newEngine(cfg engine.Config) (*engine.Engine, error) {
	cfg.CacheDir, cfg.Logger = config.CacheDir(), a.logger
	return engine.New(cfg)
}

// openHost sets up the chosen agents, the engine that configure describes, and
// the state folder. The caller must close the host.
func (a *app) openHost(opts *options, configure func(*settings) engine.Config) (*host, error) {
	if opts.dryRun {
		if err := opts.refuseAny("does not go with --dry-run, which keeps no journal", "resume"); err != nil {
			return nil, err
		}
	}
	if opts.noJournal {
		if err := opts.refuseAny("does not go with --no-journal", "resume"); err != nil {
			return nil, err
		}
	}
	agents, err := a.openAgents(opts)
	if err != nil {
		return nil, err
	}
	h := &host{agents: agents, logger: a.logger}
	cfg := configure(h.settings)
	cfg.Providers = map[string]engine.Provider{h.flag: h.provider}
	if h.engine, err = a.newEngine(cfg); err == nil {
		h.store, err = a.storeForRuns(h.settings, opts)
	}
	if err != nil {
		h.close()
		return nil, err
	}
	h.runs = runs.New(h.engine, a.managerConfig(h.settings, h.store))
	return h, nil
}

// storeForRuns opens the store for a command that starts runs. A default folder
// that cannot be used costs only the record, and then there is no store. One that
// the user named or depends on is required, and a store that needs their care is
// never passed over.
func (a *app) storeForRuns(s *settings, opts *options) (*sqlite.Store, error) {
	store, err := a.openStore(s)
	required := cmp.Or(opts.stateDir, s.file.StateDir, opts.resume) != ""
	if err == nil || required || errors.Is(err, sqlite.ErrDamaged) || errors.Is(err, sqlite.ErrVersion) {
		return store, err
	}
	a.complain(fmt.Errorf("runs will not be recorded, and cannot be resumed: %w", err))
	return nil, nil
}

func (h *host) parent() engine.Parent { return engine.Parent{ID: "cli", Dir: h.dir} }

// nested reports whether this process is an agent of another run.
func nested() bool { return process.Depth() > 0 }

func (h *host) close() {
	if h.runs != nil {
		h.runs.Close()
	}
	if h.engine != nil {
		h.engine.Close()
	}
	if h.store != nil {
		if err := h.store.Close(); err != nil {
			h.logger.Warn("cannot close the store", "error", err)
		}
	}
	if closer, ok := h.provider.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			h.logger.Warn("cannot close the agent source", "error", err)
		}
	}
}
