package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
)

// List returns the names in a folder, with a slash after those of folders.
func (w *Workspace) List(name string) ([]string, error) {
	path, err := w.resolve(name)
	if err != nil {
		return nil, err
	}
	if info, err := w.root.Stat(path); err == nil && !info.IsDir() {
		return nil, about(name, errors.New("it is not a folder"))
	}
	entries, err := fs.ReadDir(w.root.FS(), filepath.ToSlash(path))
	var names []string
	for _, entry := range entries {
		switch {
		case errors.Is(permitted(entry.Name()), errGit):
		case entry.IsDir():
			names = append(names, entry.Name()+"/")
		default:
			names = append(names, entry.Name())
		}
	}
	return names, about(name, err)
}

// Walk calls visit, until it returns false, with each file at or below name
// that matches glob. It leaves out what is off limits and follows no link below
// name. It enters node_modules, or what git ignores, only if name is in it.
func (w *Workspace) Walk(ctx context.Context, name, glob string, visit func(path string) bool) error {
	top, err := w.resolve(name)
	if err != nil {
		return err
	}
	top = filepath.ToSlash(top)
	wanted, err := compileGlob(glob)
	if err != nil {
		return err
	}
	ignored := map[string]bool{}
	return about(name, fs.WalkDir(w.root.FS(), top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && path == top:
			return err
		case err != nil:
			return nil // one unreadable folder should not hide the rest
		case path != top && (ignored[path] || permitted(path) != nil || entry.Name() == "node_modules"):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
			if path == top || w.hasRepository(path) {
				w.addIgnored(ctx, ignored, path)
			}
		case wanted.MatchString(path) && !visit(path):
			return fs.SkipAll
		}
		return nil
	}))
}

// Search calls found, until it returns false, with each line that matches in
// the files that Walk gives. A file too large to search is given as line 0.
func (w *Workspace) Search(ctx context.Context, name, glob string, pattern *regexp.Regexp, found func(path string, line int, text string) bool) error {
	return w.Walk(ctx, name, glob, func(path string) bool {
		content, err := w.ReadFile(path)
		if errors.Is(err, errTooLarge) {
			return found(path, 0, "not searched: "+errTooLarge.Error())
		}
		for number, line := range Lines(content) {
			if ctx.Err() != nil || pattern.MatchString(line) && !found(path, number, line) {
				return false
			}
		}
		return true
	})
}

// compileGlob turns *, **, ?, [a-z] and {a,b} into a regular expression, which
// unlike a backtracking matcher takes linear time. It matches the end of a path.
func compileGlob(glob string) (*regexp.Regexp, error) {
	const maxGlobBytes = 500
	if glob == "" {
		glob = "*"
	}
	expr := strings.NewReplacer(
		`\*\*/`, `(?:.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`,
		`\{`, `(?:`, `,`, `|`, `\}`, `)`, `\[!`, `[^`, `\[`, `[`, `\]`, `]`,
	).Replace(regexp.QuoteMeta(strings.TrimPrefix(glob, "./")))
	if len(glob) <= maxGlobBytes {
		if re, err := regexp.Compile(`(?:^|/)(?:` + expr + `)$`); err == nil {
			return re, nil
		}
	}
	return nil, fmt.Errorf("%.100q is not a glob such as **/*.{c,h}", glob)
}
