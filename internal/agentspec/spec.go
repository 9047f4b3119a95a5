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

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// Capabilities are those of a provider that follows a [Spec].
func Capabilities() engine.Capabilities {
	return engine.Capabilities{StructuredOutput: true, Usage: true, Effort: true, AgentType: true}
}

// OpenAIEfforts are the reasoning efforts of OpenAI's API.
var OpenAIEfforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Policy is what one provider allows.
type Policy struct {
	Service     string   // what answers, for identities; no secrets
	Names       []string // the values of the provider option that mean this provider
	Efforts     []string
	Models      provider.Models
	Permissions provider.Permissions
}

// Spec is one child, within its provider's policy.
type Spec struct {
	Dir          string // absolute
	Model        string // empty for the service's default
	Effort       string
	Instructions string // of the agent type
	Permissions  provider.Permissions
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
	return spec, def, oneOf("effort", spec.Effort, p.Efforts)
}

func oneOf(option, value string, allowed []string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return engine.Errorf(engine.ErrUnsupportedOption, "%s %.80q is not allowed; use one of %q, or leave the option out", option, value, allowed)
}
