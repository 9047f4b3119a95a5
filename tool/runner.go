package tool

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/audit"
)

// A Runner takes a run from start to finish, and closes it.
type Runner struct {
	Engine *engine.Engine
	// Runs, if set, is a manager on that engine. It keeps the runs, so that they can
	// go on in the background, be looked up and be resumed.
	Runs *runs.Manager
	// Audit, if set, receives the records of root runs. With Runs, give the sink to
	// the manager instead, which also has runs that no runner started.
	Audit audit.Sink
	// Logger hears of faults that do not fail a run. The default is [slog.Default].
	Logger *slog.Logger
}

// RunOptions say how a run relates to others.
type RunOptions struct {
	// ResumeFrom is an earlier run of the same tenant whose answers may be reused.
	ResumeFrom string
	// Nested marks a run that a run's agent asked for. It gets no audit record.
	Nested bool
}

// Finished is a run that has settled and been closed.
type Finished = runs.Finished

// Workflow runs a script. The error is a refusal: nothing ran, and nothing was recorded.
func (r Runner) Workflow(ctx context.Context, req engine.Request, opts RunOptions) (Finished, error) {
	return r.run(ctx, runs.Request{Request: req, ResumeFrom: opts.ResumeFrom, Nested: opts.Nested})
}

// Ralph is [Runner.Workflow] for a Ralph loop.
func (r Runner) Ralph(ctx context.Context, cfg ralph.Config, req ralph.Request, opts RunOptions) (Finished, error) {
	cfg.Logger = cmp.Or(cfg.Logger, r.Logger)
	return r.run(ctx, runs.Request{
		Request: engine.Request{Parent: req.Parent, ID: req.ID, Route: req.Route, Limits: req.Limits, TokenBudget: req.TokenBudget, OnEvent: req.OnEvent},
		Loop:    &runs.Loop{Objective: req.Objective, MaxRounds: req.MaxRounds, Config: cfg}, ResumeFrom: opts.ResumeFrom, Nested: opts.Nested,
	})
}

func (r Runner) run(ctx context.Context, req runs.Request) (Finished, error) {
	manager, err := r.manager()
	if err != nil {
		return Finished{}, err
	}
	return manager.Run(ctx, req)
}

// manager returns Runs, or else one that keeps nothing and so needs no closing.
func (r Runner) manager() (*runs.Manager, error) {
	switch {
	case r.Runs == nil:
		return runs.New(r.Engine, runs.Config{Audit: r.Audit, Logger: r.Logger}), nil
	case r.Audit != nil:
		return nil, engine.Errorf(engine.ErrInvalidArgument, "with Runner.Runs, the audit sink goes in runs.Config")
	}
	return r.Runs, nil
}
