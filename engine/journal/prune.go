package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// blockBytes is the least that a file counts for, which bounds their number.
const blockBytes = 4096

// A holding is a journal with the pointers to it.
type holding struct {
	path     string
	pointers []string
	bytes    int64
	lastUse  time.Time
}

// Prune removes the journals that are too old. If the rest are too large it
// takes from the tenants that have the most, oldest first, and nothing from one
// that is within an equal share. It leaves journals that are open.
func (s *Store) Prune() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return unlessGone(err)
	}
	var (
		tenants [][]*holding
		totals  []int64
		faults  []error
		files   int
	)
	oldest := time.Now().Add(-s.opts.MaxAge)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), tenantPrefix) {
			continue
		}
		holdings, err := folder(filepath.Join(s.dir, entry.Name())).survey()
		faults = append(faults, err)
		holdings = slices.DeleteFunc(holdings, func(h *holding) bool {
			return h.lastUse.Before(oldest) && h.remove(&faults)
		})
		var total int64
		for _, h := range holdings {
			total += h.bytes
			files += 1 + len(h.pointers)
		}
		tenants, totals = append(tenants, holdings), append(totals, total)
	}
	share := fairShare(totals, s.opts.MaxBytes)
	for i, holdings := range tenants {
		for _, h := range holdings {
			if totals[i] > share && h.remove(&faults) {
				totals[i] -= h.bytes
			}
		}
	}
	return errors.Join(append(faults, s.schedule(files))...)
}

// fairShare returns the highest cap on each total that keeps their sum within limit.
func fairShare(totals []int64, limit int64) int64 {
	for i, total := range slices.Sorted(slices.Values(totals)) {
		if share := limit / int64(len(totals)-i); total > share {
			return share
		}
		limit -= total
	}
	return math.MaxInt64
}

// remove reports whether the journal is gone, and adds to faults.
func (h *holding) remove(faults *[]error) bool {
	if err := unlessGone(removeUnused(h.path, h.lastUse)); err != nil {
		if !errors.Is(err, ErrInUse) {
			*faults = append(*faults, fmt.Errorf("pruning: %w", err))
		}
		return false
	}
	for _, pointer := range h.pointers {
		*faults = append(*faults, unlessGone(os.Remove(pointer)))
	}
	return true
}

// survey lists the folder's journals, oldest first. It removes pointers that
// lead nowhere, and the folder itself if it is empty.
func (f folder) survey() ([]*holding, error) {
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return nil, unlessGone(err)
	}
	if len(entries) == 0 {
		_ = os.Remove(string(f)) // fails if a journal has just arrived
	}
	var holdings []*holding
	byName := make(map[string]*holding)
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), journalExt)
		if !ok {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !beingWritten(info) {
			byName[name] = &holding{path: f.journal(name), bytes: max(info.Size(), blockBytes), lastUse: info.ModTime()}
			holdings = append(holdings, byName[name])
		}
	}
	var faults []error
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), pointerExt)
		if !ok {
			continue
		}
		p, err := f.resolve(name)
		if h := byName[p.journal]; err == nil && h != nil {
			h.pointers = append(h.pointers, f.pointer(name))
			h.bytes += blockBytes
		} else if err == nil && !exists(f.journal(p.journal)) || errors.Is(err, ErrDamaged) && abandoned(entry) {
			faults = append(faults, unlessGone(os.Remove(f.pointer(name))))
		}
	}
	slices.SortFunc(holdings, func(a, b *holding) int { return a.lastUse.Compare(b.lastUse) })
	return holdings, errors.Join(faults...)
}

// creationTime is far longer than it takes to fill and lock a new file.
const creationTime = time.Minute

func beingWritten(info fs.FileInfo) bool {
	return info.Size() == 0 && time.Since(info.ModTime()) < creationTime
}

func abandoned(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > creationTime
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
