package workspace

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/corral-run/corral/provider/internal/safegit"
)

func (w *Workspace) hasRepository(folder string) bool {
	_, err := w.root.Lstat(path.Join(folder, ".git"))
	return err == nil
}

// addIgnored adds the files and folders below folder that git ignores. Asking
// git gets every rule right, and keeps a tracked file that a rule matches.
// Without git, nothing is ignored.
func (w *Workspace) addIgnored(ctx context.Context, ignored map[string]bool, folder string) {
	// Whoever owns the repository, this only lists names and runs none of its programs.
	git := safegit.Git{Dir: filepath.Join(w.real, folder), Overrides: []safegit.Setting{{Key: "safe.directory", Value: "*"}}}
	list := []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"}
	out, err := git.Output(ctx, list...)
	if err != nil {
		// An unpacked archive has its .gitignore files, but no repository. An empty one stands in.
		empty, err := emptyRepository()
		defer os.RemoveAll(empty)
		if err != nil {
			return
		}
		git.Flags = []string{"--git-dir=" + empty, "--work-tree=" + w.real}
		out, _ = git.Output(ctx, list...)
	}
	names := safegit.Split(out)
	if slices.Contains(names, "./") {
		return // the search was pointed at an ignored folder
	}
	for _, name := range names {
		ignored[path.Join(folder, name)] = true
	}
}

func emptyRepository() (string, error) {
	dir, err := os.MkdirTemp("", "corral-")
	if err != nil {
		return "", err
	}
	return dir, errors.Join(
		os.Mkdir(filepath.Join(dir, "objects"), 0o700),
		os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600),
	)
}
