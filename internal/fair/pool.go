// Package fair shares an engine's runs, memory, agent slots and cores between
// tenants, so that what one tenant does costs that tenant first.
package fair

import (
	"fmt"
	"math"
	"sync"
)

// Tally is what is in use now.
type Tally struct {
	Runs, Agents, QueuedAgents int
	Memory                     int64
}

// A Pool is everything that one engine has to share.
type Pool struct {
	mu        sync.Mutex
	quota     Quota
	quotaOf   func(tenant string) Quota
	tenants   map[string]*tenant // only those with something in use
	runs      int
	memory    ledger
	held      int64         // by the host, for all tenants; see [Pool.Hold]
	freed     chan struct{} // closed when memory is returned; nil if nobody waits
	lingerers lingerers
	caches    caches

	// Each has a lock of its own, which is taken after the pool's.
	cores, slots queue
}

type tenant struct {
	name     string
	quota    Quota
	accounts map[*Account]struct{}
	memory   ledger
	held     int64

	cores, slots share
}

// charged is what counts against the tenant's memory quota.
func (t *tenant) charged() int64 { return t.memory.used + t.held }

// tenant returns a tenant that is in use, or a new one that is not yet listed.
func (p *Pool) tenant(name string) *tenant {
	t := p.tenants[name]
	if t == nil {
		t = &tenant{name: name, quota: p.quotaOf(name), accounts: map[*Account]struct{}{}}
		t.cores.limit, t.slots.limit = math.MaxInt, t.quota.Agents
	}
	return t
}

// NewPool returns a pool in which the given number of scripts can compute at once.
func NewPool(quotas Quotas, cores int) *Pool {
	return &Pool{
		quota: quotas.Whole, quotaOf: quotas.Of, tenants: map[string]*tenant{}, caches: caches{of: map[string]*cache{}},
		cores: queue{free: cores}, slots: queue{free: quotas.Whole.Agents},
	}
}

// Admit opens an account for one run, charged with reserve, or says at once
// which bound is in the way. Evict must make the run close its account soon,
// and must not call the pool.
func (p *Pool) Admit(name string, reserve, limit int64, evict func()) (*Account, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tenant(name)
	a := &Account{pool: p, tenant: t, limit: limit, evict: evict}
	a.raiseCeilings()
	a.makeRoom(reserve)
	switch {
	case p.holdsTooMuch(t):
		return nil, fmt.Errorf("this tenant has yet to read %d bytes of earlier results", t.held)
	case len(t.accounts) >= t.quota.Runs:
		return nil, fmt.Errorf("this tenant already has its %d live runs", t.quota.Runs)
	case t.charged()+reserve > t.quota.Memory:
		return nil, fmt.Errorf("this tenant's runs already fill its %d bytes of memory", t.quota.Memory)
	case p.runs >= p.quota.Runs:
		return nil, fmt.Errorf("the engine already has its %d live runs", p.quota.Runs)
	case p.memory.used+reserve > p.quota.Memory:
		return nil, fmt.Errorf("live runs already fill the engine's %d bytes of memory", p.quota.Memory)
	}
	p.tenants[name], t.accounts[a] = t, struct{}{}
	p.runs++
	a.book(reserve)
	return a, nil
}

// retire forgets a tenant that has nothing in use. Its agents may outlive its runs.
func (p *Pool) retire(t *tenant) {
	if len(t.accounts) > 0 || t.held > 0 || p.tenants[t.name] != t {
		return
	}
	p.slots.mu.Lock()
	defer p.slots.mu.Unlock()
	if t.slots.idle() {
		delete(p.tenants, t.name)
	}
}

// Tallies returns what is in use in all, and by each tenant.
func (p *Pool) Tallies() (total Tally, byTenant map[string]Tally) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recallCredit()
	p.slots.mu.Lock()
	defer p.slots.mu.Unlock()
	total = Tally{Runs: p.runs, Memory: p.memory.used + p.held}
	byTenant = make(map[string]Tally, len(p.tenants))
	for name, t := range p.tenants {
		tally := Tally{len(t.accounts), t.slots.held, t.slots.waiting.Len(), t.charged()}
		byTenant[name] = tally
		total.Agents += tally.Agents
		total.QueuedAgents += tally.QueuedAgents
	}
	return total, byTenant
}
