package legacy

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// The extensions of the three kinds of file.
const (
	JournalExt = ".journal"
	PointerExt = ".pointer"
	RecordsExt = ".jsonl"
)

// A Folder has journals and pointers, or audit records, in a folder for each tenant. "" is none.
type Folder string

// SameAs reports whether two folders are one, however their paths are spelled.
func (f Folder) SameAs(other Folder) bool {
	a, _ := os.Stat(string(f))
	b, _ := os.Stat(string(other))
	return os.SameFile(a, b)
}

// tenantOf returns the start of the hash that a tenant's folder is named by. That has 20
// bytes for journals, and 16 for records.
func tenantOf(name string) (hash string, ok bool) {
	sum, err := hex.DecodeString(strings.TrimPrefix(name, "tenant-"))
	if err != nil || len(sum) < 16 {
		return "", false
	}
	return hex.EncodeToString(sum[:16]), true
}

// A File is one of a folder's, as it was when that was listed.
type File struct {
	fs.FileInfo
	Path      string
	Tenant    string // the first 16 bytes of its hash
	Stem, Ext string
}

func (f Folder) join(name string) string { return filepath.Join(string(f), name) }

// List returns the folder's files that have one of some extensions, and what kept it from finding them all.
func (f Folder) List(extensions ...string) (files []*File, faults []error) {
	readDir := func(dir string) []fs.DirEntry {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			faults = append(faults, err)
		}
		return entries
	}
	for _, folder := range readDir(string(f)) {
		tenant, ok := tenantOf(folder.Name())
		if !ok {
			continue
		}
		for _, entry := range readDir(f.join(folder.Name())) {
			path, ext := filepath.Join(f.join(folder.Name()), entry.Name()), filepath.Ext(entry.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && slices.Contains(extensions, ext) {
				files = append(files, &File{info, path, tenant, strings.TrimSuffix(entry.Name(), ext), ext})
			}
		}
	}
	return files, faults
}

// ErrBusy says that a process of the earlier version is using a file.
var ErrBusy = errors.New("it is in use")

// Read returns the file's content, or [ErrBusy] if that has changed since it was listed.
func (f *File) Read() ([]byte, error) {
	text, err := os.ReadFile(f.Path)
	var now fs.FileInfo
	if err == nil {
		now, err = os.Stat(f.Path)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && (now.Size() != f.Size() || !now.ModTime().Equal(f.ModTime())) {
		return nil, ErrBusy
	}
	return text, err
}

// Hold keeps the earlier version from opening a journal, or fails with [ErrBusy] if it has.
func (f *File) Hold() (release func() error, err error) {
	lock := flock.New(f.Path, flock.SetFlag(os.O_RDONLY))
	held, err := lock.TryRLock() // on Windows, an exclusive lock would keep Read out too
	if !held && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		err = ErrBusy
	}
	return lock.Close, err
}

// Stamp tells the file from the folder's others, and from itself once it has been changed.
func (f *File) Stamp() string {
	return fmt.Sprintf("%s/%s %d %d", f.Tenant, f.Name(), f.Size(), f.ModTime().UnixNano())
}

const (
	lockName    = "import.lock"
	givenUpName = "not-imported"
)

// Lock waits until no other process is importing the folder.
func (f Folder) Lock(ctx context.Context) (unlock func() error, err error) {
	lock := flock.New(f.join(lockName))
	if f != "" {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if errors.Is(err, fs.ErrNotExist) { // and so nothing is there to import
		err = nil
	}
	return lock.Close, err
}

// GivenUp returns the stamps of the files that an earlier import could do nothing with.
func (f Folder) GivenUp() map[string]bool {
	stamps := map[string]bool{}
	text, _ := os.ReadFile(f.join(givenUpName)) // without it, they are tried again
	for line := range strings.Lines(string(text)) {
		stamps[strings.TrimSpace(line)] = true
	}
	return stamps
}

// GiveUp replaces those stamps.
func (f Folder) GiveUp(stamps []string) {
	if len(stamps) > 0 {
		slices.Sort(stamps)
		_ = os.WriteFile(f.join(givenUpName), []byte(strings.Join(stamps, "\n")+"\n"), 0o600)
	}
}

// Sweep removes the folder, if it has nothing left but what was there to manage its files.
func (f Folder) Sweep() {
	own := []string{lockName, givenUpName, "schedule"}
	entries, err := os.ReadDir(string(f))
	empty := err == nil
	for _, entry := range entries {
		_, isTenant := tenantOf(entry.Name())
		removed := isTenant && entry.IsDir() && os.Remove(f.join(entry.Name())) == nil // which fails unless it is empty
		empty = empty && (removed || slices.Contains(own, entry.Name()))
	}
	if empty {
		for _, name := range append(own, ".") {
			_ = os.Remove(f.join(name))
		}
	}
}
