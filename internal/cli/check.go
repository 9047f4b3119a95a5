package cli

import (
	"context"
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/progress"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Check workflows without running them",
		Long: `Make the checks that run makes before it starts: the header, the meta and the syntax.
Every file is reported. The exit status is 2 if run would refuse any of them.`,
		Args: operands(1, math.MaxInt, "give the workflows to check"),
	}
	opts := &options{flags: cmd.Flags()}
	opts.addConfigFlag()
	cmd.RunE = func(_ *cobra.Command, operands []string) error { return a.check(operands, opts) }
	return cmd
}

func (a *app) check(operands []string, opts *options) error {
	if err := checkOneStdin(operands); err != nil {
		return err
	}
	s, err := a.loadSettings(opts)
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	eng, err := a.newEngine(s.singleRunEngine())
	if err != nil {
		return err
	}
	defer eng.Close()

	status := exitCompleted
	for _, operand := range operands {
		w, err := a.loadWorkflow(operand, dir, eng.Limits())
		if err == nil {
			err = eng.Check(a.ctx, w)
		}
		if a.ctx.Err() != nil {
			return context.Cause(a.ctx)
		}
		name := progress.Line(operand, math.MaxInt)
		if err != nil {
			a.console.Printf("%s: %s", name, progress.Block(err.Error()))
			status = exitRefused
		} else if err := a.print(fmt.Appendf(nil, "%s: ok (%s dialect)\n", name, dialectNames[w.Dialect])); err != nil {
			return err
		}
	}
	return exitStatus(status)
}

var dialectNames = []string{engine.Standard: "standard", engine.ClaudeCode: "claude-code"}
