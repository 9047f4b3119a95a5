package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/mcpserver"
)

// loopOptions are the flags of a command that can run the Ralph loop.
type loopOptions struct {
	options
	maxRounds     config.Count
	verify        string
	verifyTimeout config.Duration
}

func (o *loopOptions) addLoopFlags() {
	o.flags.Var(&o.maxRounds, "max-rounds", "the most rounds of a Ralph loop (default 64)")
	o.text(&o.verify, "verify", "accept a Ralph worker's claim to have finished only if `COMMAND` succeeds")
	o.flags.Var(&o.verifyTimeout, "verify-timeout", "the check's running time (default 10m)")
}

func (o *loopOptions) checkLoopFlags() error {
	if o.verify == "" {
		return o.refuseAny("goes only with --verify", "verify-timeout")
	}
	if o.dryRun {
		return o.refuseAny("does not go with --dry-run, which runs nothing real", "verify")
	}
	return nil
}

// loop is Ralph's settings for runs that may start maxAgents, one to a round.
func (o *loopOptions) loop(s *settings, maxAgents int) ralph.Config {
	file := s.file.Ralph
	cfg := ralph.Config{
		MaxRounds:       cmp.Or(o.maxRounds.Int(), min(cmp.Or(file.MaxRounds.Int(), mcpserver.DefaultMaxRounds), maxAgents)),
		MaxHandoffChars: file.MaxHandoffChars.Int(),
		VerifyTimeout:   cmp.Or(o.verifyTimeout, file.VerifyTimeout).Duration(),
	}
	if o.verify != "" {
		cfg.Verify = ralph.CommandCheck(o.verify, s.secretVariables()...)
	}
	return cfg
}

func (a *app) ralphCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ralph OBJECTIVE",
		Short: "Work towards an objective with a fresh agent in every round",
		Long: `Work towards an objective in this directory, with a fresh agent in every round,
until one reports that the work is complete or blocked, or the rounds run out.`,
		Example: `  corral ralph 'Make the tests pass' --provider claude --allow-write --allow-shell --verify 'go test ./...'`,
		Args:    operands(1, 1, "give one objective, in quotes"),
	}
	opts := &loopOptions{options: options{flags: cmd.Flags()}}
	opts.addLoopFlags()
	opts.addSingleRunFlags(a)
	cmd.RunE = func(_ *cobra.Command, args []string) error { return a.runRalph(args[0], opts) }
	return cmd
}

func (a *app) runRalph(objective string, opts *loopOptions) error {
	if err := opts.checkLoopFlags(); err != nil {
		return err
	}
	opts.personally("")
	h, err := a.openHost(&opts.options, func(s *settings) engine.Config {
		cfg := s.singleRunEngine()
		// Rounds that were asked for are not held to the default cap on agents.
		cfg.Limits.MaxAgents = cmp.Or(cfg.Limits.MaxAgents, opts.maxRounds.Int(), s.file.Ralph.MaxRounds.Int())
		return cfg
	})
	if err != nil {
		return err
	}
	defer h.close()
	if h.permissions.ReadOnly() && h.rehearsal == nil {
		a.console.Printf("These agents cannot write, so the loop can only read and report. %s", opts.howToAllowWriting())
	}
	loop := &runs.Loop{Objective: objective, Config: opts.loop(h.settings, h.engine.Limits().MaxAgents)}
	return a.perform(h, &opts.options, nil, runs.Request{Loop: loop})
}

func (o *options) howToAllowWriting() string {
	if o.provider == "" {
		return "Workers need --allow-write to change files."
	}
	return "Give --allow-write to let them change files, and --allow-shell to let them run commands."
}
