package engine

import (
	"cmp"

	"github.com/corral-run/corral/internal/fair"
)

// Quota bounds many runs together. A zero field means the default.
type Quota struct {
	// Runs is how many can be live. Start refuses another with OVERLOADED.
	Runs int
	// Agents is how many children can be running. Other calls wait their turn.
	Agents int
	// Memory is what the runs can be charged for in all. Start refuses with
	// OVERLOADED, and a run that needs more ends with MEMORY_LIMIT.
	Memory int64
}

// tenantsToFill is how many tenants with the default quota fill an engine.
const tenantsToFill = 4

func defaultQuota(limits Limits) Quota {
	return Quota{Runs: 8192, Agents: 8192, Memory: max(4<<30, tenantsToFill*limits.Memory)}
}

// defaultShare is a tenant's part of the engine's quota, but at least one run's worth.
func (q Quota) defaultShare(limits Limits) Quota {
	return Quota{
		Runs:   max(q.Runs/tenantsToFill, 1),
		Agents: max(q.Agents/tenantsToFill, 1),
		Memory: max(q.Memory/tenantsToFill, limits.Memory),
	}
}

func (q Quota) or(defaults Quota) (Quota, error) {
	if q.Runs < 0 || q.Agents < 0 || q.Memory < 0 {
		return q, Errorf(ErrInvalidArgument, "a quota cannot be negative: %+v", q)
	}
	return Quota{cmp.Or(q.Runs, defaults.Runs), cmp.Or(q.Agents, defaults.Agents), cmp.Or(q.Memory, defaults.Memory)}, nil
}

// SetQuota replaces the Quota, TenantQuota and Tenants of the engine's [Config],
// with the same defaults. After an error, nothing has changed.
//
// A higher quota lets queued agents start at once. A lower one ends nothing: it
// applies to the runs and agents that have yet to start, and a run that is already
// live can still have the memory that it could before.
func (e *Engine) SetQuota(whole, tenant Quota, tenants map[string]Quota) error {
	quotas, err := resolveQuotas(whole, tenant, tenants, e.limits)
	if err == nil {
		e.pool.SetQuotas(quotas)
	}
	return err
}

func resolveQuotas(whole, tenant Quota, tenants map[string]Quota, limits Limits) (_ fair.Quotas, err error) {
	if whole, err = whole.or(defaultQuota(limits)); err != nil {
		return fair.Quotas{}, err
	}
	if tenant, err = tenant.or(whole.defaultShare(limits)); err != nil {
		return fair.Quotas{}, err
	}
	named := make(map[string]Quota, len(tenants))
	for name, quota := range tenants {
		if named[name], err = quota.or(tenant); err != nil {
			return fair.Quotas{}, err
		}
	}
	of := func(name string) fair.Quota { return fair.Quota(cmp.Or(named[name], tenant)) }
	return fair.Quotas{Whole: fair.Quota(whole), Of: of}, nil
}
