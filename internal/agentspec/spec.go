// Package agentspec settles what a child is to be, from the script's options,
// the agent type that they name, and what the host allows.
package agentspec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/commands"
	"github.com/corral-run/corral/provider"
)

// OpenAIEfforts are the reasoning efforts of OpenAI's API.
var OpenAIEfforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Policy is what one provider allows.
type Policy struct {
	Service      string   // what answers, for identities; no secrets
	Names        []string // the values of the provider option that mean this provider
	Efforts      []string
	ClaudeModels bool // the service knows Claude Code's names for models
	WebTools     bool // the program can search and fetch
	Models       provider.Models
	Permissions  provider.Permissions
	Personal     *provider.Personal
}

// Capabilities are those of a provider that follows a [Spec].
func (p Policy) Capabilities() engine.Capabilities {
	return engine.Capabilities{
		StructuredOutput: true, Usage: true, Effort: true, AgentType: true, DisallowedTools: true,
		ReadOnly: p.Permissions.ReadOnly(), Web: p.Permissions.Web,
	}
}

// Preflight implements [provider.Preflighter].
func (p Policy) Preflight(req engine.AgentRequest) error {
	_, _, err := p.resolve(req, req.Parent.Dir)
	return err
}

// Spec is one child, within its provider's policy.
type Spec struct {
	Dir    string // absolute
	Model  string // empty for the service's default
	Effort string
	// Instructions are for the system prompt: how the answer is used, the
	// project's notes and the agent type's own. They can be over 200 KiB.
	Instructions string
	Permissions  provider.Permissions
	// Commands says which commands the child may run.
	Commands commands.Policy

	denied []string
	prices map[string]provider.Price
}

// Denies reports whether the script or the agent type has taken away a tool that
// the permissions would give. Tools have Claude Code's names, such as Read, Grep,
// Glob, WebFetch and WebSearch. Writing and commands are in the other fields.
func (s Spec) Denies(tool string) bool { return slices.Contains(s.denied, strings.ToLower(tool)) }

// Priced completes the usage of a model call: with the model, if the service
// did not name it, and with the cost, if the host knows that model's price.
func (s Spec) Priced(u engine.Usage) engine.Usage {
	u.Model = cmp.Or(u.Model, s.Model)
	for _, model := range []string{u.Model, s.Model} {
		if price, ok := s.prices[model]; ok {
			u.Cost = price.Of(u)
			break
		}
	}
	return u
}

type originKey struct{}

// InWorktreeOf marks ctx as that of a child that was moved from dir to a
// worktree. Its agent type, which may not be committed, is still read from dir.
func InWorktreeOf(ctx context.Context, dir string) context.Context {
	return context.WithValue(ctx, originKey{}, dir)
}

// Resolve returns the child that req asks for, or says why it is not allowed.
func (p Policy) Resolve(ctx context.Context, req engine.AgentRequest) (Spec, error) {
	origin, inWorktree := ctx.Value(originKey{}).(string)
	spec, def, err := p.resolve(req, cmp.Or(origin, req.Parent.Dir))
	if err == nil && def.Worktree && !inWorktree {
		err = engine.Errorf(engine.ErrUnsupportedOption, "agentType %q needs a worktree, which this host does not offer", req.AgentType)
	}
	return spec, err
}

// Identify implements [engine.Identifier].
func (p Policy) Identify(req engine.AgentRequest) (string, error) {
	spec, def, err := p.resolve(req, req.Parent.Dir)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%q dir=%q model=%q effort=%q write=%t shell=%t worktree=%t instructions=%q", p.Service,
		spec.Dir, spec.Model, spec.Effort, spec.Permissions.Write, spec.Permissions.Shell, def.Worktree, spec.Instructions), nil
}

func (p Policy) resolve(req engine.AgentRequest, definitionsDir string) (spec Spec, def Definition, err error) {
	if req.Parent.Dir == "" {
		return spec, def, errors.New("the parent has no directory, and agents with file tools need one")
	}
	if spec.Dir, err = filepath.Abs(req.Parent.Dir); err != nil {
		return spec, def, err
	}
	if err = oneOf("provider", req.Provider, slices.Concat(p.Names, p.Models.Providers)); err != nil {
		return spec, def, err
	}
	if def, err = Lookup(definitionsDir, req.AgentType); err != nil {
		return spec, def, err
	}
	if spec.Model, err = p.Models.Resolve(cmp.Or(req.Model, def.Model)); err != nil {
		if refusal, ok := errors.AsType[*engine.Error](err); ok && req.Model == "" {
			err = engine.Errorf(refusal.Code, "agentType %q names a model: %s", req.AgentType, refusal.Message)
		}
		return spec, def, err
	}
	spec.Effort = cmp.Or(req.Effort, def.Effort)
	spec.Instructions = def.Instructions
	spec.Permissions = provider.Permissions{
		Write: p.Permissions.Write && def.Permissions.Write,
		Shell: p.Permissions.Shell && def.Permissions.Shell,
	}
	spec.Permissions.Web, spec.prices = p.Permissions.Web, p.Models.Prices
	spec.Commands = commands.Policy{Dir: spec.Dir, Personal: p.Personal != nil, Shell: spec.Permissions.Shell, Allowed: p.Permissions.Commands}
	return spec, def, oneOf("effort", spec.Effort, p.Efforts)
}

func oneOf(option, value string, allowed []string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return engine.Errorf(engine.ErrUnsupportedOption, "%s %.80q is not allowed; use one of %q, or leave the option out", option, value, allowed)
}
