package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider/internal/safegit"
)

// A repository is one that a line may read, with git made safe for it.
type repository struct {
	safegit.Git
	bounds
	root, gitDir, commonDir string
	prefix                  string // the path from root to the folder where git runs
	settings                []safegit.Setting
	// notice tells the model, after the output, what was left out of it.
	notice string
}

// plainOutput keeps patches in the form that [screen] reads, and git out of submodules and merges.
var plainOutput = []safegit.Setting{
	{Key: "safe.bareRepository", Value: "explicit"},
	{Key: "color.ui", Value: "never"},
	{Key: "diff.srcPrefix", Value: "a/"},
	{Key: "diff.dstPrefix", Value: "b/"},
	{Key: "diff.suppressBlankEmpty", Value: "false"},
	{Key: "diff.submodule", Value: "short"},
	{Key: "log.diffMerges", Value: "separate"},
	{Key: "status.submoduleSummary", Value: "false"},
	{Key: "grep.fallbackToNoIndex", Value: "false"},
}

// fileSettings name a file for git to read, and git may quote it.
var fileSettings = []string{"core.excludesfile", "core.attributesfile", "mailmap.file", "diff.orderfile"}

// openRepository finds the repository that holds dir. If none is needed, it only makes git safe.
func (s *session) openRepository(ctx context.Context, dir string, needed bool) (*repository, error) {
	r := &repository{bounds: s.bounds, root: repositoryRoot(dir)}
	r.Git = safegit.Git{Dir: dir, Home: s.policy.Personal, Hide: s.keys.InVariable, Overrides: slices.Clone(plainOutput)}
	if !needed {
		r.Dir = os.TempDir()
		return r, nil
	}
	if _, ok := relative(s.top, r.root); !ok {
		return nil, errors.New("fatal: not a git repository")
	}
	if !s.policy.Personal {
		if err := r.checkConfined(); err != nil {
			return nil, err
		}
	}
	out, err := r.Output(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir")
	if err != nil {
		return nil, err
	}
	paths := strings.Split(out, "\n")
	if len(paths) != 2 {
		return nil, errors.New("git commands need git 2.31 or later, and a path without line breaks")
	}
	if !sameFile(paths[0], r.root) || !s.policy.Personal && !sameFile(paths[1], r.gitDir) {
		return nil, leadsOutside("its working tree")
	}
	r.gitDir = paths[1]
	r.prefix, _ = relative(r.root, dir)

	if r.settings, err = r.ReadSettings(ctx); err != nil {
		return nil, err
	}
	r.settings = slices.DeleteFunc(r.settings, func(s safegit.Setting) bool { return s.Scope == "command" })
	for _, setting := range r.settings {
		if (setting.Key == "format.pretty" || strings.HasPrefix(setting.Key, "pretty.")) && unsafeFields().MatchString(setting.Value) {
			r.Overrides = append(r.Overrides, safegit.Setting{Key: setting.Key, Value: "medium"})
		}
		if setting.Scope != "local" && setting.Scope != "worktree" {
			continue
		}
		if file := absolute(r.root, setting.File); !s.policy.Personal && !inside(s.top, file) && !inside(r.commonDir, file) {
			return nil, leadsOutside("a file that its settings include")
		}
		if slices.Contains(fileSettings, setting.Key) && !r.mayRead(absolute(r.root, setting.Value)) {
			r.Overrides = append(r.Overrides, safegit.Setting{Key: setting.Key, Value: os.DevNull})
		}
	}
	return r, nil
}

// CheckOwnRepository returns an error unless dir holds a repository that leads
// git nowhere else, which is the rule for all but personal use.
func CheckOwnRepository(ctx context.Context, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	s := session{policy: Policy{Dir: dir}}
	if s.bounds, err = s.policy.bounds(); err == nil {
		_, err = s.openRepository(ctx, s.start, true)
	}
	return err
}

// mayRead reports whether a file is in the working tree, and no secret.
func (r *repository) mayRead(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	rel, ok := relative(r.root, resolved)
	return err == nil && ok && !secret.IsPath(rel)
}

func leadsOutside(what string) error {
	return needsShell("a repository that leads outside its directory", "git cannot be used here: in this repository, %s is outside the working directory", what)
}

// checkConfined finds the repository's folders without git, and refuses any
// that would take git outside the agent's directory. The exception is a linked
// worktree that its repository knows of, since only someone who can write to
// that repository can have made it.
func (r *repository) checkConfined() error {
	dotGit := filepath.Join(r.root, ".git")
	r.gitDir = pointedTo(dotGit, "gitdir: ", dotGit)
	r.commonDir = pointedTo(filepath.Join(r.gitDir, "commondir"), "", r.gitDir)
	backLink := pointedTo(filepath.Join(r.gitDir, "gitdir"), "", "")
	linked := sameFile(filepath.Dir(backLink), r.root) && filepath.Dir(r.gitDir) == filepath.Join(r.commonDir, "worktrees")
	if !linked && (!inside(r.top, r.gitDir) || !inside(r.top, r.commonDir)) {
		return leadsOutside("the .git folder")
	}
	if info, err := os.Lstat(filepath.Join(r.commonDir, "objects", "info", "alternates")); err == nil && info.Size() > 0 {
		return leadsOutside("an alternate store of objects")
	}
	for _, dir := range slices.Compact([]string{r.gitDir, r.commonDir}) {
		err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil: // git cannot read it either
			case entry.IsDir() && (slices.Contains([]string{"hooks", "lfs", "modules", "worktrees"}, path) || len(path) == len("objects/00") && strings.HasPrefix(path, "objects/")):
				return fs.SkipDir // these are large, and are either not read or checked by their hashes
			case entry.Type()&fs.ModeSymlink != 0 && path != "hooks" && !inside(r.commonDir, filepath.Join(dir, path)):
				return leadsOutside("the target of a link in .git")
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pointedTo returns the real path that a file names after a label, or if there is no such file, of fallback.
func pointedTo(file, label, fallback string) string {
	path := fallback
	if f, _, err := openRegular(file); err == nil {
		defer f.Close()
		text, _ := io.ReadAll(io.LimitReader(f, 16<<10))
		path = strings.TrimPrefix(strings.TrimRight(string(text), "\r\n"), label)
		if !filepath.IsAbs(path) {
			path = filepath.Dir(file) + string(filepath.Separator) + path // not cleaned, as ".." may follow a link
		}
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

func openRegular(name string) (*os.File, fs.FileInfo, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(fmt.Errorf("%s is not a regular file", name), err, f.Close())
	}
	return f, info, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
