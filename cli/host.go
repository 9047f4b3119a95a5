package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/audit"
)

// A host is all that it takes to start runs.
type host struct {
	*agents
	runner tool.Runner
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
	h := &host{agents: agents, runner: tool.Runner{Logger: a.logger}}
	cfg := configure(h.settings)
	cfg.Providers = map[string]engine.Provider{h.flag: h.provider}
	if h.runner.Engine, err = a.newEngine(cfg); err == nil {
		err = a.attachState(h, opts)
	}
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

// attachState gives the runner its stores. A default folder that cannot be made
// costs only the record and the journal; one that the user named is required.
func (a *app) attachState(h *host, opts *options) error {
	err := errNoStateDir
	if h.stateDir != "" {
		err = os.MkdirAll(h.stateDir, 0o700)
	}
	if err != nil && cmp.Or(opts.stateDir, h.file.StateDir, opts.resume) != "" {
		return fmt.Errorf("the state folder: %w", err)
	}
	if err != nil {
		a.complain(fmt.Errorf("runs will not be recorded, and cannot be resumed: %w", err))
		return nil
	}
	h.runner.Audit = h.records()
	if !opts.dryRun && !opts.noJournal {
		h.runner.Journals = h.journals()
	}
	return nil
}

func (h *host) parent() engine.Parent { return engine.Parent{ID: "cli", Dir: h.dir} }

// answeredNothing reports whether a run lacks a journal only because it never
// had an answer to keep. Resuming it is the same as starting again, whereas
// starting again for a journal that was deleted would pay twice.
func (h *host) answeredNothing(runID string) bool {
	if h.runner.Journals == nil || h.runner.Journals.Has("", runID) {
		return false
	}
	records, err := h.records().Records("", runID)
	return err == nil && !slices.ContainsFunc(records, func(r audit.Record) bool {
		return r.Outcome == engine.OutcomeCompleted || r.ResumedFrom != ""
	})
}

// nested reports whether this process is an agent of another run.
func nested() bool { return process.Depth() > 0 }

func (h *host) close() {
	if h.runner.Engine != nil {
		h.runner.Engine.Close()
	}
	if closer, ok := h.provider.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			h.runner.Logger.Warn("cannot close the agent source", "error", err)
		}
	}
}
