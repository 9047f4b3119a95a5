package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/runs"
)

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Continue a run, without paying for the same answers again",
		Long: `Continue a run, from any directory, with the script, args, directory and flags that it had.
Flags that are given now override those.

An interrupted run goes on under its own id. One that has ended is tried again under
a new id, and keeps its answers. For one that is still going, this is wait.`,
		Example: `  corral resume 3f9a
  corral resume 3f9a --budget 2000000 --detach`,
		Args: operands(1, 1, "give the id of one run"),
	}
	opts := &runOptions{}
	opts.flags = cmd.Flags()
	opts.addScriptFlags()
	opts.addLoopFlags()
	opts.addSingleRunFlags(a)
	opts.addTenantFlag()
	for _, name := range unresumableFlags {
		_ = opts.flags.MarkHidden(name)
	}
	cmd.RunE = a.detachable(&opts.options, func(id string) error { return a.resume(id, opts) })
	return cmd
}

// unresumableFlags are those of run that make no sense for resume.
var unresumableFlags = []string{"resume", "dry-run", "no-journal"}

func (a *app) resume(id string, opts *runOptions) error {
	if err := opts.refuseAny("does not go with resume", unresumableFlags...); err != nil {
		return err
	}
	return a.withRuns(&opts.options, func(r *records) error {
		rec, err := r.Find(a.ctx, opts.tenant, id)
		if err == nil && !rec.State.Live() {
			if err = a.restart(r, rec.RunID, opts); !errors.Is(err, runs.ErrInUse) {
				return err
			}
			// Someone else may have resumed it a moment sooner.
			if now, findErr := r.Find(a.ctx, opts.tenant, rec.RunID); findErr == nil && rec.State == runs.Interrupted && now.State != runs.Interrupted {
				rec, err = now, nil
			}
		}
		if err != nil {
			return err
		}
		if rec.State.Live() {
			a.console.Printf("Run %s is still going, and keeps the flags that it has.", rec.RunID)
		}
		if a.detached != nil {
			return a.letGo(rec.RunID)
		}
		return a.wait(r, rec, &opts.options)
	})
}

// restart recovers or retries a run that is not live.
func (a *app) restart(r *records, id string, opts *runOptions) error {
	req, err := r.Request(a.ctx, opts.tenant, id)
	if err != nil {
		return err
	}
	if err := opts.takeOver(&req); err != nil {
		return fmt.Errorf("cannot resume run %q: %w", id, err)
	}
	// The configuration that it had may name another state folder by now.
	opts.stateDir, opts.resume = r.stateDir, id
	h, err := a.openSingleHost(&opts.loopOptions, req.Loop != nil)
	if err != nil {
		return err
	}
	defer h.close()
	if opts.tenant != "" {
		if t, ok := h.file.Tenants[opts.tenant]; !ok || t.Dir != req.Parent.Dir {
			return fmt.Errorf("cannot resume run %q: the configuration has no tenant %q in %s", id, opts.tenant, req.Parent.Dir)
		}
		hide(h.file.TokenVariables())
	}
	if err := a.readInputs(&req.Request, opts, h.engine.Limits()); err != nil {
		return err
	}
	return a.perform(h, &opts.loopOptions, opts.inputs(), req)
}

// takeOver gives the options what a stored request was launched with, and takes
// from the request what the flags override.
func (o *runOptions) takeOver(req *runs.Request) error {
	l, err := parseLaunch(req.Host)
	if err != nil {
		return err
	}
	if _, err := os.Stat(req.Parent.Dir); err != nil {
		return fmt.Errorf("its directory: %w", err)
	}
	if req.Loop == nil {
		err = o.refuseAny("is for a Ralph loop, and this is a workflow", loopFlags...)
	} else {
		err = o.refuseAny("is for a workflow, and this is a Ralph loop", "args", "meta", "allow-failures")
	}
	if err != nil {
		return err
	}
	// A model's call may have lowered these. They stay so, unless the user says otherwise.
	if o.flags.Changed("budget") || req.Parent.ID == commandLine {
		req.TokenBudget = 0
	}
	if o.flags.Changed("max-agents") {
		req.MaxAgents = nil
	}
	if o.flags.Changed("max-rounds") {
		req.Loop.MaxRounds = nil
	}
	req.OtherAgents = slices.ContainsFunc(o.sourceFlags(), o.flags.Changed)
	if req.Parent.Tenant == "" {
		o.personally(l.Workflow)
	}
	return o.restore(l)
}
