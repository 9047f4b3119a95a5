// Package journal keeps the answers of runs in files, so that a run can be
// resumed without paying for them twice.
//
//	answers, err := store.Create(tenant, id) // or store.Resume(tenant, earlierID, id)
//	defer answers.Close()
//	run, err := eng.Start(ctx, engine.Request{ID: id, Journal: answers, …})
//
// Several processes may share a store.
package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/corral-run/corral/internal/chars"
)

// Errors that a [Store] wraps.
var (
	// ErrNotFound is the same for an unknown run and for another tenant's. It
	// matches [fs.ErrNotExist].
	ErrNotFound error = notFoundError{}
	ErrInUse          = errors.New("its journal is in use by a run that has not ended")
	ErrDamaged        = errors.New("its journal is damaged")
	ErrVersion        = errors.New("its journal has a format that this version of corral cannot read")
)

type notFoundError struct{}

func (notFoundError) Is(target error) bool { return target == fs.ErrNotExist }

func (notFoundError) Error() string {
	return "no journal was found: the id is unknown, the run got no answers, or they have been pruned"
}

// Options bound what a store keeps. Zero means the default.
type Options struct {
	MaxAge   time.Duration // since a journal was last used; 30 days
	MaxBytes int64         // of all journals together; 1 GiB
}

// A Store is a folder of journals, with a folder in it for each tenant. It
// prunes itself as journals are closed. It is safe for concurrent use.
type Store struct {
	dir  string
	opts Options

	tidying  sync.Mutex
	nextTidy time.Time // for closes that added nothing
}

// NewStore returns the store in dir, which is made when it is first needed.
func NewStore(dir string, opts Options) *Store {
	opts.MaxAge = cmp.Or(max(opts.MaxAge, 0), 30*24*time.Hour)
	opts.MaxBytes = cmp.Or(max(opts.MaxBytes, 0), 1<<30)
	return &Store{dir: dir, opts: opts}
}

// Create returns an empty journal for a new run. Nothing is written until it
// has an answer.
func (s *Store) Create(tenant, runID string) (*Journal, error) {
	dir := s.folder(tenant)
	if dir.taken(fileName(runID)) {
		return nil, runError("record", runID, errTaken)
	}
	return newJournal(s, dir.journal(fileName(runID))), nil
}

// Resume reopens the journal of fromRunID for the run newRunID. From then on
// either id, and any earlier one, resumes all that it holds.
func (s *Store) Resume(tenant, fromRunID, newRunID string) (*Journal, error) {
	dir := s.folder(tenant)
	p, err := dir.resolve(fileName(fromRunID))
	if err != nil {
		return nil, runError("resume", fromRunID, err)
	}
	j := newJournal(s, dir.journal(p.journal))
	if err := j.open(); err != nil {
		return nil, runError("resume", fromRunID, err)
	}
	if err := dir.link(fileName(newRunID), pointer{p.journal, j.index.size}); err != nil {
		return nil, errors.Join(runError("record", newRunID, err), j.Close())
	}
	j.added = blockBytes
	return j, nil
}

// Has reports whether the run has a journal.
func (s *Store) Has(tenant, runID string) bool {
	dir := s.folder(tenant)
	p, err := dir.resolve(fileName(runID))
	return err == nil && exists(dir.journal(p.journal))
}

// Delete removes the run's journal, for all the runs that share it. If the run
// resumed a journal and nothing has been added since, only its id is forgotten.
func (s *Store) Delete(tenant, runID string) error {
	if err := s.folder(tenant).remove(fileName(runID)); err != nil {
		return runError("delete", runID, err)
	}
	return nil
}

var errTaken = errors.New("its id has been used before")

func runError(verb, runID string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNotFound
	}
	return fmt.Errorf("cannot %s run %q: %w", verb, chars.Head(runID, 80), err)
}

func (s *Store) folder(tenant string) folder {
	return folder(filepath.Join(s.dir, tenantPrefix+digest(tenant)))
}

// fileName is the id itself if that is harmless on every file system.
func fileName(runID string) string {
	if len(runID) <= 64 && strings.Trim(runID, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" {
		return "run-" + runID
	}
	return "run_" + digest(runID)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:20])
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
