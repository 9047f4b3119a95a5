package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Check workflows without running them",
		Long: `Make the checks that run makes before it starts: the header, the meta and the syntax.
With --provider, also rehearse each workflow for free, and report what that provider
would refuse (models, agent types) and what its agents would lack (tools).
Every file is reported. The exit status is 2 if run would refuse any of them.`,
		Args: operands(1, math.MaxInt, "give the workflows to check"),
	}
	opts := &runOptions{}
	opts.flags = cmd.Flags()
	opts.addProviderFlags()
	opts.text(&opts.args, "args", "the args to rehearse with, as `JSON|TEXT|@FILE`")
	opts.addConfigFlag()
	cmd.RunE = func(_ *cobra.Command, operands []string) error { return a.check(operands, opts) }
	return cmd
}

func (a *app) check(operands []string, opts *runOptions) error {
	if err := checkOneStdin(append(opts.inputs(), operands...)); err != nil {
		return err
	}
	if opts.provider == "" {
		if err := opts.refuseAny("goes only with --provider", append([]string{"args"}, providerFlags...)...); err != nil {
			return err
		}
	}
	s, err := a.loadSettings(&opts.options)
	if err != nil {
		return err
	}
	set := s.openFunctions()
	defer set.Close()
	req := engine.Request{Parent: engine.Parent{ID: commandLine}, Ask: true}
	if req.Parent.Dir, err = os.Getwd(); err != nil {
		return err
	}
	eng, err := a.newEngine(s.singleRunEngine())
	if err != nil {
		return err
	}
	defer eng.Close()
	if req.Args, err = a.readArgs(opts.args, eng.Limits().ArgsBytes); err != nil {
		return err
	}

	status := exitCompleted
	for _, operand := range operands {
		opts.personally(fileOf(operand))
		req.Workflows = opts.workflows(req.Parent.Dir)
		w, err := a.loadWorkflow(operand, req.Workflows, eng.Limits())
		if err == nil {
			err = eng.Check(a.ctx, w)
		}
		var notes []string
		if err == nil && opts.provider != "" {
			a.describeFunctions(set, req.Parent.Dir, namedIn(w.Script))
			req.Meta, req.Script, req.Dialect, req.Functions = w.Meta, w.Script, w.Dialect, set.Functions("")
			notes, err = a.preflight(s, &opts.options, req)
		}
		if a.ctx.Err() != nil {
			return context.Cause(a.ctx)
		}
		name := progress.Line(operand, math.MaxInt)
		for _, note := range notes {
			a.console.Printf("%s: note: %s", name, progress.Block(note))
		}
		if err != nil {
			a.console.Printf("%s: %s", name, progress.Block(err.Error()))
			status = exitRefused
		} else if err := a.print(fmt.Appendf(nil, "%s: ok (%s dialect)\n", name, dialectNames[w.Dialect])); err != nil {
			return err
		}
	}
	return exitStatus(status)
}

// preflight rehearses a request in the provider's place. Its error is one that a
// real run would end with. Any other may be the placeholders' fault, and is a note.
func (a *app) preflight(s *settings, opts *options, req engine.Request) (notes []string, err error) {
	agents, err := s.localProvider(opts)
	if err != nil {
		return nil, err
	}
	cfg := s.singleRunEngine()
	cfg.Providers = map[string]engine.Provider{"--provider": dryrun.StandIn(agents)}
	eng, err := a.newEngine(cfg)
	if err != nil {
		return nil, err
	}
	notes = supplyArgs(a.ctx, &req)
	run, err := eng.Start(a.ctx, req)
	if err != nil {
		return notes, err
	}
	defer run.Close()
	res := run.Wait()
	notes = append(append(notes, res.Notes...), otherRefusals(a.ctx, req, agents, res.Err)...)
	for _, lost := range res.Errors {
		notes = append(notes, "in the rehearsal, "+lost.String())
	}
	for _, code := range []error{engine.ErrUnsupportedOption, engine.ErrUnsupportedSchema, engine.ErrAgentStart, fs.ErrNotExist} {
		if errors.Is(res.Err, code) {
			return notes, res.Err
		}
	}
	if res.Err != nil {
		notes = append(notes, fmt.Sprintf("the rehearsal stopped early, so later calls were not checked: %v", res.Err))
	}
	return notes, nil
}

var dialectNames = []string{engine.Standard: "standard", engine.ClaudeCode: "claude-code"}
