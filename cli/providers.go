package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/claude"
	"github.com/corral-run/corral/provider/codex"
	"github.com/corral-run/corral/provider/command"
	"github.com/corral-run/corral/provider/openai"
	"github.com/corral-run/corral/provider/worktree"
)

// localProvider returns the agents of --exec or --provider.
func (s *settings) localProvider(opts *options) (engine.Provider, error) {
	spec, err := s.providerSpec(opts)
	if err != nil {
		return nil, err
	}
	p, err := s.newProvider(spec, opts.personal)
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
	spec.Effort = cmp.Or(opts.effort, spec.Effort)
	spec.AllowCommands = slices.Concat(spec.AllowCommands, opts.allowCommands)
	spec.BaseURL = cmp.Or(opts.baseURL, spec.BaseURL)
	if opts.flags.Changed("allow-write") {
		spec.AllowWrite = opts.allowWrite
	}
	if opts.flags.Changed("allow-shell") {
		spec.AllowShell = opts.allowShell
	}
	if opts.flags.Changed("allow-web") {
		spec.AllowWeb = opts.allowWeb
	}
	if spec.Type == config.OpenAI && spec.AllowWeb {
		return spec, errors.New("--allow-web is for claude and codex, which have web tools of their own")
	}
	if spec.Type == config.OpenAI && spec.Model == "" {
		return spec, fmt.Errorf("the provider %s needs a model: give --model, or model in the configuration file", opts.provider)
	}
	// A script that names the provider as the user did means this one.
	spec.AllowProviders = append(slices.Clone(spec.AllowProviders), opts.provider)
	return spec, provider.CheckBaseURL(spec.BaseURL)
}

func (s *settings) newProvider(spec config.Provider, personal *provider.Personal) (engine.Provider, error) {
	models := provider.Models{
		Default: spec.Model, Aliases: spec.Aliases, Allowed: spec.AllowModels, Providers: spec.AllowProviders,
		Effort: spec.Effort, Prices: map[string]provider.Price{},
	}
	for model, price := range spec.Prices {
		models.Prices[model] = provider.Price(price)
	}
	permissions := provider.Permissions{Write: spec.AllowWrite, Shell: spec.AllowShell, Commands: spec.AllowCommands, Web: spec.AllowWeb}
	program := claude.Config{
		Program: spec.Program, BaseURL: spec.BaseURL, APIKeyEnv: spec.APIKeyEnv, SecretEnv: s.secretVariables(),
		Models: models, Permissions: permissions, Personal: personal,
	}
	switch spec.Type {
	case config.Claude:
		return claude.New(program)
	case config.Codex:
		return codex.New(codex.Config(program))
	case config.OpenAI:
		return openai.New(openai.Config{
			BaseURL: spec.BaseURL, APIKeyEnv: spec.APIKeyEnv, SecretEnv: s.secretVariables(),
			Models: models, Permissions: permissions, Personal: personal,
			API: openai.API(spec.API), MaxTurns: spec.MaxTurns.Int(), RequestTimeout: spec.RequestTimeout.Duration(),
		})
	}
	return command.New(command.Config{Command: spec.Command, MaxOutputBytes: s.limits.AnswerSize.Int()})
}
