package runs_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

func (p *process) tokens() (total int64) {
	p.t.Helper()
	byModel, err := p.Usage(p.t.Context(), "", time.Time{}, time.Now().Add(time.Hour))
	require.NoError(p.t, err)
	for _, usage := range byModel {
		total += usage.Total()
	}
	return total
}

func TestTheLedgerCountsWhatWasPaidOnce(t *testing.T) {
	s := newSite(t)
	p := s.process(runs.Config{})
	id := p.start(workflowOf("await agent('a'); await agent('fail'); await agent('hang'); throw 1"))
	s.awaitPrompts(3)
	p.kill()
	close(s.gate)
	p = s.process(runs.Config{})
	p.wait(p.resume(id)) // a recovery, and then a retry
	p.wait(p.resume(id))
	require.NoError(t, p.Delete(t.Context(), "", id))
	bare := workflowOf("await agent('b')")
	bare.NoContent, bare.Nested = true, true
	_, err := p.Run(t.Context(), bare)
	require.NoError(t, err)
	assert.EqualValues(t, 10*len(s.prompts()), p.tokens())
}

// allowing returns a configuration in which every tenant has so many tokens.
func allowing(tokens *atomic.Int64) runs.Config {
	return runs.Config{Allowance: func(string) runs.Allowance { return runs.Allowance{Tokens: tokens.Load()} }}
}

func TestASpentAllowanceEndsAndRefusesRunsUntilItIsRaised(t *testing.T) {
	var tokens atomic.Int64
	tokens.Store(25)
	s := newSite(t)
	p, other := s.process(allowing(&tokens)), s.process(allowing(&tokens))
	waiting := other.start(workflowOf("await ask('go on?'); return agent('late')"))
	id := p.start(workflowOf("for (let i = 0; i < 5; i++) try { await agent('a' + i) } catch {}; return 'done'"))
	fin := p.wait(id)
	assert.Equal(t, runs.Errored, fin.State())
	require.ErrorIs(t, fin.Err, engine.ErrTokenBudget)
	assert.Len(t, s.prompts(), 3)

	balance, err := other.Allowance(t.Context(), "")
	require.NoError(t, err)
	_, resets := runs.Month.Around(time.Now())
	assert.Equal(t, runs.Balance{Allowance: runs.Allowance{Tokens: 25, Period: runs.Month}, Used: 30, Resets: resets}, balance)
	_, refusedRun := other.Start(t.Context(), workflowOf("return 1"))
	_, refusedRetry := other.Resume(t.Context(), "", id)
	for _, err := range []error{refusedRun, refusedRetry} {
		require.ErrorIs(t, err, runs.ErrAllowanceSpent)
		assert.ErrorContains(t, err, resets.Format(time.RFC3339))
		spent, _ := errors.AsType[*runs.AllowanceError](err)
		assert.Equal(t, balance, spent.Balance)
	}
	soon(t, func() bool { return p.answer(waiting, 0, `"yes"`) == nil })
	assert.ErrorContains(t, p.wait(waiting).Err, "allowance")
	theirs := workflowOf("return agent('theirs')")
	theirs.Parent.Tenant = "another"
	fin, err = p.Run(t.Context(), theirs)
	require.NoError(t, errors.Join(err, fin.Err))

	tokens.Store(50) // which its last agent reaches
	assert.Equal(t, `"done"`, p.value(p.resume(id)))
	assert.Equal(t, []string{"a0", "a1", "a2", "theirs", "a3", "a4"}, s.prompts())
}

func TestAgentsUnderWayFinishWhenTheAllowanceIsSpent(t *testing.T) {
	var tokens atomic.Int64
	tokens.Store(1000)
	s := newSite(t)
	p := s.process(allowing(&tokens))
	id := p.start(workflowOf("await Promise.all([agent('hang'), ask('go on?').then(() => agent('more'))])"))
	soon(t, func() bool { return p.tokens() == 10 })
	tokens.Store(10)
	soon(t, func() bool { return p.answer(id, 0, `"yes"`) == nil })
	soon(t, func() bool { return p.summary(id).AgentsStarted == 2 })
	close(s.gate)
	require.ErrorIs(t, p.wait(id).Err, engine.ErrTokenBudget)
	call, err := p.Call(t.Context(), "", id, 1)
	require.NoError(t, err)
	assert.Equal(t, `"hang"`, string(call.Answer))
	assert.Equal(t, []string{"hang"}, s.prompts())
}

// A spender's agents make model calls of ten tokens until they are stopped.
type spender struct{ reports bool }

func (s spender) Capabilities() engine.Capabilities { return engine.Capabilities{Usage: s.reports} }

func (spender) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		for ctx.Err() == nil {
			req.ReportUsage(engine.Usage{OutputTokens: 10})
		}
		return engine.AgentResult{}, ctx.Err()
	}), nil
}

func TestAnAllowanceIsEnforcedOrRefused(t *testing.T) {
	var tokens atomic.Int64
	tokens.Store(100)
	s := newSite(t)
	var err error
	s.eng, err = engine.New(engine.Config{Providers: map[string]engine.Provider{"loud": spender{true}, "mute": spender{}}, DefaultRoute: "loud", Logger: silent})
	require.NoError(t, err)
	p, req := s.process(allowing(&tokens)), workflowOf("await agent('for ever')")
	require.ErrorIs(t, p.wait(p.start(req)).Err, engine.ErrTokenBudget)
	assert.EqualValues(t, 110, p.tokens())

	tokens.Store(1000)
	_, err = runs.New(s.eng, allowing(&tokens)).Run(t.Context(), req)
	assert.ErrorContains(t, err, "cannot be enforced", "there is no store")
	req.Route = "mute"
	_, err = p.Start(t.Context(), req)
	assert.ErrorContains(t, err, "reports no usage")
}

func TestPeriodsAreThoseOfTheCalendarInUTC(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 30, 0, 0, time.FixedZone("", 3600)) // still Thursday in UTC
	for period, want := range map[runs.Period]string{
		runs.Hour: "2026-12-31 23 2027-01-01 00", runs.Day: "2026-12-31 00 2027-01-01 00",
		runs.Week: "2026-12-28 00 2027-01-04 00", runs.Month: "2026-12-01 00 2027-01-01 00",
	} {
		start, end := period.Around(now)
		assert.Equal(t, want, start.Format("2006-01-02 15 ")+end.Format("2006-01-02 15"))
	}
	assert.Error(t, runs.Allowance{Tokens: 1, Period: "year"}.Validate())
}
