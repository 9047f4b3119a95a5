package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"sync"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/cli/internal/functions"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
	"github.com/corral-run/corral/tool"
)

// A host is all that it takes to start runs.
type host struct {
	*agents
	logger    *slog.Logger
	engine    *engine.Engine
	store     closableStore // nil if the runs cannot be recorded
	runs      *runs.Manager
	functions *functions.Set
	// takeUp is [runs.Config.Prepare]. Only the HTTP server has one.
	takeUp func(*runs.Request) bool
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

// openSingleHost opens the host for one run, of a loop or else of a script.
func (a *app) openSingleHost(opts *loopOptions, isLoop bool) (*host, error) {
	opts.mayLackAgents = !isLoop
	return a.openHost(opts, func(s *settings) engine.Config {
		cfg := s.singleRunEngine()
		if isLoop || opts.detach {
			cfg.Limits.MaxWait = cmp.Or(cfg.Limits.MaxWait, ralph.UnattendedMaxWait)
		}
		if isLoop { // rounds that were asked for are not held to the default caps
			loop := opts.loop(s, math.MaxInt)
			cfg.Limits.MaxAgents = cmp.Or(cfg.Limits.MaxAgents, loop.AgentsNeeded())
			cfg.Limits.MaxCalls = cmp.Or(cfg.Limits.MaxCalls, 2*loop.MaxRounds)
		}
		return cfg
	})
}

// openHost sets up the chosen agents, the engine that configure describes, and
// the store. The caller must close the host.
func (a *app) openHost(opts *loopOptions, configure func(*settings) engine.Config) (*host, error) {
	if err := opts.checkLoopFlags(); err != nil {
		return nil, err
	}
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
	agents, err := a.openAgents(&opts.options)
	if err != nil {
		return nil, err
	}
	h := &host{agents: agents, logger: a.logger, functions: agents.openFunctions()}
	cfg := configure(h.settings)
	if h.provider != nil {
		cfg.Providers = map[string]engine.Provider{h.flag: h.provider}
	}
	if opts.mayLackAgents && h.hasFunctions() { // they are described only once the script is known
		cfg.TenantFunctions = h.functions.Functions
	}
	cfg.Observer = a.traces.observer(a, h.settings)
	// Each takes some milliseconds, which is most of a short run.
	var opening sync.WaitGroup
	var storeErr error
	opening.Go(func() { h.store, storeErr = a.storeForRuns(h.settings, &opts.options) })
	h.engine, err = a.newEngine(cfg)
	opening.Wait()
	if err = cmp.Or(err, storeErr); err != nil {
		h.close()
		return nil, err
	}
	managing := a.managerConfig(h.settings, h.store)
	managing.Prepare = func(req *runs.Request) bool { return h.takeUp != nil && h.takeUp(req) }
	h.runs = runs.New(h.engine, managing)
	hide(h.file.Store.Variables())
	return h, nil
}

// storeForRuns opens the store for a command that starts runs. A default folder
// that cannot be used costs only the record, and then there is no store. One that
// the user named or depends on is required, and a store that needs their care is
// never passed over.
func (a *app) storeForRuns(s *settings, opts *options) (closableStore, error) {
	store, err := a.openStore(s)
	required := cmp.Or(opts.stateDir, s.file.StateDir, opts.resume) != "" || opts.detach || opts.needsStore ||
		s.file.Store.URLEnv != "" && !nested() && !opts.dryRun // an agent is not told where the database is
	if err == nil || required || errors.Is(err, sqlite.ErrDamaged) || errors.Is(err, sqlite.ErrVersion) {
		return store, err
	}
	a.complain(fmt.Errorf("runs will not be recorded, and cannot be resumed: %w", err))
	return nil, nil
}

// The parents of runs.
const (
	commandLine = "cli"
	mcpClient   = "mcp"
)

// runConfig has the settings for the runs of one parent. A tenant's own limits lower the host's.
func (a *app) runConfig(h *host, opts *loopOptions, parent engine.Parent) tool.Config {
	own, most := h.file.Tenants[parent.Tenant].Limits, h.engine.Limits()
	cfg := tool.Config{
		Runner: tool.Runner{Engine: h.engine, Runs: h.runs, Logger: a.logger},
		Parent: parent, Host: a.launch(h, &opts.options), NoContent: opts.keepsNoContent() || h.store == nil,
		Limits: own.Engine(), Workflows: opts.workflows(parent.Dir), Ask: true,
		TokenBudget: lower(own.Budget.Int64(), h.limits.Budget.Int64()),
		Timeout:     lower(own.Timeout.Duration(), h.limits.Timeout.Duration()),
		Ralph:       opts.loop(h.settings, lower(own.MaxAgents.Int(), most.MaxAgents)),
	}
	if own.CPUStretch.Int64() == 0 && own.CPU.Int64() > 0 { // it follows cpu, but only as far as the host's
		cfg.Limits.CPUStretch = min(cfg.Limits.CPUStretch, most.CPUStretch)
	}
	return cfg
}

// lower returns the lower of two limits, where zero is none.
func lower[N ~int | ~int64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// nested reports whether this process is an agent of another run.
func nested() bool { return process.Depth() > 0 }

func (h *host) close() {
	if h.runs != nil {
		h.runs.Close()
	}
	if h.engine != nil {
		h.engine.Close()
	}
	h.functions.Close()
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
