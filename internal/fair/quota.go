package fair

// Quota bounds what is in use at once.
type Quota struct {
	Runs, Agents int
	Memory       int64
}

// Quotas are the whole engine's, and each tenant's.
type Quotas struct {
	Whole Quota
	Of    func(tenant string) Quota
}

// SetQuotas replaces the quotas. Queued agents that now fit start at once. Nothing
// is taken from anyone: a live run can still grow as far as it could before.
func (p *Pool) SetQuotas(quotas Quotas) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slots.mu.Lock()
	defer p.slots.unlock()
	p.slots.free += quotas.Whole.Agents - p.quota.Agents
	p.quota, p.quotaOf = quotas.Whole, quotas.Of
	for _, t := range p.tenants {
		t.quota = p.quotaOf(t.name)
		t.slots.limit = t.quota.Agents
		for a := range t.accounts {
			a.raiseCeilings()
		}
	}
	for name := range p.caches.of {
		p.trimCaches(p.tenant(name))
	}
	p.dismissLingerers()
	p.announceRoom()
}

// ceilings are the highest quotas of memory that have held during a run's life.
type ceilings struct{ tenant, engine int64 }

func (a *Account) raiseCeilings() {
	a.ceiling.tenant = max(a.ceiling.tenant, a.tenant.quota.Memory)
	a.ceiling.engine = max(a.ceiling.engine, a.pool.quota.Memory)
}
