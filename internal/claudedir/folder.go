package claudedir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// maxEntries bounds the names that are listed in one folder and those below it.
const maxEntries = 2000

// A folder is one place to look in. A plugin may also name a single file so.
type folder struct {
	top    string // no link is followed out of it, unless it is empty
	path   string
	label  string // for messages, which a script can catch: never a path of the host's
	plugin string
}

// open does not wait for a writer if path is a named pipe.
func (f folder) open(path string) (file *os.File, err error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK
	if f.top == "" {
		return os.OpenFile(path, flags, 0)
	}
	root, err := os.OpenRoot(filepath.Clean(f.top))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if path, err = filepath.Rel(f.top, path); err != nil {
		return nil, err
	}
	return root.OpenFile(path, flags, 0)
}

func (f folder) read(path string, limit int64) ([]byte, error) {
	file, err := f.open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, withoutPath(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > limit:
		return nil, fmt.Errorf("it has more than %d bytes", limit)
	}
	content, err := io.ReadAll(io.LimitReader(file, info.Size()))
	return content, withoutPath(err)
}

var errUnopened = errors.New("cannot be read")

// list returns the paths of the files of a kind, in order. A folder that is not there has none.
func (f folder) list(kind Kind) (paths []string, err error) {
	if kind.has(f.path) {
		return []string{f.path}, nil
	}
	room := maxEntries
	for open := []string{f.path}; len(open) > 0; open = open[1:] {
		entries, err := f.entries(open[0], room+1)
		if err != nil && open[0] == f.path && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return nil, fmt.Errorf("%s %w: %w", f.label, errUnopened, withoutPath(err))
		}
		if room -= len(entries); room < 0 {
			return nil, fmt.Errorf("cannot read %s: it has more than %d entries", f.label, maxEntries)
		}
		for _, entry := range entries {
			if path := filepath.Join(open[0], entry.Name()); kind.has(path) {
				paths = append(paths, path)
			} else if kind.Nested && !entry.Type().IsRegular() && entry.Name() != ".git" && entry.Name() != "node_modules" {
				open = append(open, path) // it may be a link to a folder
			}
		}
	}
	slices.Sort(paths)
	return paths, nil
}

func (f folder) entries(path string, most int) ([]fs.DirEntry, error) {
	dir, err := f.open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(most)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}

// name is how messages speak of a file.
func (f folder) name(path string) string {
	below, _ := filepath.Rel(f.path, path)
	if f.plugin != "" {
		return filepath.Base(path) + " of " + f.label
	}
	return f.label + "/" + filepath.ToSlash(below)
}

// withoutPath keeps the host's paths out of what a script can catch.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
