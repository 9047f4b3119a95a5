package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/config"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/claude"
	"github.com/corral-run/corral/provider/codex"
	"github.com/corral-run/corral/provider/command"
	"github.com/corral-run/corral/provider/dryrun"
	"github.com/corral-run/corral/provider/openai"
	"github.com/corral-run/corral/provider/worktree"
)

// maxDepth lets an agent start a workflow, but not that workflow's agents.
const maxDepth = 2

// agents is the chosen source, with the settings that it was made from.
type agents struct {
	*settings
	flag        string // that chose it, such as --exec
	provider    engine.Provider
	permissions provider.Permissions
	rehearsal   *dryrun.Provider // set for --dry-run
	dir         string
}

func (a *app) openAgents(opts *options) (*agents, error) {
	if depth := process.Depth(); depth >= maxDepth {
		return nil, fmt.Errorf("this is an agent of a workflow that another agent started (%s=%d), and may not start one more: do the work directly",
			process.DepthVariable, depth)
	}
	s, err := a.loadSettings(opts)
	if err != nil {
		return nil, err
	}
	h := &agents{settings: s}
	if h.flag, err = opts.chosenSource(s.file); err != nil {
		return nil, err
	}
	if h.dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	switch {
	case opts.dryRun:
		h.rehearsal = dryrun.New()
		h.provider = rehearsal{h.rehearsal}
	case opts.exec != "" || opts.provider != "":
		h.provider, err = s.localProvider(opts)
	default:
		h.provider, err = opts.source.Open(a.ctx, a.logger)
	}
	if err != nil {
		return nil, err
	}
	h.permissions = provider.PermissionsOf(h.provider)
	return h, nil
}

var providerFlags = []string{"model", "base-url", "allow-write", "allow-shell"}

// chosenSource requires exactly one source, and no flag that it would ignore.
func (o *options) chosenSource(file *config.File) (flag string, err error) {
	type choice struct {
		flag, operand, help string
		chosen              bool
	}
	choices := []choice{
		{"dry-run", "", "rehearse for free, with placeholder answers", o.dryRun},
		{"exec", "COMMAND", "run a command for each agent", o.exec != ""},
		{"provider", "NAME", "use one of " + strings.Join(file.ProviderNames(), ", "), o.provider != ""},
	}
	if o.flags.Lookup("dry-run") == nil { // a worker's hosts would take placeholders for answers
		choices = choices[1:]
	}
	var inapplicable error
	if o.source != nil {
		operand, help := pflag.UnquoteUsage(o.source.Flags.Lookup(o.source.Flag))
		chosen := o.flags.Changed(o.source.Flag)
		choices = append(choices, choice{o.source.Flag, operand, help, chosen})
		o.source.Flags.VisitAll(func(f *pflag.Flag) {
			if !chosen {
				inapplicable = cmp.Or(inapplicable, o.refuseAny("goes only with --"+o.source.Flag, f.Name))
			}
		})
	}

	var chosen []string
	menu := "choose where agents come from:"
	for _, c := range choices {
		menu += fmt.Sprintf("\n--%-16s %s", c.flag+" "+c.operand, c.help)
		if c.chosen {
			chosen = append(chosen, "--"+c.flag)
		}
	}
	switch {
	case len(chosen) == 0:
		return "", errors.New(menu)
	case len(chosen) > 1:
		return "", fmt.Errorf("%s each choose where agents come from: give only one", strings.Join(chosen, " and "))
	case o.provider == "":
		return chosen[0], cmp.Or(inapplicable, o.refuseAny("goes only with --provider", providerFlags...))
	}
	return chosen[0], inapplicable
}

// localProvider returns the agents of --exec or --provider.
func (s *settings) localProvider(opts *options) (engine.Provider, error) {
	spec, err := s.providerSpec(opts)
	if err != nil {
		return nil, err
	}
	p, err := s.newProvider(spec)
	if err != nil {
		return nil, err
	}
	if s.stateDir == "" {
		return worktree.Wrap(p), nil
	}
	// A kept worktree is someone's work, and a cache folder may be emptied.
	return worktree.WrapIn(p, filepath.Join(s.stateDir, "worktrees")), nil
}

// providerSpec lays the flags over the file's entry.
func (s *settings) providerSpec(opts *options) (config.Provider, error) {
	if opts.exec != "" {
		return config.Provider{Type: config.Exec, Command: opts.exec}, nil
	}
	spec, ok := s.file.Provider(opts.provider)
	if !ok {
		return spec, fmt.Errorf("there is no provider %q; use one of %s", opts.provider, strings.Join(s.file.ProviderNames(), ", "))
	}
	if spec.Type == config.Exec {
		return spec, opts.refuseAny("does not apply to a provider of the type exec", providerFlags...)
	}
	spec.Model = cmp.Or(opts.model, spec.Model)
	spec.BaseURL = cmp.Or(opts.baseURL, spec.BaseURL)
	if opts.flags.Changed("allow-write") {
		spec.AllowWrite = opts.allowWrite
	}
	if opts.flags.Changed("allow-shell") {
		spec.AllowShell = opts.allowShell
	}
	if spec.Type == config.OpenAI && spec.Model == "" {
		return spec, fmt.Errorf("the provider %s needs a model: give --model, or model in the configuration file", opts.provider)
	}
	// A script that names the provider as the user did means this one.
	spec.AllowProviders = append(slices.Clone(spec.AllowProviders), opts.provider)
	return spec, config.CheckURL("--base-url", opts.baseURL)
}

func (s *settings) newProvider(spec config.Provider) (engine.Provider, error) {
	models := provider.Models{Default: spec.Model, Aliases: spec.Aliases, Allowed: spec.AllowModels, Providers: spec.AllowProviders}
	permissions := provider.Permissions{Write: spec.AllowWrite, Shell: spec.AllowShell}
	program := claude.Config{
		Program: spec.Program, BaseURL: spec.BaseURL, APIKeyEnv: spec.APIKeyEnv, SecretEnv: s.secretVariables(),
		Models: models, Permissions: permissions,
	}
	switch spec.Type {
	case config.Claude:
		return claude.New(program)
	case config.Codex:
		return codex.New(codex.Config(program))
	case config.OpenAI:
		return openai.New(openai.Config{
			BaseURL: spec.BaseURL, APIKeyEnv: spec.APIKeyEnv, SecretEnv: s.secretVariables(),
			Models: models, Permissions: permissions,
			MaxTurns: spec.MaxTurns.Int(), RequestTimeout: spec.RequestTimeout.Duration(),
		})
	}
	return command.New(command.Config{Command: spec.Command, MaxOutputBytes: s.limits.AnswerSize.Int()})
}
