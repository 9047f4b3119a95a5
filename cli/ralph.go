package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
)

// loopOptions are the flags of a command that can run the Ralph loop.
type loopOptions struct {
	options
	maxRounds     config.Count
	retries       uint16
	verify        string
	verifyTimeout config.Duration
}

var loopFlags = []string{"max-rounds", "retries", "verify", "verify-timeout"}

func (o *loopOptions) addLoopFlags() {
	o.flags.Var(&o.maxRounds, "max-rounds", "the most rounds of a Ralph loop (default 64)")
	o.flags.Uint16Var(&o.retries, "retries", 0, "try a Ralph round again up to `N` times if its agent fails (default 2)")
	o.text(&o.verify, "verify", "accept an agent's claim to have finished only if `COMMAND` succeeds")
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
	cfg := ralph.Unattended()
	cfg.MaxRounds = cmp.Or(o.maxRounds.Int(), min(cmp.Or(file.MaxRounds.Int(), cfg.MaxRounds), maxAgents))
	cfg.MaxHandoffChars, cfg.VerifyTimeout = file.MaxHandoffChars.Int(), cmp.Or(o.verifyTimeout, file.VerifyTimeout).Duration()
	cfg.RemoteWorkspace = o.source != nil && o.flags.Changed(o.source.Flag)
	if o.flags.Changed("retries") {
		cfg.Retries = int(o.retries)
	} else if file.Retries != nil {
		cfg.Retries = int(*file.Retries)
	}
	if o.verify != "" {
		cfg.Verify = ralph.CommandCheck(o.verify, secret.NewKeys("", s.secretVariables()...).Variables()...) // it runs what agents wrote
	}
	return cfg
}

func (a *app) ralphCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ralph OBJECTIVE",
		Short: "Work towards an objective with a fresh agent in every round",
		Long: `Work towards an objective in this directory, with a fresh agent in every round,
until one reports that the work is complete or blocked, the work stalls, or the rounds run out.`,
		Example: `  corral ralph 'Make the tests pass' --provider claude --allow-write --allow-shell --verify 'go test ./...'`,
		Args:    operands(1, 1, "give one objective, in quotes"),
	}
	opts := &loopOptions{options: options{flags: cmd.Flags()}}
	opts.addLoopFlags()
	opts.addSingleRunFlags(a)
	cmd.RunE = a.detachable(&opts.options, func(objective string) error { return a.runRalph(objective, opts) })
	return cmd
}

func (a *app) runRalph(objective string, opts *loopOptions) error {
	opts.personally("")
	h, err := a.openSingleHost(opts, true)
	if err != nil {
		return err
	}
	defer h.close()
	return a.perform(h, opts, nil, runs.Request{Loop: &runs.Loop{Objective: objective}})
}

func (o *options) howToAllowWriting() string {
	if o.provider == "" {
		return "Workers need --allow-write to change files."
	}
	return "Give --allow-write to let them change files, and --allow-shell to let them run commands."
}
