package fair

import "sync"

// Hold charges a tenant for memory that the host already has, and keeps for it
// outside any run, until release is called. It cannot be refused or evicted, so
// it does not count towards filling the engine, where it would cost other tenants
// their runs. [Pool.Admit] bounds it instead.
func (p *Pool) Hold(name string, bytes int64) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tenant(name)
	p.tenants[name] = t
	t.held += bytes
	p.held += bytes
	p.trimCaches(t)
	p.dismissLingerers()
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		t.held -= bytes
		p.held -= bytes
		p.retire(t)
	})
}

// holdsTooMuch reports whether so much is held for t that it may start no run.
// The bound is half a quota, so that the runs that are live have room to finish.
// When the engine's bound is reached, it stops those that hold at least the average.
func (p *Pool) holdsTooMuch(t *tenant) bool {
	return t.held > t.quota.Memory/2 || p.held > p.quota.Memory/2 && t.held*int64(len(p.tenants)) >= p.held
}
