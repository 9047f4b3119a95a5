package server

import (
	"context"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
)

type tenantUsage struct {
	Tenant       string         `json:"tenant"`
	Usage        engine.Usage   `json:"usage"`
	UsageByModel []engine.Usage `json:"usageByModel"`
	Allowance    allowance      `json:"allowance,omitzero"`
}

type allowance struct {
	Tokens int64     `json:"tokens"`
	Used   int64     `json:"used"`
	Resets time.Time `json:"resets"`
}

func (x *exchange) showUsage() error {
	now, q := time.Now().UTC(), x.query()
	from := q.hour("from", time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC))
	to := q.hour("to", slices.MaxFunc([]time.Time{from, now.Truncate(time.Hour).Add(time.Hour)}, time.Time.Compare))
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
		var err error
		if bills[i], err = a.bill(x.r.Context(), from, to); err != nil {
			return err
		}
	}
	return x.ok(map[string]any{"from": from, "to": to, "tenants": bills})
}

func (a *account) bill(ctx context.Context, from, to time.Time) (tenantUsage, error) {
	byModel, err := a.runs.Usage(ctx, a.tenant, from, to)
	if err != nil {
		return tenantUsage{}, err
	}
	bill := tenantUsage{Tenant: a.tenant, UsageByModel: append([]engine.Usage{}, byModel...)}
	for _, u := range byModel {
		bill.Usage = bill.Usage.Add(u)
	}
	balance, err := a.runs.Allowance(ctx, a.tenant)
	if balance.Tokens > 0 {
		bill.Allowance = allowance{balance.Tokens, balance.Used, balance.Resets}
	}
	return bill, err
}
