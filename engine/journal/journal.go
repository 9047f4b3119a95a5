package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
	"time"
)

// A Journal is the answers of a run and of the runs that resume it. It
// implements engine.Journal, and has one user at a time, who must close it.
type Journal struct {
	store *Store
	path  string

	mu     sync.RWMutex
	file   *os.File // nil until the first answer
	index  index
	added  int64 // bytes, since it was opened
	closed bool
}

func newJournal(s *Store, path string) *Journal {
	return &Journal{store: s, path: path, index: index{seed: rand.Uint64()}} //nolint:gosec // it only seeds Math.random
}

// open locks and reads an existing journal, and drops a torn last line.
func (j *Journal) open() error {
	file, info, err := openLocked(j.path)
	if err != nil {
		return err
	}
	if err = j.index.read(file); err == nil && info.Size() > j.index.size {
		err = file.Truncate(j.index.size)
	}
	if err == nil {
		err = os.Chtimes(j.path, time.Time{}, time.Now()) // its age starts again
	}
	if err != nil {
		return errors.Join(err, closeLocked(file))
	}
	j.file = file
	return nil
}

// Seed is random, and the same for every run on the journal.
func (j *Journal) Seed() uint64 { return j.index.seed }

// Len returns how many answers have been stored.
func (j *Journal) Len() int {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.index.count
}

// Lookup reads the last answer stored under key, or nil, and its position from 0.
func (j *Journal) Lookup(key string) (answer json.RawMessage, position int, err error) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if j.closed {
		return nil, 0, fs.ErrClosed
	}
	e, ok := j.index.entries[key]
	if !ok {
		return nil, 0, nil
	}
	line := make([]byte, e.size)
	if _, err := j.file.ReadAt(line, e.offset); err != nil {
		return nil, 0, err
	}
	if answer, ok = parseAnswer(line); !ok {
		return nil, 0, damagedAt(e.position + 2)
	}
	return answer, e.position, nil
}

// Append stores an answer. Once it returns, the answer survives the death of
// the process, though not necessarily that of the machine.
func (j *Journal) Append(key string, answer json.RawMessage) error {
	if len(key) > maxKeyBytes {
		return fmt.Errorf("a journal's keys have at most %d bytes", maxKeyBytes)
	}
	line := appendEntry(nil, key, answer)

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return fs.ErrClosed
	}
	if limit := j.store.opts.MaxBytes; j.index.size+int64(len(line)) > limit {
		return fmt.Errorf("the journal would pass the limit of %d bytes", limit)
	}
	if err := j.begin(); err != nil {
		return err
	}
	if err := j.write(line); err != nil {
		return err
	}
	j.index.add(key, int64(len(line)))
	return nil
}

// begin makes the file and its header, if need be.
func (j *Journal) begin() error {
	if j.file == nil {
		file, err := createPrivate(j.path)
		if err != nil {
			return err
		}
		if err := lock(file); err != nil {
			return errors.Join(err, file.Close())
		}
		j.file = file
	}
	if j.index.size > 0 {
		return nil
	}
	header := appendHeader(nil, j.index.seed)
	if err := j.write(header); err != nil {
		return err
	}
	j.index.size = int64(len(header))
	return nil
}

// write leaves no part of a line behind, as a full disk would.
func (j *Journal) write(line []byte) error {
	if _, err := j.file.WriteAt(line, j.index.size); err != nil {
		return errors.Join(err, j.file.Truncate(j.index.size))
	}
	j.added += int64(len(line))
	return nil
}

// Close lets another run use the journal, and prunes the store if that is due.
// Closing again does nothing.
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return nil
	}
	j.closed = true
	j.store.tidy(j.added) // first, so that what was just paid for is not what goes
	if j.file == nil {
		return nil
	}
	return closeLocked(j.file)
}
