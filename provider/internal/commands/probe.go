package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider/internal/safegit"
)

// probes reports whether the call asks about content in a way that [screen] cannot hide.
func (c *gitCall) probes() bool { return c.name != "grep" && c.args.has("-S", "-G", "--check") }

// comparing are the options that widen or change what a diff or a log compares.
var comparing = strings.Fields(`-- --cached --staged --merge-base --ours --theirs --base
	--not --all --branches --tags --remotes --glob --exclude --boundary --no-walk -g --walk-reflogs`)

// guardProbe returns arguments that keep secret files out of -S, -G and --check.
// It first lists the files that the call could look at, which is far quicker
// than having git try every pattern of secret names on every file of every commit.
func (c *gitCall) guardProbe(ctx context.Context, r *repository, hasPaths bool) ([]string, error) {
	listing := []string{"diff"}
	if c.name != "diff" {
		listing = []string{"log", "--format=", "--root", "--full-history", "--no-follow"}
		if c.name == "show" {
			listing = append(listing, "--no-walk")
		}
		if c.name == "show" || c.args.has("-m", "-c", "--cc", "--diff-merges", "--first-parent") {
			listing = append(listing, "--diff-merges=separate")
		}
	}
	compared := slices.DeleteFunc(slices.Clone(c.args), func(a argument) bool { return a.option != "" && !slices.Contains(comparing, a.option) })
	out, err := r.Output(ctx, slices.Concat(listing, workTreeDiff, []string{"--name-only", "-z", "--no-renames", "--no-relative"}, compared.words())...)
	if err != nil {
		return nil, err
	}
	hidden := slices.DeleteFunc(safegit.Split(out), func(name string) bool { return !secret.IsPath(name) })

	args := c.args.words()
	if c.name != "diff" {
		args = slices.Insert(args, 0, "--no-follow") // whatever log.follow says
	}
	if len(hidden) > 0 && !hasPaths {
		if c.name != "diff" {
			args = slices.Insert(args, 0, "--full-history") // as without paths
		}
		args = append(args, ":(top)")
	}
	return append(args, r.leaveOut(hidden)...), nil
}

// leaveOut returns pathspecs that exclude some paths from the root, and has the model told of them.
func (r *repository) leaveOut(names []string) (pathspecs []string) {
	slices.Sort(names)
	names = slices.Compact(names)
	for _, name := range names {
		pathspecs = append(pathspecs, ":(top,exclude,literal)"+name)
	}
	if len(names) > 0 {
		r.notice = fmt.Sprintf("[not searched, since they may hold secrets: %.300s]\n", strings.Join(names, ", "))
	}
	return pathspecs
}
