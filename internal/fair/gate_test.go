package fair

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAGateKeepsRoomForLatecomers(t *testing.T) {
	g := NewGate(100)
	var tickets []*Ticket
	var held []int
	for tenant := range 8 {
		held = append(held, 0)
		for range 200 {
			ticket := g.Join(strconv.Itoa(tenant))
			tickets = append(tickets, ticket)
			if ticket.Held() {
				held[tenant]++
			}
		}
	}
	assert.Equal(t, []int{75, 6, 4, 4, 3, 2, 2, 1}, held)

	// Everyone gets a turn in the end.
	for served := 0; served < len(tickets); {
		before := served
		for _, ticket := range tickets {
			if ticket.Held() {
				ticket.Release(1)
				served++
			}
		}
		require.Greater(t, served, before)
	}
	assert.Empty(t, g.parties)
}

func TestHeldMemoryCostsOnlyItsTenant(t *testing.T) {
	p := poolOf(Quota{Runs: 9, Memory: 200}, Quota{Runs: 9, Memory: 100})
	refusal := func(tenant string) error { _, err := p.Admit(tenant, 10, 1000, nil); return err }
	live := admit(t, p, "slow", nil)
	releases := []func(){p.Hold("slow", 60)}
	require.ErrorContains(t, refusal("slow"), "yet to read 60 bytes")
	require.NoError(t, live.Grow(t.Context(), 30))
	require.ErrorIs(t, live.Grow(t.Context(), 1), ErrTenantMemory)

	// Together they hold over half of the engine's quota.
	releases = append(releases, p.Hold("also slow", 50), p.Hold("quick", 1))
	require.ErrorContains(t, refusal("also slow"), "yet to read 50 bytes")
	quick := admit(t, p, "quick", nil)
	require.NoError(t, quick.Grow(t.Context(), 89))

	live.Close()
	quick.Close()
	total, tenants := p.Tallies()
	assert.EqualValues(t, 111, total.Memory)
	assert.EqualValues(t, 60, tenants["slow"].Memory)
	for _, release := range releases {
		release()
		release()
	}
	total, tenants = p.Tallies()
	assert.Zero(t, total)
	assert.Empty(t, tenants)
}
