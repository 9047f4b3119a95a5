package main

import (
	"context"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/bridge"
	"github.com/corral-run/corral/quickjs"
)

// The kinds of trial that time one part of a run.
const (
	partPrefix    = "part: "
	partRuntime   = partPrefix + "runtime"
	partInstance  = partPrefix + "instance"
	partParse     = partPrefix + "parse"
	partKeeping   = partPrefix + "keeping"
	partExecution = partPrefix + "execution"
	partTeardown  = partPrefix + "teardown"
	partEngine    = partPrefix + "engine"
)

// idleHost serves a script that calls no hook.
type idleHost struct{ bridge.Host }

func (idleHost) Tick() error      { return nil }
func (idleHost) Grow(int64) error { return nil }

// emptyCache is offered every script, and keeps none.
type emptyCache struct{}

func (emptyCache) Recall(string) any       { return nil }
func (emptyCache) Keep(string, any, int64) {}

// timePart times each layer through its own API, in turn. A part is what a layer
// takes beyond the one below it.
func (h *host) timePart(t trial.Trial) ([]float64, error) {
	world, err := bridge.Load(t.CacheDir())
	if err != nil {
		return nil, err
	}
	boot, err := quickjs.Boot(t.CacheDir())
	if err != nil {
		return nil, err
	}
	defer boot.Close()
	ctx, snapshot, limits := context.Background(), boot.Snapshot(), h.eng.Limits()
	config := wazero.NewRuntimeConfigCompiler().WithCompilationCache(wazero.NewCompilationCache())

	return trial.Sample(t.Seconds/2, func() (_ time.Duration, err error) {
		timed := func(step func()) time.Duration {
			began := time.Now()
			if err == nil {
				step()
			}
			return time.Since(began)
		}
		var vm *quickjs.VM
		var s *bridge.Script
		open := func(cache bridge.Cache) time.Duration {
			return timed(func() {
				s, err = world.Open(t.Script, idleHost{}, bridge.Config{OutputBytes: limits.OutputBytes, MaxGrowth: limits.Memory, Cache: cache})
			})
		}
		runtime := timed(func() { err = wazero.NewRuntimeWithConfig(ctx, config).Close(ctx) })
		instance := timed(func() { vm, err = snapshot.Start(idleHost{}, nil, limits.Memory) })
		timed(func() { vm.Close() })
		parsed := open(nil)
		if t.Kind == partKeeping {
			timed(func() { s.Close() })
			kept := open(emptyCache{})
			timed(func() { s.Close() })
			return kept - parsed, err
		}
		execution := timed(func() { err = s.Start(nil, 1) })
		timed(func() { err = t.Check(s.Result()) })
		teardown := timed(func() { s.Close() })
		var whole time.Duration
		timed(func() { whole, err = t.Cycle(h.subject()) })
		return map[string]time.Duration{
			partRuntime: runtime, partInstance: instance - runtime, partParse: parsed - instance,
			partExecution: execution, partTeardown: teardown, partEngine: whole - parsed - execution - teardown,
		}[t.Kind], err
	})
}
