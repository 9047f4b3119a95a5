package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/internal/commands"
)

// housekeeping bounds the git commands that must finish even after cancellation.
const housekeeping = 2 * time.Minute

// registries holds a *sync.Mutex for each repository. Git reads every entry of
// its list of worktrees when it changes one, and fails on a half-written entry.
var registries sync.Map

type tree struct {
	repository string // the common .git directory
	base       string // the commit that was checked out
	path       string
	gitDir     string // kept, since the child could rewrite the .git file that names it
	workDir    string // the parent's directory, in this tree
	// trusted says that the child can run programs anyway, so git may run the repository's filters.
	trusted bool
	// unfiltered says that some files were checked out without the filter that they ask for.
	unfiltered bool
}

// newTree checks out, somewhere in home, the HEAD of the repository that holds the parent's directory.
func newTree(ctx context.Context, parent engine.Parent, home string, may provider.Permissions) (*tree, error) {
	t, prefix, err := locate(ctx, parent)
	if err != nil {
		return nil, err
	}
	t.trusted = may.Shell || len(may.Commands) > 0
	if home, err = filepath.Abs(home); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	if t.path, err = os.MkdirTemp(home, "agent-"); err != nil {
		return nil, err
	}
	if err := t.register(ctx, "add", "--detach", "--no-checkout", t.path, t.base); err != nil {
		return nil, errors.Join(err, os.RemoveAll(t.path))
	}
	t.workDir = filepath.Join(t.path, prefix)
	if err := t.checkOut(ctx, prefix); err != nil {
		return nil, errors.Join(err, t.remove(ctx))
	}
	return t, nil
}

// locate returns the repository that holds the parent's directory, and that
// directory's place in it. A tenant must see nothing outside its directory, so it
// gets no repository that lies around it or that it only points to.
func locate(ctx context.Context, parent engine.Parent) (t *tree, prefix string, err error) {
	const needs = "isolation: 'worktree' needs the working directory to be in a git repository with a commit"
	if parent.Dir == "" {
		return nil, "", engine.Errorf(engine.ErrUnsupportedOption, needs)
	}
	if parent.Tenant != "" {
		if err := commands.CheckOwnRepository(ctx, parent.Dir); err != nil {
			return nil, "", cmp.Or(context.Cause(ctx), error(engine.Errorf(engine.ErrUnsupportedOption,
				"isolation: 'worktree' needs a tenant's directory to hold a git repository of its own: %w", err)))
		}
	}
	out, err := git(ctx, parent.Dir, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix", "--verify", "HEAD")
	if ctx.Err() != nil {
		return nil, "", context.Cause(ctx)
	}
	if err != nil {
		return nil, "", engine.Errorf(engine.ErrUnsupportedOption, needs+": %w", err)
	}
	lines := strings.Split(out, "\n")
	if len(lines) != 3 {
		return nil, "", engine.Errorf(engine.ErrUnsupportedOption, "isolation: 'worktree' needs git 2.31 or later, and a path without line breaks")
	}
	return &tree{repository: lines[0], base: lines[2]}, lines[1], nil
}

// checkOut is the slow part, and needs no lock.
func (t *tree) checkOut(ctx context.Context, prefix string) (err error) {
	if t.gitDir, err = git(ctx, t.path, "rev-parse", "--absolute-git-dir"); err != nil {
		return err
	}
	g, filters, err := t.git(ctx)
	if err != nil {
		return err
	}
	if _, err := g.Output(ctx, "reset", "--quiet", "--hard", "--no-recurse-submodules"); err != nil {
		return err
	}
	t.unfiltered = usesFilter(ctx, g, filters)
	root, err := os.OpenRoot(t.path)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.MkdirAll(filepath.Clean(prefix), 0o777) // it may hold nothing that is committed
}

// release removes the tree if it is surely unchanged, and otherwise notes it.
func (t *tree) release(ctx context.Context, req engine.AgentRequest) {
	ctx, cancel := context.WithTimeout(ctx, housekeeping)
	defer cancel()
	if t.unfiltered {
		req.Note("a worktree was checked out without git's filters, so files such as those of Git LFS were as git stores them; --allow-shell or --allow-command would run the filters")
	}
	changes, err := t.changes(ctx)
	if err == nil && changes == "" {
		err = t.remove(ctx)
	}
	agent := fmt.Sprintf("agent %d (%.80q)", req.Seq, req.Label)
	switch {
	case err != nil:
		req.Note(fmt.Sprintf("the worktree of %s is kept at %s: %v", agent, t.path, err))
	case changes != "":
		req.Note(fmt.Sprintf("%s left %s in the worktree %s", agent, changes, t.path))
	}
}

// changes describes what the child left, or is empty. Ignored files count: one
// of them may be the work.
func (t *tree) changes(ctx context.Context) (string, error) {
	g, _, err := t.git(ctx)
	if err != nil {
		return "", err
	}
	var changes []string
	// The reflog also holds commits that the child made and then moved away from.
	commit, err := g.Output(ctx, "rev-list", "--max-count=1", "HEAD", "--not", t.base, "--")
	if err == nil && commit == "" {
		commit, err = g.Output(ctx, "log", "--walk-reflogs", "--grep-reflog=^commit", "--max-count=1", "--no-show-signature", "--format=%H", "HEAD", "--")
	}
	if err != nil {
		return "", err
	}
	if commit != "" {
		changes = append(changes, fmt.Sprintf("commits (up to %.12s)", commit))
	}
	status, err := g.Output(ctx, "status", "--porcelain", "--untracked-files=normal", "--ignored", "--ignore-submodules=none")
	if status != "" || errors.Is(err, process.ErrTooLarge) {
		changes, err = append(changes, "uncommitted changes"), nil
	}
	return strings.Join(changes, " and "), err
}

func (t *tree) remove(ctx context.Context) error {
	if err := os.RemoveAll(t.path); err != nil {
		return err
	}
	return t.register(ctx, "remove", "--force", t.path)
}

// register changes the repository's list of worktrees. It ignores cancellation,
// which would leave half an entry.
func (t *tree) register(ctx context.Context, args ...string) error {
	lock, _ := registries.LoadOrStore(t.repository, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), housekeeping)
	defer cancel()
	_, err := git(ctx, t.repository, append([]string{"--git-dir=" + t.repository, "worktree"}, args...)...)
	return err
}
