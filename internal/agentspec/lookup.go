package agentspec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/workspace"
	"github.com/corral-run/corral/provider"
)

const (
	definitionsFolder = ".claude/agents"
	maxDefinitions    = 2000
)

var unrestricted = provider.Permissions{Write: true, Shell: true}

var builtIn = map[string]Definition{
	"general-purpose": {Permissions: unrestricted},
	"Explore":         {Instructions: "You explore a codebase and change nothing. Search widely, read what matters, and report what you found with file paths."},
	"Plan":            {Instructions: "You plan a change and make none. Study the code, then give the steps, the files that each touches, and the risks."},
}

// Lookup finds an agent type: a built-in one, or one defined under
// dir/.claude/agents. Its errors are UNSUPPORTED_OPTION.
func Lookup(dir, name string) (Definition, error) {
	if def, ok := builtIn[cmp.Or(name, "general-purpose")]; ok {
		return def, nil
	}
	def, err := find(dir, name)
	if err != nil {
		return def, engine.Errorf(engine.ErrUnsupportedOption, "agentType %.80q: %w", name, err)
	}
	return def, nil
}

// find goes by the name in a definition's front matter, and failing that by its file's.
func find(dir, name string) (Definition, error) {
	files, err := workspace.Open(dir)
	if err != nil {
		return Definition{}, err
	}
	defer files.Close()

	var paths []string
	err = files.Walk(context.Background(), definitionsFolder, "*.md", func(path string) bool {
		paths = append(paths, path)
		return len(paths) < maxDefinitions
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Definition{}, err
	}

	namesake := slices.IndexFunc(paths, func(p string) bool { return stem(p) == name })
	if namesake >= 0 {
		paths[0], paths[namesake] = paths[namesake], paths[0] // most often it is the one
	}
	known := slices.Collect(maps.Keys(builtIn))
	for _, path := range paths {
		def, err := load(files, path)
		if def.Name == name {
			return def, err
		}
		if err == nil {
			known = append(known, def.Name)
		}
	}
	if namesake >= 0 {
		return load(files, paths[0])
	}
	slices.Sort(known)
	return Definition{}, fmt.Errorf("it is not defined in %s; use one of %.80q", definitionsFolder, known[:min(len(known), 50)])
}

func load(files *workspace.Workspace, path string) (Definition, error) {
	text, err := files.ReadFile(path)
	if err != nil {
		return Definition{}, err
	}
	def, err := parseDefinition(text)
	if err != nil {
		return def, fmt.Errorf("%q: %w", path, err)
	}
	def.Name = cmp.Or(def.Name, stem(path))
	return def, nil
}

func stem(file string) string { return strings.TrimSuffix(path.Base(file), ".md") }
