package engine_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// long makes a script long enough to be cached on its first run.
func long(script string) string { return script + "\n//" + strings.Repeat(" ", 4<<10) }

func TestACachedScriptBehavesTheSame(t *testing.T) {
	nested := func(context.Context, string) (engine.Workflow, error) {
		return engine.Workflow{Script: "\nreturn args.no.such"}, nil
	}
	deep := "return " + strings.Repeat("[", 100) + strings.Repeat("]", 100) + ".length"
	large := "return [" + strings.Repeat("() => 1,", 3000) + "].length"
	scripts := []string{
		"globalThis.count = (globalThis.count ?? 0) + 1; return [count, args]",
		"const tag = (parts) => parts; const parts = tag`a`; return [/(?<x>b)+/v.exec('abb').groups.x, parts, `${tag}`]",
		"await agent('a')\n\n  null.x",
		"await parallel([\n() => { throw 1 }]); Promise.reject(new Error('lost')); return typeof budget",
		"return workflow('nested', {})",
		deep, large,
	}
	variants := []engine.Request{
		{},
		{Dialect: engine.ClaudeCode, Args: []byte("7"), Workflows: nested},
		{Limits: engine.Limits{Memory: 1 << 20}},
	}
	type outcome struct {
		Refusal error
		engine.Result
	}
	play := func(h *host, req engine.Request) outcome {
		run, err := h.tryStart(t.Context(), req)
		if err != nil {
			return outcome{Refusal: err}
		}
		res := run.finish()
		res.CPUTime = 0
		return outcome{Result: res}
	}
	for _, script := range scripts {
		warm := newHost(t, nil, engine.Config{})
		play(warm, engine.Request{Script: long(script)})
		require.Positive(t, warm.Stats().Cached)
		for _, req := range variants {
			req.Script = long(script)
			cold, hit := play(newHost(t, nil, engine.Config{}), req), play(warm, req)
			if !strings.Contains(script, "await") && !strings.Contains(script, "workflow(") { // or else the peak depends on how soon answers come
				require.InDelta(t, cold.PeakMemory, hit.PeakMemory, 4<<10, "events are charged until the listener has had them")
			}
			hit.PeakMemory = cold.PeakMemory
			require.Equal(t, cold, hit, "%.100s", script)
		}
	}
}

func TestTenantsShareNoParsedScript(t *testing.T) {
	h, script := newHost(t, nil, engine.Config{}), long("return Math.random()")
	require.NoError(t, h.Check(t.Context(), engine.Workflow{Meta: engine.Meta{Name: "a", Description: "b"}, Script: script}))
	require.Zero(t, h.Stats().Cached, "a check belongs to no tenant")

	first := h.start(as("a", script)).finish()
	one := h.Stats().Cached
	require.NotEqual(t, first.Value, h.start(as("a", script)).finish().Value)
	require.Equal(t, one, h.Stats().Cached)
	h.start(as("b", script)).finish()
	require.Equal(t, 2*one, h.Stats().Cached)
}
