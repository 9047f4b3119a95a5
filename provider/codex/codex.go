// Package codex runs each agent as a fresh, headless Codex.
//
// The program loads no configuration, hooks, plugins or MCP servers from the
// user or the repository. It reads files by running commands, so it always has
// a shell; permissions choose the sandbox that those commands run in.
package codex

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/agentproc"
	"github.com/corral-run/corral/internal/agentspec"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider"
)

const keyVariable = "CODEX_API_KEY"

// settings turn off what could run outside the sandbox, start agents that we
// cannot count, or show the key to a command.
var settings = []string{
	`approval_policy="never"`,
	`web_search="disabled"`,
	`analytics.enabled=false`,
	`agents.enabled=false`,
	`features.multi_agent=false`,
	`features.goals=false`,
	`features.hooks=false`,
	`features.apps=false`,
	`features.plugins=false`,
	`features.skill_mcp_dependency_install=false`,
	`features.shell_snapshot=false`,
	`features.unbounded_connection_retries=false`,
	`shell_environment_policy.exclude=["` + keyVariable + `","RUST_LOG"]`,
}

// Provider runs Codex.
type Provider struct {
	cli      agentproc.CLI
	key      string
	settings []string
	policy   agentspec.Policy
}

// New finds the program. It runs nothing yet.
func New(cfg Config) (*Provider, error) {
	cli, err := agentproc.FindCLI(cmp.Or(cfg.Program, "codex"), cfg.APIKeyEnv, cfg.SecretEnv)
	if err != nil {
		return nil, err
	}
	if err := agentspec.CheckBaseURL(cfg.BaseURL); err != nil {
		return nil, err
	}
	p := &Provider{cli: cli, key: cmp.Or(cli.Key, secret.FromEnv(keyVariable)), settings: slices.Clone(settings), policy: agentspec.Policy{
		Service:     "codex " + cli.Path + " " + cfg.BaseURL,
		Names:       []string{"codex", "openai"},
		Efforts:     agentspec.OpenAIEfforts,
		WebTools:    true,
		Models:      cfg.Models,
		Permissions: cfg.Permissions,
		Personal:    cfg.Personal,
	}}
	if cfg.BaseURL != "" {
		p.settings = append(p.settings, `model_provider="corral"`, `model_providers.corral.name="corral"`,
			fmt.Sprintf("model_providers.corral.base_url=%q", cfg.BaseURL))
		if p.key != "" {
			p.settings = append(p.settings, `model_providers.corral.env_key="`+keyVariable+`"`)
		}
	}
	return p, nil
}

// Capabilities implements [engine.Provider].
func (p *Provider) Capabilities() engine.Capabilities { return p.policy.Capabilities() }

// Permissions is the most that a child may do.
func (p *Provider) Permissions() provider.Permissions { return p.policy.Permissions }

// Identify implements [engine.Identifier].
func (p *Provider) Identify(req engine.AgentRequest) (string, error) { return p.policy.Identify(req) }

// Preflight implements [provider.Preflighter].
func (p *Provider) Preflight(req engine.AgentRequest) error { return p.policy.Preflight(req) }

// Start implements [engine.Provider].
func (p *Provider) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	spec, err := p.policy.Resolve(ctx, req)
	if err != nil {
		return nil, err
	}
	output := &stream{meter: agentproc.Meter{Report: req.ReportUsage}, schema: req.Schema}
	call := agentproc.Call{
		Args:   p.arguments(spec),
		Dir:    spec.Dir,
		Prompt: req.Prompt,
		Env:    []string{"RUST_LOG=error," + usageLog + "=info", "NO_COLOR=1"},
		Reader: output,
	}
	if p.key != "" {
		call.Env = append(call.Env, keyVariable+"="+p.key)
	}
	if spec.Instructions != "" {
		call.Prompt = spec.Instructions + "\n\nYour task:\n" + call.Prompt
	}
	if req.Schema != nil {
		call.Prompt += "\n\nYour final message must be one JSON value, and nothing else, that satisfies this JSON Schema:\n" + string(req.Schema)
		if strict, ok := strictSchema(req.Schema); ok {
			if call.Scratch, err = agentproc.Scratch(strict); err != nil {
				return nil, err
			}
			call.Args, output.strict = append(call.Args, "--output-schema="+call.Scratch), true
		}
	}
	call.Args = append(call.Args, "-") // the prompt is on standard input
	return p.cli.Start(ctx, call)
}

// arguments joins each value to its flag, so that no value can become one.
func (p *Provider) arguments(spec agentspec.Spec) []string {
	args := []string{"exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules"}
	for _, setting := range p.settings {
		args = append(args, "--config="+setting)
	}
	if spec.Permissions.Write {
		args = append(args, "--sandbox=workspace-write", fmt.Sprintf("--config=sandbox_workspace_write.network_access=%t", spec.Permissions.Shell))
	} else {
		args = append(args, "--sandbox=read-only")
	}
	if spec.Model != "" {
		args = append(args, "--model="+spec.Model)
	}
	if spec.Effort != "" {
		args = append(args, fmt.Sprintf("--config=model_reasoning_effort=%q", spec.Effort))
	}
	return args
}
