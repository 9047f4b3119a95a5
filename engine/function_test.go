package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

type ticket struct {
	Title string `json:"title"`
	Rank  int    `json:"rank,omitzero"`
}

// A tracker has a function with effects, and lists them.
type tracker struct {
	mu           sync.Mutex
	opened, keys []string
}

func (tr *tracker) function() engine.Function {
	return engine.Func("tracker.open", "Opens a ticket", func(_ context.Context, call engine.Call, in ticket) (int, error) {
		if in.Title == "" {
			return 0, errors.New("a ticket needs a title")
		}
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.opened, tr.keys = append(tr.opened, in.Title), append(tr.keys, call.Key)
		return len(tr.opened), nil
	})
}

func raw(name string, run func(ctx context.Context) (json.RawMessage, error)) engine.Function {
	return engine.Function{Name: name, Run: func(ctx context.Context, _ engine.Call, _ json.RawMessage) (json.RawMessage, error) { return run(ctx) }}
}

func TestFunctions(t *testing.T) {
	var tr tracker
	slow := raw("slow", func(ctx context.Context) (json.RawMessage, error) { <-ctx.Done(); return nil, ctx.Err() })
	slow.Timeout = time.Millisecond
	h := newHost(t, nil, engine.Config{Limits: engine.Limits{AnswerBytes: 100}, Functions: []engine.Function{
		tr.function(), slow,
		raw("panics", func(context.Context) (json.RawMessage, error) { panic("private") }),
		raw("exits", func(context.Context) (json.RawMessage, error) { runtime.Goexit(); return nil, nil }),
		raw("garbles", func(context.Context) (json.RawMessage, error) { return []byte("{"), nil }),
		raw("floods", func(context.Context) (json.RawMessage, error) {
			return []byte(`"` + strings.Repeat("x", 200) + `"`), nil
		}),
		raw("quiet", func(context.Context) (json.RawMessage, error) { return nil, nil }),
	}})
	res := h.run(`return [await tools.tracker.open({title: 'a', rank: undefined}), await tools.quiet(), typeof tools.constructor, typeof ask]`)
	requireValue(t, `[1,null,"undefined","undefined"]`, res)
	assert.Zero(t, res.AgentsStarted)

	for call, want := range map[string]string{
		"tracker.open({title: ''})": "tools.tracker.open: a ticket needs a title", "slow()": "after 1ms, and may or may not have happened",
		"panics()": "the function panicked", "exits()": "without a result", "garbles()": "not JSON", "floods()": "the limit is 100",
	} {
		res := h.run("try { await tools." + call + " } catch (e) { return [e.constructor === Error, e.message] }")
		assert.Regexp(t, `^\[true,".*`+want, string(res.Value))
		assert.False(t, res.Lost(), "the script has seen it")
	}
	for _, input := range []string{"", "{title: 1}", "{title: 'a', Title: 'b'}", "'a'", "{title: () => 1}"} {
		requireFault(t, h.run("await parallel([() => tools.tracker.open("+input+")])").Err, engine.ErrInvalidArgument)
	}
	assert.Equal(t, []string{"a"}, tr.opened)
	assert.Len(t, h.run("return parallel([() => tools.panics()])").Errors, 1)
}

func TestFunctionsOfTheEngineATenantAndARequest(t *testing.T) {
	giving := func(name, value string) []engine.Function {
		return []engine.Function{raw(name, func(context.Context) (json.RawMessage, error) { return []byte(value), nil })}
	}
	eng, err := engine.New(engine.Config{Functions: giving("all", "1"), TenantFunctions: func(tenant string) []engine.Function {
		return map[string][]engine.Function{"acme": giving("own", "2")}[tenant]
	}})
	require.NoError(t, err)
	h := &host{Engine: eng, t: t}
	const script = "return parallel(Object.values(tools))"
	requireValue(t, "[1]", h.run(script))
	requireValue(t, "[2,3]", h.start(engine.Request{Script: script, Parent: engine.Parent{Tenant: "acme"}, Functions: giving("all", "3")}).finish())
	requireFault(t, h.run("try { await agent('a') } catch {}").Err, engine.ErrAgentStart, "no agents here")

	for _, bad := range [][]engine.Function{giving("a b", ""), giving("a.", ""), giving("all.x", ""), {{Name: "a"}}, append(giving("a", ""), giving("a", "")...)} {
		_, err := h.tryStart(t.Context(), engine.Request{Script: script, Functions: bad})
		requireFault(t, err, engine.ErrInvalidArgument)
	}
}

func TestFunctionsHaveACapOfTheirOwn(t *testing.T) {
	var running, most atomic.Int64
	h := newHost(t, make(gate).provider(), engine.Config{Limits: engine.Limits{MaxConcurrent: 1, MaxFunctions: 3}, Functions: []engine.Function{
		raw("f", func(context.Context) (json.RawMessage, error) {
			defer running.Add(-1)
			most.Store(max(most.Load(), running.Add(1)))
			time.Sleep(time.Millisecond)
			return nil, nil
		}),
	}})
	requireValue(t, "40", h.run("agent('holds the one slot'); return (await parallel(Array(40).fill(tools.f))).length"))
	assert.LessOrEqual(t, most.Load(), int64(3))
}

func TestAFunctionThatWasUnderWayAtACrash(t *testing.T) {
	const script = "return tools.tracker.open({title: 'a'}).catch(e => e.message)"
	var tr tracker
	play := func(log *memoryLog, idempotent bool) string {
		f := tr.function()
		f.Idempotent = idempotent
		return string(newHost(t, nil, engine.Config{}).start(engine.Request{Script: script, Log: log, Functions: []engine.Function{f}}).finish().Value)
	}
	log := &memoryLog{}
	play(log, false)
	begun := 1 + slices.IndexFunc(log.entries, func(e engine.Entry) bool { return e.Type == engine.EntryCallStart })

	for _, later := range []*memoryLog{log.crashedAt(begun), log.crashedAt(begun).retry()} {
		assert.Contains(t, play(later, false), "may or may not have happened")
		assert.Contains(t, play(later, false), "may or may not have happened", "and so it stays in that run")
		assert.Len(t, tr.opened, 1)
		assert.Equal(t, "2", play(later.retry(), false), "whoever retries that run has been told")
		tr.opened = tr.opened[:1]
	}
	assert.Equal(t, "2", play(log.crashedAt(begun), true))
	assert.Equal(t, "3", play(log.crashedAt(begun-1), false))
	assert.Len(t, slices.Compact(tr.keys), 1)
}

func TestAnEffectIsNotRepeatedWhateverLedToIt(t *testing.T) {
	var tr tracker
	h, log := newHost(t, nil, engine.Config{Functions: []engine.Function{tr.function()}}), &memoryLog{}
	h.start(engine.Request{Log: log, Script: "await agent('echo a'); await tools.tracker.open({title: 'x'})"}).finish()
	res := h.start(engine.Request{Log: log.retry(), Script: `await agent('echo edited')
		return [await tools.tracker.open({title: 'x'}), await tools.tracker.open({title: 'x'})]`}).finish()
	requireValue(t, "[1,2]", res)
	assert.Equal(t, []string{"x", "x"}, tr.opened)
}

func TestWithoutItsLogARunHasNoEffectsAndAsksNothing(t *testing.T) {
	var tr tracker
	h := newHost(t, nil, engine.Config{Functions: []engine.Function{tr.function()}})
	run := func(script string) engine.Result {
		return h.start(engine.Request{Log: &memoryLog{refuse: errors.New("disk full")}, Ask: true, Script: script}).finish()
	}
	requireValue(t, `"a"`, run("return agent('echo a')"))
	requireFault(t, run("await tools.tracker.open({title: 'x'}).catch(() => {})").Err, engine.ErrAgentStart, "disk full")
	requireFault(t, run("await ask('well?').catch(() => {})").Err, engine.ErrAgentStart, "disk full")
	assert.Empty(t, tr.opened)
}
