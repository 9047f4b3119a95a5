package fair

import (
	"context"
	"errors"
	"sync/atomic"
)

// Why an account could not grow.
var (
	ErrRunMemory    = errors.New("the run's memory limit is reached")
	ErrTenantMemory = errors.New("the tenant's share of memory is used up")
	ErrEngineMemory = errors.New("the engine's memory is used up, and this tenant holds the most")
)

type ledger struct {
	used    int64
	leaving int64 // the part that evicted runs have yet to return
}

func (l ledger) staying() int64 { return l.used - l.leaving }

// An Account is one live run's claim on a pool. It is safe for concurrent use.
type Account struct {
	pool   *Pool
	tenant *tenant
	evict  func()

	limit, used, peak int64
	ceiling           ceilings
	evicted           bool
	lingering         lingering

	closed atomic.Bool
	credit atomic.Int64 // the part of used that the run has given back
}

// Grow charges the run for more memory. When the engine is full, the tenant that
// holds the most gives way: if that is another, its largest runs are evicted,
// and Grow waits until they have gone.
func (a *Account) Grow(ctx context.Context, bytes int64) error {
	if a.changeCredit(-bytes) {
		return nil
	}
	for {
		freed, err := a.tryGrow(bytes)
		if freed == nil {
			return err
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *Account) tryGrow(bytes int64) (retry <-chan struct{}, err error) {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	a.makeRoom(bytes)
	switch {
	case a.closed.Load() || a.evicted:
		return nil, ErrEngineMemory
	case a.used+bytes > a.limit:
		return nil, ErrRunMemory
	case a.tenant.charged()+bytes > a.ceiling.tenant:
		return nil, ErrTenantMemory
	case p.memory.used+bytes <= a.ceiling.engine:
		a.book(bytes)
		return nil, nil
	}
	for p.memory.staying()+bytes > a.ceiling.engine {
		victim := p.largestAbove(a.tenant.memory.staying() + bytes)
		if victim == nil || p.memory.staying()+bytes <= victim.ceiling.engine {
			return nil, ErrEngineMemory
		}
		victim.evicted = true
		victim.tenant.memory.leaving += victim.used
		p.memory.leaving += victim.used
		victim.evict()
	}
	if p.freed == nil {
		p.freed = make(chan struct{})
	}
	return p.freed, nil
}

// largestAbove returns the largest run of the tenant that holds the most, if that is over floor.
func (p *Pool) largestAbove(floor int64) (largest *Account) {
	var accounts map[*Account]struct{}
	for _, t := range p.tenants {
		if held := t.memory.staying(); held > floor {
			floor, accounts = held, t.accounts
		}
	}
	for a := range accounts {
		if !a.evicted && (largest == nil || a.used > largest.used) {
			largest = a
		}
	}
	return largest
}

// book records a change in what the account holds.
func (a *Account) book(bytes int64) {
	p := a.pool
	a.used += bytes
	a.peak = max(a.peak, a.used)
	for _, l := range []*ledger{&a.tenant.memory, &p.memory} {
		if l.used += bytes; a.evicted {
			l.leaving += bytes
		}
	}
	if a.Lingers() {
		p.lingerers.bytes += bytes
	}
	if bytes < 0 {
		p.announceRoom()
	} else {
		p.dismissLingerers()
		p.trimCaches(a.tenant)
	}
}

// announceRoom has those who wait for memory try again.
func (p *Pool) announceRoom() {
	if p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}

// Shrink returns memory that Grow granted.
func (a *Account) Shrink(bytes int64) {
	if a.changeCredit(bytes) {
		return
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	if !a.closed.Load() {
		a.book(-bytes - a.credit.Swap(0))
	}
}

// Close returns all the run's memory, and reports the most that it held.
// Tickets that are still out stay valid.
func (a *Account) Close() (peak int64) {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !a.closed.Swap(true) {
		a.stopLingering()
		a.book(-a.used)
		p.runs--
		delete(a.tenant.accounts, a)
		p.retire(a.tenant)
	}
	return a.peak
}

// Core joins the queue for a core.
func (a *Account) Core() *Ticket { return a.pool.cores.join(a, &a.tenant.cores) }

// Slot joins the queue for an agent slot.
func (a *Account) Slot() *Ticket { return a.pool.slots.join(a, &a.tenant.slots) }

func (a *Account) released() {
	if a.closed.Load() {
		a.pool.mu.Lock()
		defer a.pool.mu.Unlock()
		a.pool.retire(a.tenant)
	}
}
