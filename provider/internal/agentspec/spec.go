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
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/internal/commands"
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

// Check reports a mistake in the host's settings, which would fail every child.
func (p Policy) Check() error {
	if effort := p.Models.Effort; effort != "" && !slices.Contains(p.Efforts, effort) {
		return fmt.Errorf("the default effort must be one of %s", strings.Join(p.Efforts, ", "))
	}
	for _, pattern := range p.Permissions.Commands {
		if err := commands.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

// Capabilities are those of a provider that follows a [Spec].
func (p Policy) Capabilities() engine.Capabilities {
	return engine.Capabilities{
		StructuredOutput: true, Usage: true, Effort: true, AgentType: true, DisallowedTools: true,
		ReadOnly: p.Permissions.ReadOnly(), Web: p.Permissions.Web,
	}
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

// Resolve returns the child that req asks for, or says why it is not allowed. It
// notes what the child has to do without.
func (p Policy) Resolve(ctx context.Context, req engine.AgentRequest) (Spec, error) {
	origin, inWorktree := ctx.Value(originKey{}).(string)
	spec, _, err := p.prepare(req, cmp.Or(origin, req.Parent.Dir), inWorktree)
	return spec, err
}

// Preflight implements [provider.Preflighter].
func (p Policy) Preflight(req engine.AgentRequest) error {
	spec, def, err := p.prepare(req, req.Parent.Dir, req.Worktree)
	if err == nil {
		p.promptWants(spec, def, req)
	}
	return err
}

// prepare is resolve for a child that is about to start.
func (p Policy) prepare(req engine.AgentRequest, origin string, inWorktree bool) (Spec, Definition, error) {
	spec, def, err := p.resolve(req, origin)
	if err != nil {
		return spec, def, err
	}
	if def.Worktree && !inWorktree {
		return spec, def, engine.Errorf(engine.ErrUnsupportedOption, "agentType %q %w", req.AgentType, errNeedsWorktree)
	}
	p.missingTools(spec, def, req)
	spec.Instructions = instructions(scopeOf(origin, p.Personal), def, req.Note)
	return spec, def, nil
}

// Identify implements [engine.Identifier]. Journals hold hashes of this text, so
// it must stay the same for the same settings.
func (p Policy) Identify(req engine.AgentRequest) (string, error) {
	req.OnNote = nil // Resolve makes the same notes
	spec, def, err := p.resolve(req, req.Parent.Dir)
	if err != nil {
		return "", err
	}
	can := spec.Permissions
	identity := fmt.Sprintf("%q dir=%q model=%q effort=%q write=%t shell=%t worktree=%t instructions=%q", p.Service,
		spec.Dir, spec.Model, spec.Effort, can.Write, can.Shell, def.Worktree, def.Instructions)
	if len(spec.Commands.Allowed) > 0 || can.Web {
		identity += fmt.Sprintf(" commands=%q web=%t", spec.Commands.Allowed, can.Web)
	}
	return identity, nil
}

// ReadOnly implements [engine.Confiner].
func (p Policy) ReadOnly(req engine.AgentRequest) bool {
	req.OnNote = nil
	spec, _, err := p.resolve(req, req.Parent.Dir)
	return err == nil && spec.Permissions.ReadOnly()
}

// resolve settles all but the instructions. Origin is the directory that the
// child's agent type is looked up from.
func (p Policy) resolve(req engine.AgentRequest, origin string) (spec Spec, def Definition, err error) {
	if req.Parent.Dir == "" {
		return spec, def, errors.New("the parent has no directory, and agents with file tools need one")
	}
	if spec.Dir, err = filepath.Abs(req.Parent.Dir); err != nil {
		return spec, def, err
	}
	if err = p.checkVendor(req.Provider); err != nil {
		return spec, def, err
	}
	if def, err = lookup(scopeOf(origin, p.Personal), req.AgentType); err != nil {
		return spec, def, err
	}
	if spec.Model, err = p.model(cmp.Or(req.Model, def.Model), req.Note); err != nil {
		if refusal, ok := errors.AsType[*engine.Error](err); ok && req.Model == "" {
			err = engine.Errorf(refusal.Code, "agentType %q names a model: %s", req.AgentType, refusal.Message)
		}
		return spec, def, err
	}
	spec.narrow(p.Permissions, def, req)
	spec.Commands.Personal, spec.prices = p.Personal != nil, p.Models.Prices
	spec.Effort, err = p.effort(cmp.Or(req.Effort, def.Effort), req.Note)
	return spec, def, err
}
