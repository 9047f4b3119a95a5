package runs

import (
	"context"
	"time"

	"github.com/corral-run/corral/engine"
)

// Usage returns what a tenant's agents have used, by model, in the order of the models'
// names. The ledger has whole hours: one counts if it begins at or after from, and before
// to. So periods that follow each other count everything once.
func (m *Manager) Usage(ctx context.Context, tenant string, from, to time.Time) ([]engine.Usage, error) {
	if m.cfg.Store == nil {
		return nil, errNoStore
	}
	return m.cfg.Store.Usage(ctx, keyOf(tenant, "").Tenant, from, to)
}
