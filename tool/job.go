package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// A job is one call of a tool, on its way from arguments to an answer.
type job struct {
	cfg      *Config
	manager  *runs.Manager
	call     Call
	in       *input
	maxChars int      // of the answer's text
	notes    []string // for the answer
	// untilAsked ends a wait at a question even if there is nobody to ask.
	untilAsked bool

	// What the model asked of the run, besides its script or objective.
	resumeFrom string
	background bool
	budget     int64
	rounds     *int
}

// caller makes a tool's Call out of what the tool does. An error of that is a refusal.
func (c *Config) caller(maxChars int, do func(*job, context.Context) (Result, error)) func(context.Context, Call) Result {
	manager, fault := c.Runner.manager()
	return func(ctx context.Context, call Call) (res Result) {
		in, err := readInput(call.Input)
		if err = cmp.Or(fault, err); err == nil {
			res, err = do(&job{cfg: c, manager: manager, call: call, in: in, maxChars: maxChars}, ctx)
		}
		if err != nil {
			res = Refused(err)
		}
		res.Text = fit(res.Text, maxChars)
		return res
	}
}

// readRunArguments reads those that workflow and ralph share.
func (j *job) readRunArguments() {
	j.resumeFrom, j.background = j.in.text("resumeFromRunId"), j.in.flag("run_in_background")
	j.budget, _ = j.in.count("tokenBudget", 1)
	if hosts := j.cfg.TokenBudget; hosts > 0 && j.budget > hosts {
		j.in.complain("tokenBudget is %d; at most %d is allowed here", j.budget, hosts)
	}
	if j.background && (!j.cfg.KeepsRuns() || j.call.Nested) {
		j.in.complain("a run cannot be left in the background here, so leave out run_in_background")
	}
}

// start runs a script or an objective that the model gave.
func (j *job) start(ctx context.Context, req runs.Request) (Result, error) {
	if j.resumeFrom != "" {
		if _, err := j.cfg.findEarlier(ctx, j.resumeFrom); err != nil {
			return Result{}, err
		}
	}
	req.Parent, req.ResumeFrom = j.cfg.Parent, j.resumeFrom
	return j.play(ctx, req)
}

// goOn goes on with a stored run, which must be one of the named tool's. That
// matters because a client approves each tool by itself, and only ralph runs a check.
func (j *job) goOn(ctx context.Context, toolName string) (Result, error) {
	rec, err := j.cfg.findEarlier(ctx, j.resumeFrom)
	if err != nil {
		return Result{}, err
	}
	if rec.State.Live() && rec.Parent.Dir == j.cfg.Parent.Dir {
		return j.join(ctx, rec)
	}
	req, err := j.manager.Request(ctx, j.cfg.Parent.Tenant, rec.RunID)
	if err != nil {
		return Result{}, err
	}
	startedBy := workflowName
	if req.Loop != nil {
		startedBy = ralphName
	}
	if startedBy != toolName {
		return Result{}, engine.Errorf(engine.ErrInvalidArgument, "resume run %q with the %s tool, which started it", rec.RunID, startedBy)
	}
	res, err := j.play(ctx, req)
	if errors.Is(err, runs.ErrInUse) && rec.State == runs.Interrupted { // someone else may have recovered it just now
		if rec, findErr := j.cfg.find(ctx, rec.RunID); findErr == nil && rec.State.Live() {
			return j.join(ctx, rec)
		}
	}
	return res, err
}

// join answers for a run that is live already. It is not this call's to cancel.
func (j *job) join(ctx context.Context, rec runs.Record) (Result, error) {
	if j.budget > 0 || j.rounds != nil {
		j.notes = append(j.notes, "The run was still going, so it kept its own limits.")
	}
	patience := cmp.Or(j.cfg.Timeout, forever)
	if j.background {
		patience = 0
	}
	j.untilAsked = true
	return j.await(ctx, rec, patience, j.answer)
}

// rejoin goes on with a call that was left to ask a person.
func (j *job) rejoin(ctx context.Context) (Result, error) {
	rec, err := j.cfg.find(ctx, j.call.Continue)
	if err != nil {
		return Result{}, err
	}
	return j.join(ctx, rec)
}

// prepare gives a request the host's settings, and those that the model may choose.
// It reports false for one of another tenant or directory.
func (j *job) prepare(req *runs.Request) bool {
	if !j.cfg.Prepare(req) {
		return false
	}
	req.TokenBudget, req.Nested = cmp.Or(j.budget, req.TokenBudget), j.call.Nested
	if j.rounds != nil {
		req.Loop.MaxRounds = j.rounds
	}
	return true
}

func (j *job) play(ctx context.Context, req runs.Request) (Result, error) {
	if !j.prepare(&req) {
		return Result{}, noSuchRun(req.ResumeFrom)
	}
	if j.background {
		id, err := j.manager.Start(ctx, req)
		return j.inBackground(id), j.forModel(err)
	}
	fin, left, err := j.run(ctx, req)
	if err != nil {
		return Result{}, j.forModel(err)
	} else if left {
		return j.look(ctx, fin.RunID, j.answer)
	}
	res := j.answer(fin)
	res.Run = fin
	return res, nil
}

func (j *job) run(ctx context.Context, req runs.Request) (fin Finished, left bool, err error) {
	if req.Loop == nil && j.cfg.mayAsk() {
		return j.runAsking(ctx, req)
	}
	req.OnEvent, req.OnEntry = j.call.OnEvent, j.call.OnEntry
	fin, err = j.manager.Run(ctx, req)
	return fin, false, err
}

// forModel words a manager's refusal, which may be nil.
func (j *job) forModel(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok { // the host's paths are not for the model
		cmp.Or(j.cfg.Runner.Logger, slog.Default()).Warn("cannot store a run", "error", err)
		return engine.Errorf(engine.ErrInvalidArgument, "cannot store the run: %w", pathErr.Err)
	}
	if errors.Is(err, runs.ErrInUse) {
		return fmt.Errorf("%w; find that run with the runs tool, and wait for it or cancel it", err)
	}
	return err
}
