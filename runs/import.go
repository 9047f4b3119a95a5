package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/corral-run/corral/runs/internal/legacy"
)

// Import moves into a store the journals and audit records that earlier versions
// kept as files. Either folder may be "" or absent. Call it before the store is
// used: it is quick when there is nothing to do, and safe to interrupt or to run
// in several processes at once.
//
// A file is removed once the store has its content on stable storage. One that
// an earlier version is using is left for a later call. One that cannot be
// imported is left where it is, and named in a note. An error loses nothing.
func Import(ctx context.Context, store Store, journalsDir, recordsDir string) (notes []string, err error) {
	im := &importer{store: store, journals: legacy.Folder(journalsDir), records: legacy.Folder(recordsDir)}
	if !im.survey() {
		return im.notes, nil
	}
	for _, folder := range slices.CompactFunc([]legacy.Folder{im.journals, im.records}, legacy.Folder.SameAs) { // a host may have used one for both
		defer folder.Sweep()
		unlock, err := folder.Lock(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot import the runs of an earlier version: %w", err)
		}
		defer unlock() //nolint:errcheck // the lock ends with the process anyway
	}
	im.survey() // again, as another process may have been at work
	if err = im.moveAll(ctx); err != nil {
		err = fmt.Errorf("cannot import the runs of an earlier version, whose files are kept: %w", err)
	}
	slices.Sort(im.notes)
	return im.notes, err
}

type importer struct {
	store             Store
	journals, records legacy.Folder
	files             []*legacy.File
	gaveUpBefore      map[legacy.Folder]map[string]bool // stamps

	mu     sync.Mutex
	notes  []string
	gaveUp map[legacy.Folder][]string
}

// survey lists the files, and reports whether any is worth reading.
func (im *importer) survey() bool {
	// The records are first, so that a run that gets its first answer meanwhile is seen to have changed.
	records, recordFaults := im.records.List(legacy.RecordsExt)
	journals, faults := im.journals.List(legacy.JournalExt, legacy.PointerExt)
	im.files, im.notes = slices.Concat(journals, records), nil
	for _, fault := range append(faults, recordFaults...) {
		im.notes = append(im.notes, fmt.Sprintf("cannot look for the runs of an earlier version: %v", fault))
	}
	if len(im.files) == 0 {
		return false
	}
	im.gaveUpBefore = map[legacy.Folder]map[string]bool{im.journals: im.journals.GivenUp(), im.records: im.records.GivenUp()}
	return slices.ContainsFunc(im.files, im.isNew)
}

func (im *importer) folderOf(file *legacy.File) legacy.Folder {
	if file.Ext == legacy.RecordsExt {
		return im.records
	}
	return im.journals
}

func (im *importer) isNew(file *legacy.File) bool {
	return !im.gaveUpBefore[im.folderOf(file)][file.Stamp()]
}

// leave notes why a file stays where it is. It reports whether that is for good,
// in which case no later import says so again.
func (im *importer) leave(file *legacy.File, why error) (forGood bool) {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.isNew(file) && !errors.Is(why, legacy.ErrBusy) {
		im.notes = append(im.notes, fmt.Sprintf("%s is left where it is: %v", file.Path, why))
	}
	forGood = errors.Is(why, legacy.ErrDamaged) || errors.Is(why, legacy.ErrVersion) || errors.Is(why, errClash)
	if forGood {
		im.gaveUp[im.folderOf(file)] = append(im.gaveUp[im.folderOf(file)], file.Stamp())
	}
	return forGood
}

func (im *importer) moveAll(ctx context.Context) error {
	// Many at once share their commits, each of which waits for the disk.
	const atOnce, bytesAtOnce = 128, 64 << 20
	movers, ctx := errgroup.WithContext(ctx)
	movers.SetLimit(atOnce)
	memory := semaphore.NewWeighted(bytesAtOnce)
	im.gaveUp = map[legacy.Folder][]string{}
	for _, chain := range im.chains() {
		movers.Go(func() error {
			var size int64
			if journal := chain[0].journal; journal != nil {
				size = min(journal.Size(), bytesAtOnce)
			}
			if err := memory.Acquire(ctx, size); err != nil {
				return err
			}
			defer memory.Release(size)
			return im.move(ctx, chain)
		})
	}
	err := movers.Wait()
	for folder, stamps := range im.gaveUp {
		folder.GiveUp(stamps)
	}
	return err
}

// chains sorts the files by run, and the runs by the journal that they share, in
// the order in which they used it. A run without a journal is a chain by itself.
func (im *importer) chains() (chains [][]*oldRun) {
	var all []*oldRun
	byName := map[Key]*oldRun{}
	for _, file := range im.files {
		name, id := Key{file.Tenant, file.Stem}, strings.TrimPrefix(file.Stem, "run-")
		if file.Ext == legacy.RecordsExt {
			name.ID, id = legacy.FileName(file.Stem), file.Stem
		}
		if byName[name] == nil {
			byName[name] = &oldRun{}
			all = append(all, byName[name])
		}
		byName[name].take(file, id)
	}
	retries := map[*oldRun][]*oldRun{}
	all = slices.DeleteFunc(all, func(run *oldRun) bool {
		if run.pointerFile == nil {
			return false
		}
		if err := run.readPointer(); err != nil {
			im.leave(run.pointerFile, err)
			run.pointerFile = nil
		}
		first := byName[Key{run.key.Tenant, run.pointer.Journal}]
		joins := first != nil && first.journal != nil && run.journal == nil
		if joins {
			retries[first] = append(retries[first], run)
		}
		return joins
	})
	for _, first := range all {
		slices.SortFunc(retries[first], func(a, b *oldRun) int {
			return cmp.Or(cmp.Compare(a.pointer.Offset, b.pointer.Offset), a.pointerFile.ModTime().Compare(b.pointerFile.ModTime()))
		})
		chains = append(chains, append([]*oldRun{first}, retries[first]...))
	}
	return chains
}

// move imports the runs of a chain, and then removes their files. An error is the store's.
func (im *importer) move(ctx context.Context, chain []*oldRun) error {
	journal, release := chain[0].journal, func() error { return nil }
	if journal != nil {
		var err error
		if release, err = journal.Hold(); err != nil {
			im.leave(journal, err)
			return nil
		}
		defer release() //nolint:errcheck // the lock ends with the process anyway
	}
	if !im.read(chain) {
		return nil
	}
	stay := chain[0].mayGoOn() // until a later import
	for _, run := range chain {
		synced, err := run.store(ctx, im.store)
		if errors.Is(err, errClash) {
			im.leaveAll(chain, err, legacy.JournalExt, legacy.PointerExt, legacy.RecordsExt)
			return nil
		} else if err != nil {
			return err
		}
		stay = stay || !synced
	}
	if stay {
		return nil
	}
	// The journal goes first. Without one of its pointers, the next import would share its answers out differently.
	for _, file := range filesOf(chain) {
		err := os.Remove(file.Path)
		if err != nil && file == journal && release() == nil { // Windows removes no open file
			err = os.Remove(file.Path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			im.leave(file, err)
			break
		}
	}
	return nil
}

// read reads a chain's files, and takes from it those that can never be read. It
// reports false if one cannot be read just now, which leaves the chain for later.
func (im *importer) read(chain []*oldRun) bool {
	if journal := chain[0].journal; journal != nil {
		if err := shareOut(journal, chain); err != nil {
			if !im.leave(journal, err) {
				return false
			}
			im.leaveAll(chain, fmt.Errorf("its journal is too, as %w", err), legacy.PointerExt)
			for _, run := range chain {
				run.journal, run.pointerFile, run.lostJournal = nil, nil, true
			}
		}
	}
	for _, run := range chain {
		if err := run.readRecords(); err != nil {
			if !im.leave(run.recordsFile, err) {
				return false
			}
			run.recordsFile = nil
		}
	}
	return true
}

func (im *importer) leaveAll(chain []*oldRun, why error, extensions ...string) {
	for _, file := range filesOf(chain) {
		if slices.Contains(extensions, file.Ext) {
			im.leave(file, why)
		}
	}
}

// filesOf returns a chain's files, its journal first.
func filesOf(chain []*oldRun) (files []*legacy.File) {
	for _, run := range chain {
		files = append(files, run.journal, run.pointerFile, run.recordsFile)
	}
	return slices.DeleteFunc(files, func(file *legacy.File) bool { return file == nil })
}

// mayGoOn reports whether a process of the earlier version may still be adding to
// the run's record. It locked nothing until it had an answer, so only time can tell.
func (r *oldRun) mayGoOn() bool {
	return r.shared == nil && r.recordsFile != nil && !r.ended() && time.Since(r.recordsFile.ModTime()).Abs() < 24*time.Hour
}
