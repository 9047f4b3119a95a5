// Package claude runs each agent as a fresh, headless Claude Code.
//
// The program loads no settings, hooks, plugins or MCP servers from the user
// or the repository, and its file tools stay in the parent's directory.
package claude

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/agentproc"
	"github.com/corral-run/corral/internal/agentspec"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider"
)

// loginVariables are the credentials that Claude Code reads.
var loginVariables = []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}

// Provider runs Claude Code.
type Provider struct {
	cli     agentproc.CLI
	baseURL string
	policy  agentspec.Policy
}

// New finds the program. It runs nothing yet.
func New(cfg Config) (*Provider, error) {
	cli, err := agentproc.FindCLI(cmp.Or(cfg.Program, "claude"), cfg.APIKeyEnv, cfg.SecretEnv)
	if err != nil {
		return nil, err
	}
	// cmd.exe would read a script's schema as commands.
	if ext := strings.ToLower(filepath.Ext(cli.Path)); ext == ".cmd" || ext == ".bat" {
		return nil, fmt.Errorf("%s is a batch file, which cannot take arguments safely; configure the path of claude.exe", cli.Path)
	}
	if err := agentspec.CheckBaseURL(cfg.BaseURL); err != nil {
		return nil, err
	}
	return &Provider{cli: cli, baseURL: cfg.BaseURL, policy: agentspec.Policy{
		Service:      fmt.Sprint("claude ", cli.Path, " ", inheritedChoices(cfg.BaseURL)),
		Names:        []string{"claude", "anthropic"},
		Efforts:      []string{"low", "medium", "high", "xhigh", "max"},
		ClaudeModels: true,
		WebTools:     true,
		Models:       cfg.Models,
		Permissions:  cfg.Permissions,
		Personal:     cfg.Personal,
	}}, nil
}

// inheritedChoices is the service and default model, which claude may take from its environment.
func inheritedChoices(baseURL string) []string {
	choices := []string{os.Getenv("ANTHROPIC_MODEL"), os.Getenv("CLAUDE_CODE_USE_BEDROCK"), os.Getenv("CLAUDE_CODE_USE_VERTEX")}
	if u, err := url.Parse(cmp.Or(baseURL, os.Getenv("ANTHROPIC_BASE_URL"))); err == nil {
		choices = append(choices, u.Host+u.Path) // the rest could hold a secret
	}
	return choices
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
	call := agentproc.Call{
		Args:   arguments(spec),
		Dir:    spec.Dir,
		Prompt: req.Prompt,
		Login:  loginVariables,
		// Set from outside, it would override --effort.
		Env:    []string{"CLAUDE_CODE_EFFORT_LEVEL=" + spec.Effort},
		Reader: newStream(req),
	}
	if strings.HasPrefix(strings.TrimSpace(req.Prompt), "/") { // or it would be read as a slash command
		call.Prompt = "Your task:\n" + req.Prompt
	}
	if req.Schema != nil {
		schema := acceptedSchema(req.Schema)
		if limit := agentproc.MaxArgumentBytes(); len(schema) > limit {
			return nil, engine.Errorf(engine.ErrUnsupportedSchema, "the schema is %d bytes, and claude takes %d; use a smaller one", len(schema), limit)
		}
		call.Args = append(call.Args, "--json-schema="+schema)
	}
	if p.baseURL != "" {
		call.Env = append(call.Env, "ANTHROPIC_BASE_URL="+p.baseURL)
	}
	if p.cli.Key != "" {
		call.Login, call.Env = nil, append(call.Env, "ANTHROPIC_API_KEY="+p.cli.Key)
	}
	if spec.Permissions.Shell {
		// Claude Code runs this file before each command.
		if call.Scratch, err = agentproc.Scratch([]byte("unset " + strings.Join(loginVariables, " ") + "\n")); err != nil {
			return nil, err
		}
		call.Env = append(call.Env, "CLAUDE_ENV_FILE="+call.Scratch)
	}
	return p.cli.Start(ctx, call)
}

// arguments joins each value to its flag, so that no value can become one.
func arguments(spec agentspec.Spec) []string {
	var granted, denied []string
	if spec.Permissions.Write {
		granted = append(granted, "Edit", "Write")
	}
	if spec.Permissions.Shell {
		granted = append(granted, "Bash")
	}
	for _, pattern := range secret.FilePatterns {
		denied = append(denied, "Read(**/"+pattern+")", "Read(**/"+pattern+"/**)")
	}
	args := []string{
		"--print", "--output-format=stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence",
		"--restricted", "--strict-mcp-config", "--disable-slash-commands", "--permission-mode=dontAsk",
		"--tools=" + strings.Join(append([]string{"Read", "Glob", "Grep"}, granted...), ","),
		"--disallowedTools=" + strings.Join(denied, ","),
	}
	for _, flag := range [][2]string{
		{"--allowedTools", strings.Join(granted, ",")},
		{"--model", spec.Model},
		{"--effort", spec.Effort},
		{"--append-system-prompt", spec.Instructions},
	} {
		if flag[1] != "" {
			args = append(args, flag[0]+"="+flag[1])
		}
	}
	return args
}
