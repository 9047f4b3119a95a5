package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/engine/journal"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/tool/audit"
)

// A Runner takes a run from start to finish: it opens the journal, keeps the
// audit record, waits, and closes. The tools and the command line both use one.
type Runner struct {
	Engine *engine.Engine
	// Audit, if set, receives the records of root runs.
	Audit audit.Sink
	// Journals, if set, keeps answers so that runs can be resumed.
	Journals *journal.Store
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
type Finished struct {
	engine.Result
	RunID string
	// Resumable reports that the journal has answers that a later run can reuse.
	Resumable bool
	// Ralph is set by [Runner.Ralph].
	Ralph *ralph.Outcome
}

// Workflow runs a script, with the runner's journal in place of req's. The error
// is a refusal: nothing ran, and nothing was recorded.
func (r Runner) Workflow(ctx context.Context, req engine.Request, opts RunOptions) (Finished, error) {
	return r.run(hookup{req.ID, req.Parent, req.OnEvent, nil}, opts, func(h hookup) (Finished, error) {
		req.ID, req.OnEvent, req.Journal = h.id, h.onEvent, h.journal
		run, err := r.Engine.Start(ctx, req)
		if err != nil {
			return Finished{}, err
		}
		defer run.Close()
		return Finished{Result: run.Wait()}, nil
	})
}

// Ralph is [Runner.Workflow] for a Ralph loop.
func (r Runner) Ralph(ctx context.Context, cfg ralph.Config, req ralph.Request, opts RunOptions) (Finished, error) {
	cfg.Logger = cmp.Or(cfg.Logger, r.Logger)
	return r.run(hookup{req.ID, req.Parent, req.OnEvent, nil}, opts, func(h hookup) (Finished, error) {
		req.ID, req.OnEvent, req.Journal = h.id, h.onEvent, h.journal
		res, err := ralph.Run(ctx, r.Engine, cfg, req)
		return Finished{Result: res.Result, Ralph: &res.Outcome}, err
	})
}

// A hookup is the part of either kind of request that a runner attends to.
type hookup struct {
	id      string
	parent  engine.Parent
	onEvent func(engine.Event)
	journal engine.Journal
}

func (r Runner) run(h hookup, opts RunOptions, play func(hookup) (Finished, error)) (Finished, error) {
	r.Logger = cmp.Or(r.Logger, slog.Default())
	if h.id == "" {
		h.id = engine.NewRunID()
	}
	answers, err := r.openJournal(h, opts.ResumeFrom)
	if err != nil {
		return Finished{}, err
	}
	if answers != nil {
		h.journal = answers
	}
	var recorder *audit.Recorder
	if r.Audit != nil && !opts.Nested {
		recorder = audit.NewRecorder(r.Audit, r.Logger, h.parent, opts.ResumeFrom)
		h.onEvent = both(recorder.OnEvent, h.onEvent)
	}

	recorded := answers != nil && answers.Len() > 0
	fin, err := play(h)
	if recorded && fin.AgentsStarted > 0 && fin.AgentsReplayed == 0 {
		fin.Notes = append(fin.Notes, fmt.Sprintf("nothing of run %s was reused: its first calls were not the same. A call is reused only if its prompt "+
			"and options, the provider, model, permissions and directory, and all that led to it are unchanged", opts.ResumeFrom))
	}
	fin.RunID = h.id
	if answers != nil {
		fin.Resumable = answers.Len() > 0
		if err := answers.Close(); err != nil {
			r.Logger.Warn("cannot close the journal", "run", h.id, "error", err)
		}
	}
	if err != nil {
		return Finished{}, err
	}
	if recorder != nil {
		recorder.Finish(fin.Result, string(cmp.Or(fin.Ralph, &ralph.Outcome{}).Status))
	}
	return fin, nil
}

func (r Runner) openJournal(h hookup, resumeFrom string) (answers *journal.Journal, err error) {
	switch {
	case r.Journals == nil && resumeFrom == "":
		return nil, nil
	case r.Journals == nil:
		err = errors.New("no journal is kept here, so a run cannot be resumed")
	case resumeFrom == "":
		answers, err = r.Journals.Create(h.parent.Tenant, h.id)
	default:
		answers, err = r.Journals.Resume(h.parent.Tenant, resumeFrom, h.id)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok { // the host's paths are not for the model
		r.Logger.Warn("cannot open the journal", "run", h.id, "error", err)
		err = fmt.Errorf("cannot open the journal: %w", pathErr.Err)
	}
	if err != nil {
		return nil, engine.Errorf(engine.ErrInvalidArgument, "%w", err)
	}
	return answers, nil
}

func both(first, second func(engine.Event)) func(engine.Event) {
	if second == nil {
		return first
	}
	return func(e engine.Event) {
		first(e)
		second(e)
	}
}
