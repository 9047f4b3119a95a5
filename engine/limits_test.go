package engine_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

func TestRefusals(t *testing.T) {
	h := newHost(t, nil, engine.Config{Limits: engine.Limits{ScriptBytes: 100, ArgsBytes: 10}})
	for mention, req := range map[string]engine.Request{
		"101 bytes":        {Script: strings.Repeat(" ", 101)},
		"11 bytes":         {Args: []byte(`"123456789"`)},
		"not JSON":         {Args: []byte(`{a:1}`)},
		"MaxConcurrent":    {Limits: engine.Limits{MaxConcurrent: 17}},
		"CPUTime":          {Limits: engine.Limits{CPUTime: -1}},
		"reports no usage": {TokenBudget: 1},
		"negative":         {TokenBudget: -1},
		"dialect":          {Dialect: 7},
	} {
		run, err := h.tryStart(t.Context(), req)
		requireFault(t, err, engine.ErrInvalidArgument, mention)
		require.Empty(t, run.events.Events())
	}
	_, err := h.tryStart(t.Context(), engine.Request{Script: "return '\xff'"})
	requireFault(t, err, engine.ErrScriptParse, "UTF-8")
	_, err = h.Start(t.Context(), engine.Request{Meta: engine.Meta{Name: "n", Description: "d"}})
	requireFault(t, err, engine.ErrInvalidArgument, "parent")
	_, err = h.Start(t.Context(), engine.Request{Meta: engine.Meta{Phases: []engine.Phase{{}}}})
	requireFault(t, err, engine.ErrMetaInvalid, "meta.name", "meta.description", "meta.phases[0].title")
	require.Zero(t, h.Stats().Tally)

	for _, cfg := range []engine.Config{
		{Limits: engine.Limits{Memory: 4 << 30}}, {Limits: engine.Limits{Memory: 1}}, {Quota: engine.Quota{Runs: -1}},
		{DefaultRoute: "missing"}, {Providers: map[string]engine.Provider{"nil": nil}},
	} {
		_, err := engine.New(cfg)
		require.Error(t, err, "%+v", cfg)
	}
}

func TestCheckRunsNothing(t *testing.T) {
	eng, err := engine.New(engine.Config{})
	require.NoError(t, err)
	meta := engine.Meta{Name: "n", Description: "d"}
	require.NoError(t, eng.Check(t.Context(), engine.Workflow{Meta: meta, Script: "for (;;) {}"}))
	requireFault(t, eng.Check(t.Context(), engine.Workflow{Meta: meta, Script: "\nfor ("}), engine.ErrScriptParse, "line 2")
	require.Equal(t, engine.Stats{Tenants: map[string]engine.Tally{}}, eng.Stats())
}

func TestParsingIsMetered(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	long := strings.Repeat("a(() => 1);", 90_000)
	_, err := h.tryStart(t.Context(), engine.Request{Script: long, Limits: engine.Limits{CPUStretch: time.Millisecond}})
	requireFault(t, err, engine.ErrCPULimit)
	_, err = h.tryStart(t.Context(), engine.Request{Script: long, Limits: engine.Limits{Memory: 2 << 20}})
	requireFault(t, err, engine.ErrMemoryLimit)
	_, err = h.tryStart(t.Context(), engine.Request{Script: strings.Repeat("[", 500_000)})
	requireFault(t, err, engine.ErrStackLimit)
}

func TestCPUIsChargedAcrossStretches(t *testing.T) {
	h := newHost(t, nil, engine.Config{Limits: engine.Limits{CPUTime: 50 * time.Millisecond}})
	res := h.run("for (;;) { for (let i = 0; i < 5e4; i++); await agent('echo') }")
	requireFault(t, res.Err, engine.ErrCPULimit, "50ms in all")
	require.GreaterOrEqual(t, res.CPUTime, 50*time.Millisecond)
	require.Greater(t, res.AgentsStarted, 1)
}

func TestWaitingForACoreIsFree(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	const work = "for (let i = 0; i < 3e5; i++); return 1"
	alone := h.run(work).CPUTime
	for range 40 {
		h.start(engine.Request{Script: "for (;;) {}"})
	}
	began := time.Now()
	crowded := h.run(work)
	requireValue(t, "1", crowded)
	require.Less(t, crowded.CPUTime, max(4*alone, time.Since(began)/2))
}

func TestWhatTheHostHoldsCountsAsMemory(t *testing.T) {
	h := newHost(t, nil, engine.Config{Limits: engine.Limits{Memory: 32 << 20}})
	res := h.run("const p = 'hang\\n' + 'x'.repeat(1 << 20); await parallel(Array(1000).fill(() => agent(p)))")
	requireFault(t, res.Err, engine.ErrMemoryLimit, "33554432")
	require.Less(t, res.AgentsStarted, 32)
	require.InDelta(t, 32<<20, res.PeakMemory, 2<<20)

	res = h.run("const p = 'x'.repeat(1 << 20); for (let i = 0; i < 100; i++) await agent(p); return 1")
	requireValue(t, "1", res)
	require.Less(t, res.PeakMemory, int64(12<<20), "answered calls are refunded")
}

func TestAWaitingRunIsChargedOnlyItsReservation(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	h.start(engine.Request{Script: "const f = (n) => n && f(n - 1); f(1000); await agent('hang')"}).until(engine.EventAgentStart)
	eventually(t, func() bool { return h.Stats().Memory < 400<<10 })
}

func TestOutputAtTheLimitPasses(t *testing.T) {
	h := newHost(t, nil, engine.Config{Limits: engine.Limits{OutputBytes: 100}})
	requireValue(t, `"`+strings.Repeat("r", 98)+`"`, h.run(`
		log('l'.repeat(60)); phase('p'.repeat(40)); await agent('é'.repeat(50), {label: 'l'.repeat(100)}); return 'r'.repeat(98)`))
	for _, over := range []string{
		"log('l'.repeat(60)); phase('p'.repeat(41))", "await agent('é'.repeat(51))", "await agent('p', {model: 'm'.repeat(101)})",
		"return 'r'.repeat(99)", "for (;;) console.log()",
	} {
		requireFault(t, h.run("try { "+over+" } catch {}").Err, engine.ErrOutputLimit, "100 bytes")
	}
}

func TestCheckingAnAnswerEndsWithItsRun(t *testing.T) {
	answered := make(chan struct{})
	h := newHost(t, engine.ProviderFunc(func(context.Context, engine.AgentRequest) (engine.AgentResult, error) {
		defer close(answered)
		return engine.AgentResult{Value: []byte(`{"a":[` + strings.Repeat("1,", 4<<20) + "1]}")}, nil
	}), engine.Config{})
	run := h.start(engine.Request{Dialect: engine.ClaudeCode, Log: &memoryLog{}, Script: `
		await agent('p', {schema: {type: 'object', properties: {a: {items: {allOf: Array(2000).fill({minimum: 0})}}}}})`})
	<-answered
	run.Cancel("")
	require.Equal(t, engine.Cancelled, run.finish().StopReason)
	require.Empty(t, h.log.String(), "the child was abandoned")
}

func TestTokenBudget(t *testing.T) {
	var calls atomic.Int64
	h := newHost(t, capable{func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		for ctx.Err() == nil {
			calls.Add(1)
			req.ReportUsage(engine.Usage{InputTokens: 7, OutputTokens: 3})
			if req.Prompt == "once" {
				return engine.AgentResult{}, nil
			}
		}
		return engine.AgentResult{}, ctx.Err()
	}}, engine.Config{})

	run := h.start(engine.Request{Script: "await agent('once'); await agent('once')", TokenBudget: 21})
	res := run.finish()
	requireValue(t, "null", res)
	require.Equal(t, engine.Usage{InputTokens: 14, OutputTokens: 6}, res.Usage)
	require.Equal(t, engine.Usage{InputTokens: 7, OutputTokens: 3}, run.of(engine.EventAgentEnd)[1].Usage)
	require.Equal(t, res.Usage, run.of(engine.EventEnd)[0].Usage)

	calls.Store(0)
	res = h.start(engine.Request{Script: "try { await parallel(Array(4).fill(() => agent('on and on'))) } catch {}", TokenBudget: 1000}).finish()
	requireFault(t, res.Err, engine.ErrTokenBudget, "1000")
	require.Equal(t, engine.Errored, res.StopReason)
	require.GreaterOrEqual(t, res.Usage.Total(), int64(1000))
	require.LessOrEqual(t, calls.Load(), int64(100+4), "at most one more call for each running child")
}

func TestNotes(t *testing.T) {
	h := newHost(t, engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		if req.Prompt == "late" {
			<-ctx.Done()
			time.Sleep(20 * time.Millisecond)
		}
		req.Note(req.Prompt + " note")
		return engine.AgentResult{}, nil
	}), engine.Config{})
	res := h.run("agent('late'); await agent('early'); await agent('early')")
	require.Contains(t, res.Notes, "early note (2 times)")
	require.Contains(t, strings.Join(res.Notes, "")+h.log.String(), "late note")
}
