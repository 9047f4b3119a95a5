package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider/internal/safegit"
)

// keyHeader finds a private key, on its own lines or in a string, but not code that only mentions the header.
const keyHeader = `-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----([[:space:]]*$|\\[nr]|[[:space:]]*[A-Za-z0-9+/]{48})`

// guardGrep returns arguments that keep secret files out of a search. Hiding
// their lines would not do: a count or an exit status also tells what they hold.
func (c *gitCall) guardGrep(ctx context.Context, r *repository) ([]string, error) {
	before, paths := c.args.split()
	options := slices.DeleteFunc(slices.Clone(before), func(a argument) bool { return a.option == "" })
	operands := before.operands()
	if !options.has("-e") {
		if len(operands) == 0 {
			operands, paths = paths, nil
		}
		if len(operands) == 0 {
			return nil, errors.New("fatal: no pattern given")
		}
		options, operands = append(options, argument{"-e", operands[0], true}), operands[1:]
	}
	n, err := r.checkObjects(ctx, operands, false)
	if err != nil {
		return nil, err
	}
	revisions := operands[:n]
	for _, operand := range operands[n:] {
		if _, err := os.Lstat(absolute(r.Dir, operand)); err != nil && !strings.ContainsAny(operand, "*?[:") {
			return nil, fmt.Errorf("fatal: %.200q is neither a revision nor a path in the working tree", operand)
		}
	}
	paths = slices.Concat(operands[n:], paths)
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var scope []string
	for _, option := range []string{"--cached", "--untracked"} {
		if options.has(option) {
			scope = append(scope, option)
		}
	}

	hidden, err := r.secretsAmong(ctx, scope, revisions, paths)
	if err != nil {
		return nil, err
	}
	return slices.Concat(options.words(), revisions, []string{"--"}, paths, r.leaveOut(hidden)), nil
}

// secretsAmong returns the paths, from the root, that a search must leave out.
func (r *repository) secretsAmong(ctx context.Context, scope, revisions, paths []string) (hidden []string, err error) {
	list := func(args ...string) []string {
		out, failure := r.Output(ctx, args...)
		if status, _ := exitStatus(failure); status != 1 && err == nil { // grep's status when nothing matches
			err = failure
		}
		return safegit.Split(out)
	}
	search := slices.Concat([]string{"grep", "--no-textconv", "--no-color", "--full-name", "--null", "--text", "-l", "-E", "-e", keyHeader}, scope)
	paths = append([]string{"--"}, paths...)

	var files []string
	for _, revision := range revisions {
		if _, name, ok := cutRevision(revision); ok {
			return nil, needsShell("a git object that has no path", "to search a file of a commit, write COMMIT -- %.200s", name)
		}
		files = append(files, list(slices.Concat([]string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", r.emptyTree(), revision}, paths)...)...)
		for _, name := range list(slices.Concat(search, []string{revision}, paths)...) {
			hidden = append(hidden, strings.TrimPrefix(name, revision+":"))
		}
	}
	if len(revisions) == 0 {
		listing := []string{"ls-files", "-z", "--full-name", "--cached"}
		if slices.Contains(scope, "--untracked") {
			listing = append(listing, "--others", "--exclude-standard")
		}
		files = list(slices.Concat(listing, paths)...)
		hidden = append(list(slices.Concat(search, paths)...), r.linkedFolders(files)...)
	}
	for _, name := range files {
		// Above the agent's directory only tracked files are its business. The repository may be the whole home folder.
		if _, ok := relative(r.start, filepath.Join(r.root, name)); !ok && slices.Contains(scope, "--untracked") {
			return nil, outside(name)
		}
		if secret.IsPath(name) {
			hidden = append(hidden, name)
		}
	}
	return hidden, err
}

func (r *repository) emptyTree() string {
	if slices.ContainsFunc(r.settings, func(s safegit.Setting) bool { return s.Key == "extensions.objectformat" && s.Value == "sha256" }) {
		return emptyTrees[1]
	}
	return emptyTrees[0]
}

// linkedFolders returns the folders of these files that have become links, which git grep would follow.
func (r *repository) linkedFolders(files []string) (links []string) {
	seen := map[string]bool{".": true, "/": true}
	for _, name := range files {
		for folder := path.Dir(name); !seen[folder]; folder = path.Dir(folder) {
			seen[folder] = true
			if info, err := os.Lstat(filepath.Join(r.root, folder)); err == nil && !info.IsDir() {
				links = append(links, folder)
			}
		}
	}
	return links
}
