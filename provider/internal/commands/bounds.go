package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/secret"
)

// bounds are the folders that a line may enter.
type bounds struct {
	given string // the agent's directory, as the agent knows it
	start string // the same, free of links
	top   string // the same, or in personal use the root of the repository around it
}

func (p Policy) bounds() (bounds, error) {
	if !filepath.IsAbs(p.Dir) {
		return bounds{}, fmt.Errorf("commands need an absolute directory to run in, not %q", p.Dir)
	}
	start, err := filepath.EvalSymlinks(p.Dir)
	b := bounds{given: p.Dir, start: start, top: start}
	if root := repositoryRoot(start); p.Personal && root != "" {
		b.top = root
	}
	return b, err
}

// repositoryRoot returns the nearest folder at or above dir that has a .git, or "".
func repositoryRoot(dir string) string {
	for {
		// Like git, this passes over a folder with no HEAD. Codex's sandbox leaves empty ones.
		dotGit := filepath.Join(dir, ".git")
		if info, err := os.Stat(dotGit); err == nil {
			if _, err := os.Lstat(filepath.Join(dotGit, "HEAD")); err == nil || !info.IsDir() {
				return dir
			}
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

// folder returns the real path of a folder, named from dir, if the line may enter it.
func (b bounds) folder(dir, name string) (string, error) {
	path, err := filepath.EvalSymlinks(absolute(dir, name))
	if err != nil {
		path = absolute(dir, name)
	}
	rel, ok := relative(b.top, path)
	switch {
	case !ok:
		return "", outside(name)
	case secret.IsPath(rel) || slices.Contains(strings.Split(strings.ToLower(rel), "/"), ".git"):
		return "", secretFile(name)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%.200q is not a folder", name)
	}
	return path, nil
}

func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// relative returns path from top, with slashes, and whether it is at or below top.
func relative(top, path string) (string, bool) {
	rel, err := filepath.Rel(top, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// inside reports whether path exists and, with links followed, is at or below top.
func inside(top, path string) bool {
	path, err := filepath.EvalSymlinks(path)
	_, ok := relative(top, path)
	return err == nil && ok
}
