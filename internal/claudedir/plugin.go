package claudedir

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A plugin is a folder with workflows and agent types under a name of its own.
type plugin struct{ name, dir string }

// pluginFolders returns the folders of the plugin of that name. With no name,
// they are those of the plugins that the workflow and the project sit in.
func (s Scope) pluginFolders(kind Kind, name string) []folder {
	if !s.Personal {
		return nil
	}
	plugins := s.enclosing(name)
	if name != "" {
		plugins = append(plugins, s.installed()...)
	}
	var folders []folder
	for _, p := range plugins {
		if name == "" || p.name == name {
			folders = append(folders, p.folders(kind)...)
		}
	}
	return folders
}

// folders are the usual one, and any folders and files that the manifest adds.
func (p plugin) folders(kind Kind) (folders []folder) {
	paths := []string{kind.Folder}
	for _, path := range manifest(p.dir, "plugin.json").Get(kind.Folder).Array() {
		paths = append(paths, filepath.Clean(path.Str))
	}
	for i, path := range paths {
		if filepath.IsLocal(path) && !slices.Contains(paths[:i], path) {
			folders = append(folders, folder{top: p.dir, path: filepath.Join(p.dir, path), label: "the plugin " + p.name, plugin: p.name})
		}
	}
	return folders
}

// enclosing returns the plugins that the workflow or the project sits in. A
// plugin needs no manifest, so a folder with the wanted name counts as one too,
// as do the other plugins of a marketplace whose repository this is.
func (s Scope) enclosing(wanted string) (plugins []plugin) {
	dirs := s.Project()
	if path, err := filepath.Abs(s.Workflow); s.Workflow != "" && err == nil {
		dirs = append(upFrom(filepath.Dir(path)), dirs...)
	}
	for i, dir := range dirs {
		if slices.Contains(dirs[:i], dir) {
			continue
		}
		if own := manifest(dir, "plugin.json"); own.Exists() || filepath.Base(dir) == wanted {
			plugins = append(plugins, plugin{cmp.Or(own.Get("name").Str, filepath.Base(dir)), dir})
		}
		for _, entry := range manifest(dir, "marketplace.json").Get("plugins").Array() {
			if source := entry.Get("source").Str; wanted != "" && filepath.IsLocal(source) {
				plugins = append(plugins, plugin{entry.Get("name").Str, filepath.Join(dir, source)})
			}
		}
	}
	return plugins
}

// installed returns the plugins that the user has installed for this project,
// and then those for all projects.
func (s Scope) installed() []plugin {
	if s.UserDir == "" {
		return nil
	}
	var here, everywhere []plugin
	project := s.Project()
	registry := readJSON(folder{path: filepath.Join(s.UserDir, "plugins")}, "installed_plugins.json")
	for id, installs := range registry.Get("plugins").ForEach {
		name, _, _ := strings.Cut(id.Str, "@")
		for _, install := range installs.Array() { // one object in version 1 of the file, and a list since
			p := plugin{name, install.Get("installPath").Str}
			switch only := install.Get("projectPath").Str; {
			case !filepath.IsAbs(p.dir):
			case only == "":
				everywhere = append(everywhere, p)
			case slices.ContainsFunc(project, func(dir string) bool { return sameDir(dir, only) }):
				here = append(here, p)
			}
		}
	}
	return append(here, everywhere...)
}

func sameDir(a, b string) bool {
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}

func manifest(dir, name string) gjson.Result {
	return readJSON(folder{top: dir, path: filepath.Join(dir, ".claude-plugin")}, name)
}

// readJSON gives nothing for a file that cannot be read. The lookup then fails,
// and says where it looked.
func readJSON(in folder, name string) gjson.Result {
	const maxBytes = 4 << 20
	text, _ := in.read(filepath.Join(in.path, name), maxBytes)
	return gjson.ParseBytes(bytes.TrimPrefix(text, []byte("\ufeff")))
}
