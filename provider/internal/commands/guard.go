package commands

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/secret"
)

// emptyTrees are the ids of the tree with no files, which is used to diff a first commit.
var emptyTrees = []string{"4b825dc642cb6eb9a060e54bf8d69288fbee4904", "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"}

// readsContent is false for the forms of cat-file that give only a type or a size.
func (c *gitCall) readsContent() bool {
	return c.content && (c.name != "cat-file" || !c.args.has("-t", "-s", "-e"))
}

// checkNames refuses a call that asks for a secret file by name, from the folder at prefix.
// A path that only limits a diff or a log is let through, and [screen] hides that file's patch.
func (c *gitCall) checkNames(prefix string) error {
	if !c.readsContent() || c.name == "grep" { // whose operands are judged once the pattern is told from them
		return nil
	}
	names := c.storedFiles()
	if c.blames() {
		names = append(names, c.args.operands()...)
	} else {
		for _, lines := range c.args.values("-L") { // RANGE:FILE, where both may have colons
			names = append(names, strings.Split(lines, ":")[1:]...)
		}
	}
	for _, name := range names {
		if secret.IsPath(name) || secret.IsPath(path.Join(prefix, name)) {
			return secretFile(name)
		}
	}
	return nil
}

// storedFiles returns the paths that the call names as REVISION:PATH.
func (c *gitCall) storedFiles() (names []string) {
	before, _ := c.args.split()
	for _, operand := range before.operands() {
		for _, end := range revisionsIn(operand) {
			if _, name, ok := cutRevision(end); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

// cutRevision splits REVISION:PATH as git does. The revision is empty for a path in the index.
func cutRevision(operand string) (revision, name string, ok bool) {
	if rest, ok := strings.CutPrefix(operand, ":"); ok {
		if len(rest) > 1 && rest[1] == ':' && '0' <= rest[0] && rest[0] <= '3' {
			rest = rest[2:] // a stage of a merge
		}
		return "", rest, rest != "" && !strings.ContainsAny(rest[:1], "/!^(") // those start a search or a pathspec
	}
	depth := 0
	for i, c := range operand {
		switch {
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case c == ':' && depth == 0:
			return operand[:i], operand[i+1:], true
		}
	}
	return operand, "", false
}

// revisionsIn returns the names of objects that git could see in an operand such as A..B or ^A.
func revisionsIn(operand string) []string {
	names := []string{strings.TrimPrefix(operand, "^")}
	if from, to, ok := strings.Cut(operand, ".."); ok {
		names = append(names, from, strings.TrimPrefix(to, "."))
	}
	for _, parents := range []string{"^!", "^@", "^-"} {
		if commit, _, ok := strings.Cut(names[0], parents); ok {
			names = append(names, commit)
		}
	}
	return names
}

// guard returns the arguments to run the call with, which keep secret files out of its reach.
func (c *gitCall) guard(ctx context.Context, r *repository) ([]string, error) {
	if c.name == "grep" {
		return c.guardGrep(ctx, r)
	}
	if !c.readsContent() {
		return c.args.words(), nil
	}
	if err := c.checkNames(r.prefix); err != nil {
		return nil, err
	}
	if err := c.checkPaths(r); err != nil {
		return nil, err
	}
	before, paths := c.args.split()
	if c.name == "diff" && len(c.storedFiles()) > 0 {
		// Git would compare it with any file at all: untracked, in .git, or through a link.
		if len(paths) > 0 {
			return nil, needsShell("a diff with an arbitrary file", "COMMIT:PATH can only be compared with another; write git diff COMMIT -- PATH")
		}
		c.args = slices.Concat(before, arguments{{option: "--"}}) // so that no operand is taken for a file
	}
	objects, err := r.checkObjects(ctx, before.operands(), c.name == "show" || c.name == "cat-file")
	if err != nil || !c.probes() {
		return c.args.words(), err
	}
	return c.guardProbe(ctx, r, len(c.args.operands()) > objects)
}

// checkPaths refuses an operand that leaves the repository, since git diff would
// then compare any two files. Git decides that by the spelling of the path, so this does too.
func (c *gitCall) checkPaths(r *repository) error {
	for i, a := range c.args {
		if a.option != "" {
			continue
		}
		file := absolute(r.Dir, a.value)
		if filepath.IsAbs(a.value) {
			if rel, ok := relative(r.given, file); ok {
				file = filepath.Join(r.start, rel)
			}
			c.args[i].value = file
		} else if rel := path.Join(r.prefix, filepath.ToSlash(a.value)); rel == ".." || strings.HasPrefix(rel, "../") || os.IsPathSeparator((a.value + " ")[0]) {
			return outside(a.value) // even if it comes back in
		}
		if _, ok := relative(r.root, file); !ok {
			return outside(a.value)
		}
		// Blame follows a link to a folder.
		if folder, err := filepath.EvalSymlinks(filepath.Dir(file)); err == nil && c.blames() {
			if rel, ok := relative(r.root, filepath.Join(folder, filepath.Base(file))); !ok || secret.IsPath(rel) {
				return secretFile(a.value)
			}
		}
	}
	return nil
}

func (c *gitCall) blames() bool { return c.name == "blame" || c.name == "annotate" }

// described matches the end of a name such as v1-2-gabc123. Git takes the id from it, whatever comes before, even "HEAD:".
var described = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-g[[:xdigit:]]{4,}(?:$|[~^])`) })

// checkObjects refuses an operand that reaches a file or folder by anything but
// its path from a commit, since nothing then tells whether it is secret. Folders
// are allowed if they will only be listed. It returns how many of the operands,
// from the first on, name objects.
func (r *repository) checkObjects(ctx context.Context, operands []string, listsFolders bool) (leading int, err error) {
	var names []string
	for _, operand := range operands {
		for _, name := range revisionsIn(operand) {
			revision, _, _ := cutRevision(name)
			names = append(names, name, strings.TrimSuffix(revision, "^{tree}")+"^{}")
		}
	}
	types, err := r.objectTypes(ctx, names)
	if err != nil {
		return 0, err
	}
	for i, operand := range operands {
		isObject := false
		for _, name := range revisionsIn(operand) {
			revision, _, hasPath := cutRevision(name)
			base := types[strings.TrimSuffix(revision, "^{tree}")+"^{}"]
			switch kind := types[name]; {
			case kind == "":
				continue
			case kind == "commit", kind == "tree" && listsFolders, slices.Contains(emptyTrees, name):
			case !hasPath && base == "commit": // a tag, or the whole tree of a commit
			case hasPath && kind == "blob" && (base == "commit" || revision == "") && !described().MatchString(name):
			default:
				return 0, needsShell("a git object that has no path", "%.100q could hold secrets; name a file as COMMIT:PATH, and a folder as COMMIT -- PATH", name)
			}
			isObject = true
		}
		if isObject && leading == i {
			leading++
		}
	}
	return leading, nil
}

// objectTypes returns the type of each name that stands for an object.
func (r *repository) objectTypes(ctx context.Context, names []string) (map[string]string, error) {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "^{}" })
	if len(names) == 0 {
		return nil, nil
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.ContainsAny(name, "\r\n") }); i >= 0 {
		return nil, fmt.Errorf("fatal: %.100q has a line break; leave off the quotes around a list, or put paths after --", names[i])
	}
	out := &process.Buffer{Limit: 4 * budgetBytes}
	if err := r.Run(ctx, strings.Join(names, "\n")+"\n", out, "cat-file", "--batch-check=%(objecttype)"); err != nil {
		return nil, err
	}
	types := map[string]string{}
	for i, answer := range strings.SplitN(out.String(), "\n", len(names)) {
		switch {
		case strings.HasSuffix(strings.TrimSpace(answer), " ambiguous"): // a subcommand may still settle on one
			types[names[i]] = "ambiguous"
		case !strings.Contains(answer, " "):
			types[names[i]] = strings.TrimSpace(answer)
		}
	}
	return types, nil
}
