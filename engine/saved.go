package engine

import (
	"context"
	"errors"

	"github.com/corral-run/corral/internal/claudedir"
)

// SavedWorkflows resolves names from the .js and .mjs files in
// dir/.claude/workflows: by file name, with or without its extension, or else
// by meta.name; a path to one of them will also do. It reads only regular
// files, and nothing outside dir. The error for an unknown name lists the
// known ones, and matches [io/fs.ErrNotExist].
func SavedWorkflows(dir string) Resolver { return savedIn(claudedir.Scope{Dir: dir}) }

// PersonalWorkflows is [SavedWorkflows] for this machine's user. It also looks
// in the folders above dir, in claudeDir (usually ~/.claude) and in plugins, and
// takes the path of any workflow there. If file is the workflow that is running,
// the plugin that it sits in counts too. Either may be empty.
func PersonalWorkflows(dir, claudeDir, file string) Resolver {
	return savedIn(claudedir.Scope{Dir: dir, Personal: true, UserDir: claudeDir, Workflow: file})
}

func savedIn(scope claudedir.Scope) Resolver {
	return func(ctx context.Context, name string) (Workflow, error) {
		return claudedir.FindWorkflow(ctx, scope, name, loadSaved)
	}
}

func loadSaved(file string, source []byte) (w Workflow, name string, err error) {
	w, err = Load(file, source)
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.Message = file + ": " + refusal.Message
	}
	return w, w.Meta.Name, err
}
