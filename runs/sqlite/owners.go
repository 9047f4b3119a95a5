package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/corral-run/corral/runs/internal/sqlstore"
)

// owners tells which owners of runs are alive. Each holds the lock on a file with
// its name, which the system releases however its process ends. So a killed run
// shows as interrupted at once, with no lease to wait for.
type owners struct {
	dir  string
	self sqlstore.Owner

	mu       sync.Mutex
	enlisted bool
	lock     *flock.Flock
}

// enlist takes this store's lock, the first time that it is to own a run.
func (o *owners) enlist() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.enlisted {
		return nil
	}
	lock := flock.New(filepath.Join(o.dir, o.self.Name))
	err := os.MkdirAll(o.dir, 0o700)
	if err == nil {
		err = lock.Lock()
	}
	if fault, ok := errors.AsType[*fs.PathError](err); ok { // a model may be told, and the host's paths are not for it
		err = fault.Err
	}
	if err != nil {
		return fmt.Errorf("cannot make a lock file beside the store: %w", err)
	}
	o.enlisted, o.lock = true, lock
	return nil
}

func (o *owners) resign() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lock == nil {
		return nil
	}
	err := o.lock.Close()
	_ = os.Remove(o.lock.Path()) // or else pruning will
	o.lock = nil
	return err
}

// alive takes an owner to be alive if it cannot tell, since two owners would be worse than none.
func (o *owners) alive(name string) bool {
	if name == o.self.Name {
		return true
	}
	probe := flock.New(filepath.Join(o.dir, filepath.Base(name)), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// sweep removes the files of owners that were killed.
func (o *owners) sweep() {
	const timeToLock = time.Minute // far longer than a new owner takes
	files, _ := os.ReadDir(o.dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > timeToLock && !o.alive(file.Name()) {
			_ = os.Remove(filepath.Join(o.dir, file.Name()))
		}
	}
}
