package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

func as(tenant, script string) engine.Request {
	return engine.Request{Script: script, Parent: engine.Parent{Tenant: tenant}}
}

func TestAdmission(t *testing.T) {
	h := newHost(t, nil, engine.Config{Quota: engine.Quota{Runs: 4}, Tenants: map[string]engine.Quota{"large": {Runs: 3}}})
	const park = "await agent('hang')"
	first := h.start(as("small", park))
	_, err := h.tryStart(t.Context(), as("small", park))
	requireFault(t, err, engine.ErrOverloaded, "this tenant")
	for range 3 {
		h.start(as("large", park)).until(engine.EventAgentStart)
	}
	_, err = h.tryStart(t.Context(), as("new", park))
	requireFault(t, err, engine.ErrOverloaded, "the engine")

	first.Cancel("")
	first.finish()
	requireValue(t, "1", h.start(as("new", "return 1")).finish())
	stats := h.Stats()
	require.Equal(t, map[string]engine.Tally{"large": stats.Tally}, stats.Tenants)
	require.Equal(t, []int{3, 3}, []int{stats.Runs, stats.Agents})
	require.Equal(t, []int64{5, 2}, []int64{stats.Started, stats.Overloaded})
	require.Equal(t, map[engine.StopReason]int64{engine.Cancelled: 1, engine.Completed: 1}, stats.Settled)
}

const hoard = "const kept = new Uint8Array(args << 20); await agent('p'); return kept.length >> 20"

func hoarding(tenant, mebibytes string) engine.Request {
	req := as(tenant, hoard)
	req.Args = []byte(mebibytes)
	return req
}

func TestGrowthFailsOnlyItsOwnTenant(t *testing.T) {
	open := make(gate)
	h := newHost(t, open.provider(), engine.Config{TenantQuota: engine.Quota{Memory: 20 << 20}})
	held := h.start(hoarding("greedy", "15")).until(engine.EventAgentStart)
	requireFault(t, h.start(hoarding("greedy", "10")).finish().Err, engine.ErrMemoryLimit, "tenant's share")
	requireFault(t, h.start(as("greedy", "const f = (n) => n && f(n - 1); f(1000)")).finish().Err, engine.ErrMemoryLimit, "tenant's share")
	other := h.start(hoarding("other", "15"))
	close(open)
	requireValue(t, "15", other.finish())
	requireValue(t, "15", held.finish())
}

func TestAFullEngineCostsWhoHoldsMost(t *testing.T) {
	open := make(gate)
	h := newHost(t, open.provider(), engine.Config{Quota: engine.Quota{Memory: 40 << 20}})
	small := h.start(hoarding("hog", "4")).until(engine.EventAgentStart)
	large := h.start(hoarding("hog", "30")).until(engine.EventAgentStart)
	modest := h.start(hoarding("modest", "10")).until(engine.EventAgentStart)
	requireFault(t, large.finish().Err, engine.ErrMemoryLimit, "this tenant holds the most")
	close(open)
	requireValue(t, "10", modest.finish())
	requireValue(t, "4", small.finish())
}

func TestAgentSlotsAreSharedByTenantNotByRun(t *testing.T) {
	open := make(gate)
	h := newHost(t, open.provider(), engine.Config{Quota: engine.Quota{Agents: 4}, TenantQuota: engine.Quota{Agents: 4}})
	const fanOut = "await parallel(Array(50).fill(() => agent('p')))"
	for range 5 {
		h.start(as("many", fanOut))
	}
	eventually(t, func() bool { return h.Stats().QueuedAgents == 5*16-4 })
	one := h.start(as("one", fanOut))
	eventually(t, func() bool { return h.Stats().Tenants["one"].QueuedAgents == 16 })
	for range 20 {
		open <- struct{}{}
	}
	eventually(t, func() bool {
		tenants := h.Stats().Tenants
		return tenants["one"].Agents == 2 && tenants["many"].Agents == 2
	})
	close(open)
	requireValue(t, "null", one.finish())
}

func TestAChildThatOutlastsItsRunLosesItsSlot(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	deaf := engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		if req.Prompt == "deaf" {
			<-release
		}
		return engine.AgentResult{Text: req.Prompt}, nil
	})
	h := newHost(t, deaf, engine.Config{Quota: engine.Quota{Agents: 1}, Limits: engine.Limits{Grace: 200 * time.Millisecond}})
	first := h.start(as("a", "await agent('deaf')"))
	first.until(engine.EventAgentStart)
	first.Cancel("nobody closes it yet")
	requireValue(t, `"next"`, h.start(as("b", "return agent('next')")).finish())
}

func TestQuotasChangeWhileAgentsRun(t *testing.T) {
	open := make(gate)
	h := newHost(t, open.provider(), engine.Config{TenantQuota: engine.Quota{Agents: 2}})
	run := h.start(as("a", "return (await parallel(Array(10).fill(() => agent('p')))).join('')"))
	requireAgents := func(running, queued int) {
		t.Helper()
		eventually(t, func() bool { s := h.Stats(); return s.Agents == running && s.QueuedAgents == queued })
	}
	requireAgents(2, 8)
	require.NoError(t, h.SetQuota(engine.Quota{Agents: 4}, engine.Quota{}, map[string]engine.Quota{"a": {Agents: 6}}))
	requireAgents(4, 6)
	require.NoError(t, h.SetQuota(engine.Quota{}, engine.Quota{Agents: 6}, nil))
	requireAgents(6, 4)
	requireFault(t, h.SetQuota(engine.Quota{Agents: 1}, engine.Quota{Runs: -1}, nil), engine.ErrInvalidArgument)

	require.NoError(t, h.SetQuota(engine.Quota{Runs: 1, Agents: 1, Memory: 1}, engine.Quota{}, nil))
	_, err := h.tryStart(t.Context(), as("b", "return 1"))
	requireFault(t, err, engine.ErrOverloaded)
	for range 6 {
		open <- struct{}{}
	}
	requireAgents(1, 3)
	close(open)
	requireValue(t, `"pppppppppp"`, run.finish())
}

func TestTheHostCanEndARunBeforeAnAgentStarts(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for code, refuse := range map[engine.Code]func(){engine.ErrCancelled: cancel, engine.ErrAgentStart: func() { panic("broken") }} {
		asked, parent := 0, t.Context()
		if code == engine.ErrCancelled {
			parent = ctx
		}
		run, err := h.tryStart(parent, engine.Request{Script: "await agent('a'); await agent('b')", BeforeAgent: func(context.Context) {
			if asked++; asked == 2 {
				refuse()
			}
		}})
		require.NoError(t, err)
		requireFault(t, run.finish().Err, code)
		require.Len(t, run.of(engine.EventAgentStart), 1)
	}
}

func TestCoresAreSharedByTenantNotByRun(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	var crowd []*liveRun
	for range 40 {
		crowd = append(crowd, h.start(as("many", "log('on'); for (;;) {}")).until(engine.EventLog))
	}
	lone := as("one", "for (;;) {}")
	lone.Limits.CPUTime = 300 * time.Millisecond
	requireFault(t, h.start(lone).finish().Err, engine.ErrCPULimit)
	least := time.Hour
	for _, run := range crowd {
		run.Cancel("")
	}
	for _, run := range crowd {
		least = min(least, run.finish().CPUTime)
	}
	require.Less(t, least, lone.Limits.CPUTime, "shared by run, each would have had as much")
}

func TestClosedEngineLeavesAcceptedRunsAlone(t *testing.T) {
	open := make(gate)
	h := newHost(t, open.provider(), engine.Config{})
	run := h.start(engine.Request{Script: "await agent('a'); return agent('b')"})
	h.Close()
	_, err := h.tryStart(t.Context(), engine.Request{})
	require.ErrorIs(t, err, engine.ErrClosed)
	require.ErrorIs(t, err, engine.ErrOverloaded)
	time.AfterFunc(20*time.Millisecond, func() { close(open) })
	require.NoError(t, h.Shutdown(t.Context()))
	require.Zero(t, h.Stats().Tally)
	requireValue(t, `"b"`, run.finish())
}

func TestShutdownCancelsWhatIsLeft(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	runs := []*liveRun{h.start(as("a", "await agent('hang')")), h.start(as("b", "for (;;) {}"))}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, h.Shutdown(ctx), context.DeadlineExceeded)
	require.Zero(t, h.Stats().Tally)
	for _, run := range runs {
		requireFault(t, run.finish().Err, engine.ErrCancelled, "shutting down")
	}
}
