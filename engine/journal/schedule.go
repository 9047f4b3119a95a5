package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Pruning reads every folder. A small store does that whenever it grows. A
// large one keeps a schedule file, which processes share: a line that says when
// it was pruned and under what limits, then a dot for each unit added since.
const (
	smallStore    = 64 // files
	pruneInterval = time.Hour
	unitsPerPrune = 4096 // which make a sixteenth of MaxBytes
	scheduleLine  = "corral-schedule 1 %d %d %d\n"
)

func (s *Store) schedulePath() string { return filepath.Join(s.dir, "schedule") }

// schedule records a pruning that left so many files.
func (s *Store) schedule(files int) error {
	if files <= smallStore {
		return unlessGone(os.Remove(s.schedulePath()))
	}
	line := fmt.Appendf(nil, scheduleLine, time.Now().Unix(), s.opts.MaxAge, s.opts.MaxBytes)
	return os.WriteFile(s.schedulePath(), line, 0o600)
}

// tidy notes that the store has grown, and prunes it if that is due. A failure
// only postpones that, and is no concern of the run whose journal is closing.
func (s *Store) tidy(added int64) {
	if added > 0 {
		_ = s.noteGrowth(added)
	}
	if !s.tidying.TryLock() {
		return
	}
	defer s.tidying.Unlock()
	if added == 0 && time.Now().Before(s.nextTidy) {
		return
	}
	s.nextTidy = time.Now().Add(time.Minute)
	if s.pruneIsDue() {
		_ = s.Prune()
	}
}

func (s *Store) noteGrowth(added int64) error {
	file, err := os.OpenFile(s.schedulePath(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	unit := max(s.opts.MaxBytes/16/unitsPerPrune, 1)
	units := min(1+max(added, blockBytes)/unit, unitsPerPrune)
	_, err = file.Write(bytes.Repeat([]byte("."), int(units)))
	return errors.Join(err, file.Close())
}

func (s *Store) pruneIsDue() bool {
	content, _ := os.ReadFile(s.schedulePath()) // without one, it is due
	var pruned int64
	var opts Options
	if _, err := fmt.Sscanf(string(content), scheduleLine, &pruned, &opts.MaxAge, &opts.MaxBytes); err != nil {
		return true
	}
	return opts != s.opts || time.Since(time.Unix(pruned, 0)).Abs() >= min(pruneInterval, s.opts.MaxAge) ||
		bytes.Count(content, []byte(".")) >= unitsPerPrune
}
