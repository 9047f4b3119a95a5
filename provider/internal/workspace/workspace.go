// Package workspace gives an agent the files of one directory: nothing outside
// it, nothing in .git, no credentials, and only regular files.
package workspace

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/corral-run/corral/internal/secret"
)

const maxFileBytes = 16 << 20

// The refusals that are policy rather than mishap, for [errors.Is].
var (
	ErrOutside = errors.New("it is outside the working directory")
	ErrSecret  = errors.New("it may hold secrets, and is off limits")
)

var (
	errGit        = errors.New(".git is off limits")
	errNotRegular = errors.New("it is not a regular file")
	errTooLarge   = fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
	errBinary     = errors.New("it is binary or UTF-16, not UTF-8 text")
)

// editing keeps two agents that edit one file from losing each other's change.
var editing sync.Mutex

// A Workspace is an open directory. Names are relative to it, or absolute and inside it.
type Workspace struct {
	root *os.Root
	dir  string // as it was given, made absolute
	real string // with links resolved
}

// Open opens dir.
func Open(dir string) (*Workspace, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(resolved)
	if err != nil {
		return nil, err
	}
	return &Workspace{root: root, dir: dir, real: resolved}, nil
}

// Close releases the directory.
func (w *Workspace) Close() error { return w.root.Close() }

// ReadFile returns the content of a text file.
func (w *Workspace) ReadFile(name string) (string, error) {
	path, err := w.resolve(name)
	if err != nil {
		return "", err
	}
	content, err := w.read(path)
	return content, about(name, err)
}

// WriteFile creates or replaces a file, and the folders above it.
func (w *Workspace) WriteFile(name, content string) error {
	path, err := w.resolve(name)
	if err != nil {
		return err
	}
	return about(name, w.replace(path, content))
}

// Edit replaces the one occurrence of old in a file, or with all, each of them.
func (w *Workspace) Edit(name, old, replacement string, all bool) error {
	editing.Lock()
	defer editing.Unlock()
	content, err := w.ReadFile(name)
	if err != nil {
		return err
	}
	if n := strings.Count(content, "\r\n"); n > 0 && n == strings.Count(content, "\n") {
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n") // agents see lines without their endings
		old, replacement = crlf.Replace(old), crlf.Replace(replacement)
	}
	switch n := strings.Count(content, old); {
	case old == "" || n == 0:
		return about(name, errors.New("the text to replace is not there; it must match exactly"))
	case n > 1 && !all:
		return about(name, fmt.Errorf("the text to replace is there %d times; give more of what surrounds it", n))
	case int64(len(content))+int64(n)*int64(len(replacement)-len(old)) > maxFileBytes:
		return about(name, errTooLarge)
	}
	return w.WriteFile(name, strings.ReplaceAll(content, old, replacement))
}

// resolve returns the relative path, free of links, that name stands for. The
// root confines every access; this is what stops a link to a secret inside it.
func (w *Workspace) resolve(name string) (string, error) {
	path := filepath.Clean(name)
	for _, base := range []string{w.dir, w.real} {
		if rel, err := filepath.Rel(base, path); err == nil && filepath.IsLocal(rel) {
			path = rel
		}
	}
	if err := permitted(path); err != nil {
		return "", about(name, err)
	}
	path, err := w.followLinks(path)
	if err == nil {
		err = permitted(path)
	}
	return path, about(name, err)
}

// followLinks resolves the part of path that exists.
func (w *Workspace) followLinks(path string) (string, error) {
	existing, missing := path, ""
	for existing != "." {
		if _, err := w.root.Lstat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		existing, missing = filepath.Dir(existing), filepath.Join(filepath.Base(existing), missing)
	}
	if _, err := w.root.Stat(existing); err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(filepath.Join(w.real, existing))
	if err != nil {
		return "", err
	}
	return filepath.Rel(w.real, filepath.Join(resolved, missing))
}

func permitted(path string) error {
	const maxPathBytes = 1024
	if len(path) > maxPathBytes {
		return syscall.ENAMETOOLONG
	}
	if !filepath.IsLocal(path) {
		return ErrOutside
	}
	for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		name = strings.TrimRight(name, ". ") // Windows ignores these
		if strings.EqualFold(name, ".git") {
			return errGit
		}
	}
	if secret.IsPath(path) {
		return ErrSecret
	}
	return nil
}

func (w *Workspace) read(path string) (string, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := w.root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errNotRegular
	case info.Size() > maxFileBytes:
		return "", errTooLarge
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(f, content); err != nil {
		return "", err
	}
	switch {
	case bytes.IndexByte(content, 0) >= 0:
		return "", errBinary
	case secret.HasPrivateKey(content):
		return "", ErrSecret
	}
	return string(content), nil
}

// replace renames a new file into place, so that no reader or crash sees half of it.
func (w *Workspace) replace(path, content string) error {
	old, err := w.root.Stat(path)
	exists, mode := err == nil, fs.FileMode(0o666)
	if exists {
		if mode = old.Mode(); !mode.IsRegular() {
			return errNotRegular
		}
	}
	if err := w.root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(path), ".corral-"+rand.Text())
	err = w.root.WriteFile(temp, []byte(content), mode.Perm())
	if err == nil && exists {
		err = w.root.Chmod(temp, mode.Perm()) // whatever the umask
	}
	if err == nil {
		err = w.root.Rename(temp, path)
	}
	if err != nil {
		_ = w.root.Remove(temp)
	}
	return err
}

// about words err, which may be nil, as concerning the name that the agent gave.
func about(name string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%.200q: %w", name, err)
}
