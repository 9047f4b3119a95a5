package fair

import (
	"container/list"
	"sync/atomic"
)

// Memory is wanted once the runs' charges and what is held come to more than one part
// in roomy of the engine's quota. Only the latest to linger may then go on doing so, as many
// as fill one part in cramped, so that busy runs stay quick among many parked ones.
const (
	roomy   = 16
	cramped = 512
)

// lingerers are the runs that wait without shrinking, in the order in which they began to.
type lingerers struct {
	accounts list.List // of *Account
	bytes    int64     // that they are charged
}

// lingering is an account's part in that.
type lingering struct {
	place   *list.Element
	allowed atomic.Bool
	wanted  func()
}

// Linger lets a run keep what it could give up while it waits. When the memory is
// wanted, which may be at once, it stops lingering, and wanted is called. That
// must not block, or call the pool.
func (a *Account) Linger(wanted func()) {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.closed.Load() || a.Lingers() {
		return
	}
	a.lingering.place, a.lingering.wanted = p.lingerers.accounts.PushBack(a), wanted
	a.lingering.allowed.Store(true)
	p.lingerers.bytes += a.used
	p.dismissLingerers()
}

// Lingers reports whether the run may still linger.
func (a *Account) Lingers() bool { return a.lingering.allowed.Load() }

// StopLingering says that the run has shrunk.
func (a *Account) StopLingering() {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.stopLingering()
}

func (a *Account) stopLingering() {
	if all := &a.pool.lingerers; a.lingering.allowed.Swap(false) {
		all.accounts.Remove(a.lingering.place)
		all.bytes -= a.used
		a.lingering.place = nil
	}
}

func (p *Pool) dismissLingerers() {
	for p.memory.used+p.held > p.quota.Memory/roomy && p.lingerers.bytes > p.quota.Memory/cramped {
		a := p.lingerers.accounts.Front().Value.(*Account)
		a.stopLingering()
		a.lingering.wanted()
	}
}
