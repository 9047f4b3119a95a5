package fair

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func poolOf(whole, share Quota) *Pool {
	return NewPool(quotas(whole, share), 1)
}

func quotas(whole, share Quota) Quotas { return Quotas{whole, func(string) Quota { return share }} }

func admit(t require.TestingT, p *Pool, tenant string, evict func()) *Account {
	a, err := p.Admit(tenant, 10, 1000, evict)
	require.NoError(t, err)
	return a
}

func TestAdmission(t *testing.T) {
	p := poolOf(Quota{Runs: 3, Memory: 100}, Quota{Runs: 2, Memory: 80})
	refusal := func(tenant string) error { _, err := p.Admit(tenant, 10, 1000, nil); return err }
	a1, a2 := admit(t, p, "a", nil), admit(t, p, "a", nil)
	require.ErrorContains(t, refusal("a"), "tenant already has its 2")
	b := admit(t, p, "b", nil)
	require.ErrorContains(t, refusal("c"), "engine already has its 3")
	a2.Close()
	require.NoError(t, a1.Grow(t.Context(), 70))
	require.ErrorIs(t, a1.Grow(t.Context(), 1), ErrTenantMemory)
	require.ErrorIs(t, b.Grow(t.Context(), 991), ErrRunMemory)
	require.ErrorContains(t, refusal("a"), "its 80 bytes")
	require.NoError(t, b.Grow(t.Context(), 5))
	require.ErrorContains(t, refusal("c"), "engine's 100 bytes")
	a1.Shrink(30)
	require.EqualValues(t, 80, a1.Close())
	b.Close()
	total, tenants := p.Tallies()
	require.Zero(t, total)
	require.Empty(t, tenants)
}

func TestTheTenantThatHoldsMostGivesWay(t *testing.T) {
	p := poolOf(Quota{Runs: 9, Memory: 100}, Quota{Runs: 9, Memory: 100})
	var large *Account
	large = admit(t, p, "hog", func() { go large.Close() })
	small := admit(t, p, "hog", func() { t.Error("evicting one run was enough") })
	modest := admit(t, p, "modest", func() { t.Error("it held less") })
	require.NoError(t, large.Grow(t.Context(), 70))
	require.ErrorIs(t, small.Grow(t.Context(), 1), ErrEngineMemory)

	require.NoError(t, modest.Grow(t.Context(), 20))
	total, _ := p.Tallies()
	require.Equal(t, Tally{Runs: 2, Memory: 40}, total)
}

func TestCreditNeverCostsAnyoneMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const whole, share = 900, 500
		p := poolOf(Quota{Runs: 9, Memory: whole}, Quota{Runs: 9, Memory: share})
		evict := func() { t.Fatal("a run was evicted, though there was room") }
		accounts := []*Account{admit(t, p, "a", evict), admit(t, p, "a", evict), admit(t, p, "b", evict)}
		held, peak := []int64{10, 10, 10}, []int64{10, 10, 10}
		for range 30 {
			i := rapid.IntRange(0, 2).Draw(t, "who")
			all, tenant := held[0]+held[1]+held[2], held[2]
			if i < 2 {
				tenant = all - tenant
			}
			room := min(whole-all, share-tenant)
			bytes := rapid.Int64Range(-held[i], room).Draw(t, "bytes")
			require.ErrorIs(t, accounts[i].Grow(context.Background(), share-tenant+1), ErrTenantMemory)
			if bytes < 0 {
				accounts[i].Shrink(-bytes)
			} else {
				require.NoError(t, accounts[i].Grow(context.Background(), bytes))
			}
			held[i] += bytes
			peak[i] = max(peak[i], held[i])
		}
		total, _ := p.Tallies()
		require.Equal(t, held[0]+held[1]+held[2], total.Memory)
		require.Equal(t, peak, []int64{accounts[0].Close(), accounts[1].Close(), accounts[2].Close()})
	})
}

func TestLoweringMemoryEndsNoRun(t *testing.T) {
	large, small := Quota{Runs: 9, Memory: 100}, Quota{Runs: 9, Memory: 30}
	p := poolOf(large, large)
	old := admit(t, p, "old", func() { t.Error("it was evicted") })
	p.SetQuotas(quotas(small, small))
	later := admit(t, p, "later", nil)
	require.NoError(t, old.Grow(t.Context(), 60))
	require.ErrorIs(t, later.Grow(t.Context(), 1), ErrEngineMemory)
	_, err := p.Admit("old", 10, 1000, nil)
	require.ErrorContains(t, err, "its 30 bytes")

	p.SetQuotas(quotas(large, large))
	require.NoError(t, later.Grow(t.Context(), 20))
}

func TestCoresGoToWhoHasUsedLeast(t *testing.T) {
	p := poolOf(Quota{Runs: 99, Memory: 1000}, Quota{Runs: 99, Memory: 1000})
	var tickets []*Ticket
	for range 20 {
		tickets = append(tickets, admit(t, p, "many", nil).Core())
	}
	tickets = append(tickets, admit(t, p, "one", nil).Core())
	used := map[string]int64{}
	for range 1000 {
		i := slices.IndexFunc(tickets, func(t *Ticket) bool { return t.held })
		a := tickets[i].issuer.(*Account)
		cost := map[string]int64{"many": 10, "one": 3}[a.tenant.name]
		used[a.tenant.name] += cost
		p.cores.mu.Lock()
		tickets[i].leave(cost)
		tickets[i] = &Ticket{issuer: a, queue: &p.cores, share: &a.tenant.cores}
		tickets[i].enqueue()
		p.cores.unlock()
	}
	require.InEpsilon(t, used["many"], used["one"], 0.02)
}

func TestSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const whole, share = 5, 3
		p := poolOf(Quota{Runs: 9, Agents: whole, Memory: 99}, Quota{Runs: 9, Agents: share, Memory: 99})
		accounts := []*Account{admit(t, p, "a", nil), admit(t, p, "b", nil), admit(t, p, "c", nil)}
		var tickets []*Ticket
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(t *rapid.T) { tickets = append(tickets, rapid.SampledFrom(accounts).Draw(t, "who").Slot()) },
			"release": func(t *rapid.T) {
				if len(tickets) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(tickets)-1).Draw(t, "which")
				waiting := slices.DeleteFunc(slices.Clone(tickets), func(t *Ticket) bool { return t.held })
				tickets[i].Release(1)
				tickets = slices.Delete(tickets, i, i+1)
				for _, winner := range waiting {
					for _, loser := range waiting {
						if winner.held && loser.place != nil && loser.share.held < share {
							require.LessOrEqual(t, winner.share.held-1, loser.share.held, "the slot went to one who held more")
						}
					}
				}
			},
			"": func(t *rapid.T) {
				total, _ := p.Tallies()
				require.LessOrEqual(t, total.Agents, whole)
				require.Equal(t, len(tickets), total.Agents+total.QueuedAgents)
				passed := map[*Account]bool{}
				for _, ticket := range tickets {
					require.LessOrEqual(t, ticket.share.held, share)
					require.False(t, ticket.held && passed[ticket.issuer.(*Account)], "a tenant's tickets are served in order")
					if !ticket.held {
						passed[ticket.issuer.(*Account)] = true
						require.True(t, total.Agents == whole || ticket.share.held == share, "a free slot was left unused")
					}
				}
			},
		})
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	a := admit(t, poolOf(Quota{Runs: 1, Agents: 1, Memory: 10}, Quota{Runs: 1, Agents: 1, Memory: 10}), "a", nil)
	first, second, third := a.Slot(), a.Slot(), a.Slot()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, second.Wait(ctx), context.Canceled)
	second.Release(0)
	first.Release(0)
	require.NoError(t, third.Wait(t.Context()))
}
