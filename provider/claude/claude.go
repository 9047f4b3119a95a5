// Package claude runs each agent as a fresh, headless Claude Code.
//
// The program loads no settings, hooks, plugins or MCP servers from the user
// or the repository. It must ask corral before it touches a file. Its searches,
// and its commands unless it has the whole shell, are not its own at all: corral
// offers tools of the same names, and carries them out.
package claude

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/internal/agentproc"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// anthropicLogin are the variables that a configured key replaces.
var anthropicLogin = []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN"}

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
	if err := provider.CheckBaseURL(cfg.BaseURL); err != nil {
		return nil, err
	}
	policy := agentspec.Policy{
		Service:      fmt.Sprint("claude ", cli.Path, " ", inheritedChoices(cfg.BaseURL)),
		Names:        []string{"claude", "anthropic"},
		Efforts:      []string{"low", "medium", "high", "xhigh", "max"},
		ClaudeModels: true,
		WebTools:     true,
		Models:       cfg.Models,
		Permissions:  cfg.Permissions,
		Personal:     cfg.Personal,
	}
	if err := policy.Check(); err != nil {
		return nil, err
	}
	return &Provider{cli: cli, baseURL: cfg.BaseURL, policy: policy}, nil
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

// ReadOnly implements [engine.Confiner].
func (p *Provider) ReadOnly(req engine.AgentRequest) bool { return p.policy.ReadOnly(req) }

// Preflight implements [provider.Preflighter].
func (p *Provider) Preflight(req engine.AgentRequest) error { return p.policy.Preflight(req) }

// Start implements [engine.Provider].
func (p *Provider) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	req = agentproc.Transcribed(req, p.cli.Keys)
	spec, err := p.policy.Resolve(ctx, req)
	if err != nil {
		return nil, err
	}
	tools, err := openToolbox(spec, p.cli.Keys, req.Note)
	if err != nil {
		return nil, err
	}
	s := newSession(ctx, req, spec, tools)
	call, err := p.call(req, spec, tools)
	if err == nil {
		err = s.start(p.cli, call)
	}
	if err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

// switches are the settings that Claude Code takes only from its environment.
var switches = []string{
	// Corral's tools get the plain names that models know, such as Bash.
	"CLAUDE_AGENT_SDK_MCP_NO_PREFIX=1",
	// These would put a file, the state of git or the user's notes in the prompt, unchecked.
	"CLAUDE_CODE_DISABLE_FILE_MENTIONS=1", "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
	// An agent that ends its turn to wait for one would seem to have answered.
	"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
	// Or some errors would make it switch to a model that nobody chose.
	"CLAUDE_CODE_NO_MODEL_FALLBACK=1",
	// Or it would give up on a limit of over a minute, and not say when that lifts.
	"CLAUDE_CODE_RETRY_WATCHDOG=1",
}

func (p *Provider) call(req engine.AgentRequest, spec agentspec.Spec, tools *toolbox) (call agentproc.Call, err error) {
	call = agentproc.Call{
		Args:  arguments(spec, tools.builtIn),
		Dir:   spec.Dir,
		Login: secret.ClaudeLogin(),
		// Set from outside, it would override --effort.
		Env: append([]string{"CLAUDE_CODE_EFFORT_LEVEL=" + spec.Effort}, switches...),
	}
	if req.Schema != nil {
		schema := acceptedSchema(req.Schema)
		if limit := agentproc.MaxArgumentBytes(); len(schema) > limit {
			return call, engine.Errorf(engine.ErrUnsupportedSchema, "the schema is %d bytes, and claude takes %d; use a smaller one", len(schema), limit)
		}
		call.Args = append(call.Args, "--json-schema="+schema)
	}
	if p.baseURL != "" {
		call.Env = append(call.Env, "ANTHROPIC_BASE_URL="+p.baseURL)
	}
	if p.cli.Key != "" {
		call.Login = slices.DeleteFunc(call.Login, func(name string) bool { return slices.Contains(anthropicLogin, name) })
		call.Env = append(call.Env, "ANTHROPIC_API_KEY="+p.cli.Key)
	}
	if spec.Commands.Unrestricted() {
		// Claude Code runs this file before each command.
		call.Scratch, err = agentproc.Scratch([]byte("unset " + strings.Join(secret.ClaudeLogin(), " ") + "\n"))
		call.Env = append(call.Env, "CLAUDE_ENV_FILE="+call.Scratch)
	}
	return call, err
}

// arguments joins each value to its flag, so that no value can become one.
func arguments(spec agentspec.Spec, tools []string) []string {
	args := []string{
		"--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose", "--include-partial-messages",
		"--no-session-persistence", "--restricted", "--strict-mcp-config", "--disable-slash-commands",
		"--tools=" + strings.Join(tools, ","),
		// It asks corral before it uses a tool. Without the rule it would not ask about Read.
		"--permission-mode=manual", "--permission-prompt-tool=stdio", `--settings={"permissions":{"ask":["Read"]}}`,
	}
	if spec.Model != "" {
		args = append(args, "--model="+spec.Model)
	}
	if spec.Effort != "" {
		args = append(args, "--effort="+spec.Effort)
	}
	return args
}
