package worktree

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/corral-run/corral/provider/internal/safegit"
)

// git runs a command that touches no checked-out file, and returns its output.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	return safegit.Git{Dir: dir, Home: true}.Output(ctx, args...)
}

// git returns git for the tree's files. Without filters, a file that Git LFS
// keeps is checked out as its pointer. LFS gets no exception, because it uses
// the network and runs programs that the repository's settings name.
// It also returns the names of the filters that are off.
func (t *tree) git(ctx context.Context) (g safegit.Git, filters []string, err error) {
	g = safegit.Git{Dir: t.path, Flags: []string{"--git-dir=" + t.gitDir, "--work-tree=" + t.path}, Home: true, Trusted: t.trusted}
	_, err = g.ReadSettings(ctx)
	for _, off := range g.Overrides {
		filters = append(filters, strings.TrimSuffix(strings.TrimPrefix(off.Key, "filter."), path.Ext(off.Key)))
	}
	return g, slices.Compact(filters), err
}

// usesFilter reports whether any tracked file asks for one of the filters.
func usesFilter(ctx context.Context, g safegit.Git, filters []string) bool {
	return slices.ContainsFunc(filters, func(name string) bool {
		files, _ := g.Output(ctx, "ls-files", "--", ":(attr:filter="+name+")")
		return files != ""
	})
}
