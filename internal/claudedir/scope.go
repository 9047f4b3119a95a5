// Package claudedir finds the workflows and agent types that people keep for
// Claude Code: in a project's .claude folder, in their own, and in plugins.
// It only ever reads them as text.
package claudedir

import (
	"os"
	"path/filepath"
)

// A Scope is where to look. Without Personal that is Dir/.claude alone.
type Scope struct {
	Dir string
	// Personal adds the folders above Dir in its project, UserDir and plugins.
	Personal bool
	// UserDir is the user's own folder, usually ~/.claude. It may be empty.
	UserDir string
	// Workflow is the path of the workflow that is running, if it has one.
	Workflow string
}

// Project returns the directories of the project, from Dir up to its top: the
// root of its repository, or else the last before the home folder. It stops
// short of one that others can write to, such as /tmp.
func (s Scope) Project() []string {
	dir, err := filepath.Abs(s.Dir)
	if err != nil || !s.Personal {
		return []string{s.Dir}
	}
	return upFrom(dir)
}

func upFrom(dir string) []string {
	home, _ := os.UserHomeDir()
	dirs := []string{dir}
	for dir != home && !exists(filepath.Join(dir, ".git")) {
		if dir = filepath.Dir(dir); dir == home || dir == filepath.Dir(dir) || shared(dir) {
			break
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func shared(dir string) bool {
	info, err := os.Stat(dir)
	return err != nil || info.Mode()&os.ModeSticky != 0
}

// folders returns where to look for a kind of file, nearest first.
func (s Scope) folders(kind Kind) (folders []folder) {
	project := s.Project()
	top := project[len(project)-1]
	for _, dir := range project {
		path := filepath.Join(dir, ".claude", kind.Folder)
		label, _ := filepath.Rel(project[0], path)
		folders = append(folders, folder{top: top, path: path, label: filepath.ToSlash(label)})
	}
	if s.Personal && s.UserDir != "" {
		// The user's own links are followed anywhere, as to a repository of dotfiles.
		folders = append(folders, folder{path: filepath.Join(s.UserDir, kind.Folder), label: "~/.claude/" + kind.Folder})
	}
	return folders
}
