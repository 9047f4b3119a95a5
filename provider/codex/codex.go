// Package codex runs each agent as a fresh, headless Codex.
//
// The program loads no configuration, hooks, plugins or MCP servers from the
// user or the repository. It reads files by running commands, so it always has
// a shell; permissions choose the sandbox that those commands run in. Unless
// they include the whole shell, that sandbox holds only the system's programs
// and the agent's directory, less its secrets, and corral runs git for it.
package codex

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/internal/agentproc"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

const keyVariable = "CODEX_API_KEY"

// settings turn off what could run or read outside the sandbox, or start agents
// that we cannot count.
var settings = []string{
	`approval_policy="never"`,
	`analytics.enabled=false`,
	`agents.enabled=false`,
	`project_doc_max_bytes=0`, // the project's notes are in the agent's instructions
	`skills.include_instructions=false`,
	`skills.bundled.enabled=false`,
	`features.multi_agent=false`,
	`features.goals=false`,
	`features.hooks=false`,
	`features.apps=false`,
	`features.plugins=false`,
	`features.skill_mcp_dependency_install=false`,
	`features.shell_snapshot=false`,
	`features.unbounded_connection_retries=false`,
}

// Provider runs Codex.
type Provider struct {
	cli      agentproc.CLI
	key      string
	settings []string
	policy   agentspec.Policy
	trial    trial
}

// New finds the program. It runs nothing yet.
func New(cfg Config) (*Provider, error) {
	cli, err := agentproc.FindCLI(cmp.Or(cfg.Program, "codex"), cfg.APIKeyEnv, cfg.SecretEnv)
	if err != nil {
		return nil, err
	}
	if err := provider.CheckBaseURL(cfg.BaseURL); err != nil {
		return nil, err
	}
	policy := agentspec.Policy{
		Service:     "codex " + cli.Path + " " + cfg.BaseURL,
		Names:       []string{"codex", "openai"},
		Efforts:     agentspec.OpenAIEfforts,
		WebTools:    true,
		Models:      cfg.Models,
		Permissions: cfg.Permissions,
		Personal:    cfg.Personal,
	}
	if err := policy.Check(); err != nil {
		return nil, err
	}
	p := &Provider{cli: cli, key: cmp.Or(cli.Key, secret.FromEnv(keyVariable)), settings: slices.Clone(settings), policy: policy}
	if cfg.BaseURL != "" {
		p.settings = append(p.settings, `model_provider="corral"`, `model_providers.corral.name="corral"`,
			fmt.Sprintf("model_providers.corral.base_url=%q", cfg.BaseURL),
			`model_providers.corral.supports_standalone_web_search=true`) // current models have no other kind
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

// ReadOnly implements [engine.Confiner].
func (p *Provider) ReadOnly(req engine.AgentRequest) bool { return p.policy.ReadOnly(req) }

// Preflight implements [provider.Preflighter].
func (p *Provider) Preflight(req engine.AgentRequest) error {
	if err := p.policy.Preflight(req); err != nil {
		return err
	}
	ctx, quiet := agentspec.InWorktreeOf(context.Background(), req.Parent.Dir), req
	quiet.OnNote = nil // the policy has made its notes
	spec, err := p.policy.Resolve(ctx, quiet)
	if err == nil {
		_, err = p.newAgent(ctx, req, spec)
	}
	return err
}

// Start implements [engine.Provider].
func (p *Provider) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	req = agentproc.Transcribed(req, p.cli.Keys)
	spec, err := p.policy.Resolve(ctx, req)
	if err != nil {
		return nil, err
	}
	a, err := p.newAgent(ctx, req, spec)
	if err != nil {
		return nil, err
	}
	return agentproc.Persist(ctx, req, spec.Permissions.ReadOnly(), func(ctx context.Context) (engine.Child, error) {
		return engine.ChildFunc(func() (engine.AgentResult, error) { return a.work(ctx) }), nil
	})
}

// newAgent refuses a child that the program could not hold to its spec.
func (p *Provider) newAgent(ctx context.Context, req engine.AgentRequest, spec agentspec.Spec) (a *agent, err error) {
	a = &agent{provider: p, req: req, spec: spec}
	if a.tools, err = toolSettings(spec, req.Note); err != nil {
		return nil, err
	}
	if a.dir, err = filepath.EvalSymlinks(spec.Dir); err != nil {
		return nil, err
	}
	if a.confined() {
		a.systemRules, err = p.trial.pass(ctx, p.cli)
	}
	return a, err
}
