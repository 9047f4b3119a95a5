package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// A witness writes down what it observes, and leaves a trail in each context.
type witness struct {
	mark   string
	before func() // is called first, by each method

	mu      sync.Mutex
	earlier string
	calls   map[int][]string
	end     *engine.Result
}

type trailKey struct{}

func trail(ctx context.Context) string {
	text, _ := ctx.Value(trailKey{}).(string)
	return text
}

func (w *witness) note(f func()) {
	if w.before != nil {
		w.before()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *witness) BeginRun(ctx context.Context, start engine.Event, parent engine.Parent, earlier string) (context.Context, string) {
	w.note(func() { w.earlier, w.calls = earlier, map[int][]string{} })
	return context.WithValue(ctx, trailKey{}, start.Meta.Name+" for "+parent.ID), w.mark
}

func (w *witness) ObserveCall(ctx context.Context, o engine.Observation) context.Context {
	line := fmt.Sprint(o.Type, " ", o.Kind, " ", o.Model, " ", o.Outcome, " ", o.Reason, " ", o.Content)
	if o.Replayed {
		line += " replayed"
	}
	if o.Usage.Total() > 0 {
		line += fmt.Sprint(" ", o.Usage.Total())
	}
	w.note(func() { w.calls[o.Seq] = append(w.calls[o.Seq], strings.Join(strings.Fields(line), " ")) })
	// Not derived from ctx, and ended: the engine must take only its values.
	own, cancel := context.WithCancel(context.WithValue(context.Background(), trailKey{}, trail(ctx)+"/"+string(o.Type)))
	cancel()
	return own
}

func (w *witness) EndRun(_ context.Context, _ time.Time, res engine.Result) {
	w.note(func() { w.end = &res })
}

// trailer answers with the trail in its context.
var trailer = capable{func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	if req.Prompt == "fail" {
		return engine.Failed(engine.ReasonRefusal, "no"), nil
	}
	req.ReportUsage(engine.Usage{OutputTokens: 7})
	return engine.AgentResult{Text: trail(ctx)}, ctx.Err()
}}

func TestAnObserverSeesEveryKindOfCall(t *testing.T) {
	w := &witness{}
	where := engine.Func("where", "", func(ctx context.Context, _ engine.Call, _ struct{}) (string, error) { return trail(ctx), ctx.Err() })
	h := newHost(t, trailer, engine.Config{Observer: w, Functions: []engine.Function{where}})
	res := h.start(engine.Request{Dialect: engine.ClaudeCode, Ask: true, Script: `
		await agent('one', {model: 'm'}); await agent('fail'); await tools.where()
		await new Promise(done => setTimeout(done, 1)); clearTimeout(setTimeout(() => {}, 1e6))
		await workflow('inner', [1]); ask('sure?')`,
		Workflows: func(context.Context, string) (engine.Workflow, error) { return engine.Workflow{Script: "1"}, nil },
	}).finish()
	require.NoError(t, res.Err)
	require.Equal(t, map[int][]string{
		1: {"call agent m one", "call-start agent m", "call-end agent m completed test for parent/call/call-start 7"},
		2: {"call agent fail", "call-start agent", "call-end agent failed refusal"},
		3: {"call function {}", "call-start function", `call-end function completed "test for parent/call/call-start"`},
		4: {"call timer", "call-end timer completed null"},
		5: {"call timer", "call-end timer cancelled"},
		6: {"call workflow [1]", "call-end workflow completed 1"},
		7: {"call question sure?", "call-end question cancelled"},
	}, w.calls)
	require.Equal(t, engine.Completed, w.end.StopReason)
}

func TestAnObserverSeesCallsThatNeverLeaveTheQueue(t *testing.T) {
	w := &witness{}
	h := newHost(t, make(gate).provider(), engine.Config{Observer: w, Limits: engine.Limits{MaxConcurrent: 1}})
	r := h.start(engine.Request{Script: `await parallel([() => agent('a'), () => agent('b')])`}).until(engine.EventAgentStart)
	r.Cancel("enough")
	r.finish()
	require.Equal(t, map[int][]string{
		1: {"call agent a", "call-start agent", "call-end agent cancelled"},
		2: {"call agent b", "call-end agent cancelled"},
	}, w.calls)
	require.Equal(t, engine.Cancelled, w.end.StopReason)
}

func TestAnObserverGetsItsMarkBack(t *testing.T) {
	play := func(log *memoryLog, mark string) *witness {
		w := &witness{mark: mark}
		require.NoError(t, newHost(t, readers(), engine.Config{Observer: w}).start(engine.Request{Script: `await agent('a')`, Log: log}).finish().Err)
		return w
	}
	log := &memoryLog{}
	require.Empty(t, play(log, "first").earlier)
	recovered := play(log, "second")
	require.Equal(t, "first", recovered.earlier)
	require.Equal(t, []string{"call agent a", "call-end agent completed <a> replayed"}, recovered.calls[1])
	require.Equal(t, "second", play(log, strings.Repeat("x", 201)).earlier)
	require.Equal(t, "second", play(log.retry(), "third").earlier)
}

func TestAnObserverThatPanicsChangesNothing(t *testing.T) {
	h := newHost(t, trailer, engine.Config{Observer: &witness{before: func() { panic("broken") }}})
	requireValue(t, `""`, h.run(`return agent('a')`))
	require.Equal(t, 5, strings.Count(h.log.String(), "the observer panicked"))
}

func TestAnObserverThatHangsDoesNotStopACancellation(t *testing.T) {
	stuck, release := make(chan struct{}, 10), make(chan struct{})
	w := &witness{before: func() { stuck <- struct{}{}; <-release }}
	c := readers()
	r := newHost(t, c, engine.Config{Observer: w}).start(engine.Request{Script: `const a = agent('a'); log('on'); await a`}).until(engine.EventLog)
	<-stuck
	r.Cancel("enough")
	require.Equal(t, engine.Cancelled, r.Wait().StopReason)
	close(release)
	r.finish()
	require.Empty(t, c.paid)
	require.NotNil(t, w.end)
}
