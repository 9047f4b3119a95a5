package worktree

import (
	"context"

	"github.com/corral-run/corral/internal/safegit"
)

// git runs a command that touches no checked-out file, and returns its output.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	return safegit.Git{Dir: dir, Home: true}.Output(ctx, args...)
}

// git returns git for the tree's files. Without filters, a file that Git LFS
// keeps is checked out as its pointer. LFS gets no exception, because it uses
// the network and runs programs that the repository's settings name.
func (t *tree) git(ctx context.Context) (safegit.Git, error) {
	g := safegit.Git{Dir: t.path, Flags: []string{"--git-dir=" + t.gitDir, "--work-tree=" + t.path}, Home: true, Trusted: t.trusted}
	_, err := g.ReadSettings(ctx)
	return g, err
}
