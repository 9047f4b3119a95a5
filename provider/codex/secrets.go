package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/corral-run/corral/internal/secret"
)

const (
	// maxHidden bounds the rules of a profile. Each is a mount for every command,
	// and a line that Codex sends to the model.
	maxHidden = 200
	// Files are opened to look for a private key if they are small enough to be
	// one, nearest the top first, and only so many, so that agents start soon.
	maxKeyFileBytes = 16 << 10
	maxFilesOpened  = 20_000
)

var errTooManySecrets = errors.New("the directory has too many secret files for codex to hide; work in a folder below it")

// findSecrets returns the files and folders below dir that commands must not
// read, by relative paths. Git's own folders are among them, since they hold
// every secret that was ever committed.
//
// Codex could find names by globs, but it would search the whole tree again for
// each command, and could neither tell .env.example from .env nor hide a folder.
func findSecrets(ctx context.Context, dir string) ([]string, error) {
	search := secretSearch{dir: dir, folders: []string{"."}}
	if login, err := filepath.EvalSymlinks(filepath.Join(os.Getenv("CODEX_HOME"), "auth.json")); err == nil {
		search.hideTarget(login)
	}
	for len(search.folders) > 0 && ctx.Err() == nil {
		folder := search.folders[0]
		search.folders = search.folders[1:]
		entries, err := os.ReadDir(filepath.Join(dir, folder))
		switch {
		case errors.Is(err, fs.ErrNotExist): // it was removed just now
		case err != nil && folder == ".":
			return nil, err
		case err != nil || folder != "." && isGitFolder(entries):
			search.found = append(search.found, folder)
		default:
			for _, entry := range entries {
				search.visit(filepath.Join(folder, entry.Name()), entry)
			}
		}
	}
	return outermost(search.found), context.Cause(ctx)
}

type secretSearch struct {
	dir     string
	folders []string // still to be read
	opened  int
	found   []string
}

func (s *secretSearch) visit(path string, entry fs.DirEntry) {
	named := strings.EqualFold(entry.Name(), ".git") || secret.IsPath(path)
	switch {
	case entry.Type() == fs.ModeSymlink:
		if !named {
			return // the sandbox judges what it leads to
		}
		if target, err := filepath.EvalSymlinks(filepath.Join(s.dir, path)); err == nil {
			s.hideTarget(target)
		}
	case named || entry.Type().IsRegular() && s.holdsKey(path, entry):
		s.found = append(s.found, path)
	case entry.IsDir():
		s.folders = append(s.folders, path)
	}
}

// hideTarget takes an absolute path. If it is not below dir, it is out of sight already.
func (s *secretSearch) hideTarget(target string) {
	if path, err := filepath.Rel(s.dir, target); err == nil && filepath.IsLocal(path) && path != "." {
		s.found = append(s.found, path)
	}
}

func (s *secretSearch) holdsKey(path string, entry fs.DirEntry) bool {
	if s.opened == maxFilesOpened || strings.Contains(path, "node_modules/") {
		return false
	}
	if info, err := entry.Info(); err != nil || info.Size() == 0 || info.Size() > maxKeyFileBytes {
		return false
	}
	s.opened++
	content, _ := os.ReadFile(filepath.Join(s.dir, path))
	return secret.HasPrivateKey(content)
}

// isGitFolder knows a bare repository, whatever its name, as git does.
func isGitFolder(entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	return has("HEAD") && has("objects") && has("refs")
}

// outermost returns paths in order, less those that are in a folder among them.
func outermost(paths []string) []string {
	set := map[string]bool{}
	for _, path := range paths {
		set[path] = true
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(path string) bool {
		for path != "." {
			if path = filepath.Dir(path); set[path] {
				return true
			}
		}
		return false
	})
}

// cover returns at most limit paths that rules can name, and that take in the
// given ones. Where it must, it replaces paths by their folders, beginning with
// the folders that have the most of them.
func cover(secrets []string, limit int) (paths []string, err error) {
	for _, file := range secrets {
		path := file
		for !isPlain(path) {
			path = filepath.Dir(path)
		}
		if path == "." {
			return nil, fmt.Errorf("codex cannot hide the secret file %q, because of the characters in its path; rename or move it", file)
		}
		paths = append(paths, path)
	}
	paths = outermost(paths)
	for len(paths) > limit {
		counts := map[string]int{}
		for _, path := range paths {
			counts[filepath.Dir(path)]++
		}
		if delete(counts, "."); len(counts) == 0 {
			return nil, errTooManySecrets
		}
		excess := len(paths) - limit
		for _, folder := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
			if excess > 0 {
				paths, excess = append(paths, folder), excess-(counts[folder]-1)
			}
		}
		paths = outermost(paths)
	}
	return paths, nil
}

// isPlain reports whether a rule can name a path. Codex takes one with *, ? or a
// bracket for a glob and ~ for the home folder, and silently drops tabs and line breaks.
func isPlain(path string) bool {
	return !strings.ContainsAny(path, "*?[]\t\n\r") && !strings.HasPrefix(path+"/", "~/") && utf8.ValidString(path)
}
