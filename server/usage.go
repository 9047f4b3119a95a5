package server

import (
	"time"

	"github.com/corral-run/corral/engine"
)

type tenantUsage struct {
	Tenant       string         `json:"tenant"`
	Usage        engine.Usage   `json:"usage"`
	UsageByModel []engine.Usage `json:"usageByModel"`
}

func (x *exchange) showUsage() error {
	now, q := time.Now().UTC(), x.query()
	from := q.hour("from", time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC))
	to := q.hour("to", now.Truncate(time.Hour).Add(time.Hour))
	if to.Before(from) {
		q.complain("to is before from")
	}
	if err := q.err(); err != nil {
		return err
	}
	accounts := []*account{x.account}
	if x.runs == nil {
		accounts = x.server.tenants
	}
	bills := make([]tenantUsage, len(accounts))
	for i, a := range accounts {
		byModel, err := a.runs.Usage(x.r.Context(), a.tenant, from, to)
		if err != nil {
			return err
		}
		bills[i] = tenantUsage{Tenant: a.tenant, UsageByModel: append([]engine.Usage{}, byModel...)}
		for _, u := range byModel {
			bills[i].Usage = bills[i].Usage.Add(u)
		}
	}
	return x.ok(map[string]any{"from": from, "to": to, "tenants": bills})
}
