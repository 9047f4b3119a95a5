package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	tenantPrefix = "tenant-"
	journalExt   = ".journal"
	pointerExt   = ".pointer"
	pointerLine  = "corral-pointer 1 %s %d\n"
)

// A folder holds one tenant's journals, and a pointer to one for each resumed run.
type folder string

func (f folder) journal(name string) string { return filepath.Join(string(f), name+journalExt) }
func (f folder) pointer(name string) string { return filepath.Join(string(f), name+pointerExt) }
func (f folder) taken(name string) bool     { return exists(f.journal(name)) || exists(f.pointer(name)) }

// A pointer says which journal a run uses.
type pointer struct {
	journal string
	// inherited is the journal's size when the run resumed it, or -1 for the run that began it.
	inherited int64
}

func (f folder) resolve(name string) (pointer, error) {
	content, err := os.ReadFile(f.pointer(name))
	if errors.Is(err, fs.ErrNotExist) {
		return pointer{name, -1}, nil
	} else if err != nil {
		return pointer{}, err
	}
	var p pointer
	if _, err := fmt.Sscanf(string(content), pointerLine, &p.journal, &p.inherited); err != nil || strings.ContainsAny(p.journal, `/\.:`) {
		return pointer{}, fmt.Errorf("%w: the pointer to it cannot be read", ErrDamaged)
	}
	return p, nil
}

// link makes name another name of a journal, unless it is one.
func (f folder) link(name string, p pointer) error {
	if current, err := f.resolve(name); err == nil && current.journal == p.journal {
		return nil
	}
	if f.taken(name) {
		return errTaken
	}
	file, err := createPrivate(f.pointer(name))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, pointerLine, p.journal, p.inherited)
	return errors.Join(err, file.Close())
}

// createPrivate makes a new file, and the folders above it.
func createPrivate(path string) (file *os.File, err error) {
	for range 4 { // pruning may remove the folder while it is empty
		file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return file, err
}

// openLocked opens a journal for its one user.
func openLocked(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	if err := lock(file); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	// The lock's last holder may have removed the file.
	info, err := file.Stat()
	if named, namedErr := os.Stat(path); err == nil && (namedErr != nil || !os.SameFile(info, named)) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, nil, errors.Join(err, closeLocked(file))
	}
	return file, info, nil
}

// closeLocked unlocks first, since a process that is just being started holds a
// copy of every descriptor.
func closeLocked(file *os.File) error { return errors.Join(unlock(file), file.Close()) }

// removeUnused removes a journal unless it is open or has been used since lastUse.
func removeUnused(path string, lastUse time.Time) error {
	file, info, err := openLocked(path)
	if err != nil {
		return err
	}
	if info.ModTime().After(lastUse) {
		return errors.Join(ErrInUse, closeLocked(file))
	}
	return removeLocked(file)
}

// remove deletes what the named run stored: its journal or, if it only
// inherited answers, just its pointer.
func (f folder) remove(name string) error {
	p, err := f.resolve(name)
	if err != nil {
		return err
	}
	file, info, err := openLocked(f.journal(p.journal))
	if err != nil {
		return err
	}
	if info.Size() == p.inherited {
		return errors.Join(os.Remove(f.pointer(name)), closeLocked(file))
	}
	if err := removeLocked(file); err != nil {
		return err
	}
	_, err = f.survey() // which drops the pointers to it
	return err
}
