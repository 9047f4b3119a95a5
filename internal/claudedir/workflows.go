package claudedir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/header"
)

// The engine's own limit on a script applies afterwards.
var workflows = Kind{Folder: "workflows", Extensions: []string{".js", ".mjs"}, MaxBytes: 16 << 20, FileNameWins: true}

// FindWorkflow is [Find] for saved workflows. In a personal scope, name may also
// be the path of a workflow in the project, the user's folder or a plugin.
func FindWorkflow[T any](ctx context.Context, scope Scope, name string, load Loader[T]) (T, error) {
	value, err := Find(ctx, scope, workflows, name, load)
	if _, missing := errors.AsType[*NotFoundError](err); !missing {
		return value, err
	}
	if content, ok := scope.workflowAt(name); ok {
		value, _, err = load(chars.Head(name, 200), content)
		return value, err
	}
	err = fmt.Errorf("no workflow named %q is saved %w", chars.Head(name, 80), err)
	if workflows.has(name) { // scripts that try several paths look for these words of Claude Code's
		err = fmt.Errorf("%s: %w", "Workflow script file not found", err)
	}
	return value, err
}

// workflowAt reads the file at a path that a script chose. It must open with a
// workflow's header: other JavaScript may hold secrets, which running would show.
func (s Scope) workflowAt(name string) (content []byte, ok bool) {
	if !s.Personal || !workflows.has(name) {
		return nil, false
	}
	project := s.Project()
	bases, tops := []string{project[0], project[len(project)-1]}, []string{project[len(project)-1]}
	if path, err := filepath.Abs(s.Workflow); s.Workflow != "" && err == nil {
		around := upFrom(filepath.Dir(path))
		bases, tops = append(bases, around[0]), append(tops, around[len(around)-1])
	}
	if s.UserDir != "" {
		tops = append(tops, s.UserDir)
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		name = filepath.Join(home, name[2:])
	}
	for _, base := range bases {
		path := name
		if !filepath.IsAbs(path) {
			path = filepath.Join(base, name)
		}
		for _, top := range tops {
			content, err := folder{top: top}.read(path, workflows.MaxBytes)
			if err == nil {
				return content, header.Present(strings.TrimPrefix(string(content), "\ufeff"))
			} else if errors.Is(err, fs.ErrNotExist) {
				break
			}
		}
	}
	return nil, false
}
