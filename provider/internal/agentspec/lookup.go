package agentspec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/claudedir"
	"github.com/corral-run/corral/provider"
)

// builtIn types come first, so that no repository can make Explore an agent that writes.
var builtIn = map[string]Definition{
	"general-purpose": {},
	"claude":          {},
	"Explore": {
		ReadOnly:     true,
		Instructions: "You explore a codebase and change nothing. Search widely, read what matters, and report what you found with file paths.",
	},
	"Plan": {
		ReadOnly:     true,
		Instructions: "You plan a change and make none. Study the code, then give the steps, the files that each touches, and the risks.",
	},
}

var definitions = claudedir.Kind{Folder: "agents", Extensions: []string{".md"}, Nested: true, MaxBytes: maxDefinitionBytes}

func scopeOf(dir string, personal *provider.Personal) claudedir.Scope {
	if personal == nil {
		return claudedir.Scope{Dir: dir}
	}
	return claudedir.Scope{Dir: dir, Personal: true, UserDir: personal.ClaudeDir, Workflow: personal.Workflow}
}

// lookup finds an agent type: a built-in one, or else one that goes by the name
// in its front matter or by its file's. Its errors are UNSUPPORTED_OPTION.
func lookup(scope claudedir.Scope, name string) (Definition, error) {
	if def, ok := builtIn[cmp.Or(name, "general-purpose")]; ok {
		return def, nil
	}
	def, err := claudedir.Find(context.Background(), scope, definitions, name, func(file string, content []byte) (Definition, string, error) {
		def, err := parseDefinition(string(content))
		if err != nil {
			err = fmt.Errorf("%s: %w", file, err)
		}
		return def, def.Name, err
	})
	if _, missing := errors.AsType[*claudedir.NotFoundError](err); missing {
		err = fmt.Errorf("it is not defined %w. Define it there, or use one of the built-in types %q", err, slices.Sorted(maps.Keys(builtIn)))
	}
	if err != nil {
		return def, engine.Errorf(engine.ErrUnsupportedOption, "agentType %.80q: %w", name, err)
	}
	return def, nil
}

var errNeedsWorktree = errors.New("needs a worktree, which this host does not offer")

// WantsWorktree reports whether the agent type of req, as p would find it, is
// defined to work in a worktree. Whether the type exists is for p to judge.
func WantsWorktree(p engine.Provider, req engine.AgentRequest) bool {
	if req.AgentType == "" || req.Parent.Dir == "" {
		return false
	}
	if judge, ok := p.(provider.Preflighter); ok {
		return errors.Is(judge.Preflight(engine.AgentRequest{Parent: req.Parent, AgentType: req.AgentType, Model: req.Model}), errNeedsWorktree)
	}
	def, _ := lookup(scopeOf(req.Parent.Dir, nil), req.AgentType)
	return def.Worktree
}
