package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/bridge"
	"github.com/corral-run/corral/quickjs"
)

// idleHost serves a script that calls no hook.
type idleHost struct{ bridge.Host }

func (idleHost) Tick() error      { return nil }
func (idleHost) Grow(int64) error { return nil }

// measureParts splits the cost of `return 1`. Each layer is timed through its
// own API, in turn, and a part is what a layer takes beyond the one below it.
func measureParts(r *report, _ string) error {
	eng, err := newEngine(instant)
	if err != nil {
		return err
	}
	world, err := bridge.Load("")
	if err != nil {
		return err
	}
	boot, err := quickjs.Boot("")
	if err != nil {
		return err
	}
	defer boot.Close()
	ctx, script, snapshot := context.Background(), workload("trivial"), boot.Snapshot()
	config := wazero.NewRuntimeConfigCompiler().WithCompilationCache(wazero.NewCompilationCache())
	limits := eng.Limits()

	var parts [6][]float64
	_, err = trial.Sample(*seconds, func() (time.Duration, error) {
		var err error
		timed := func(step func()) float64 {
			if err != nil {
				return 0
			}
			began := time.Now()
			step()
			return time.Since(began).Seconds() * 1000
		}
		var vm *quickjs.VM
		var s *bridge.Script
		var value []byte
		runtime := timed(func() { err = wazero.NewRuntimeWithConfig(ctx, config).Close(ctx) })
		instance := timed(func() { vm, err = snapshot.Start(idleHost{}, nil, limits.Memory) })
		timed(func() { vm.Close() })
		open := timed(func() {
			s, err = world.Open(script, idleHost{}, bridge.Config{OutputBytes: limits.OutputBytes, MaxGrowth: limits.Memory})
		})
		execution := timed(func() { err = s.Start(nil, 1) })
		teardown := timed(func() { s.Close() })
		whole := timed(func() { value, err = cycle(ctx, eng, request(script, nil)) })
		if err == nil && (string(value) != "1" || string(s.Result()) != "1") {
			err = fmt.Errorf("got %s and %s, want 1", value, s.Result())
		}
		for i, ms := range []float64{runtime, instance - runtime, open - instance, execution, teardown, whole - open - execution - teardown} {
			parts[i] = append(parts[i], ms)
		}
		return 0, err
	})
	for i, name := range []string{"runtime", "instantiation", "parse", "execution", "teardown", "engine"} {
		r.addOwn(name, "Part of return 1: "+name, parts[i])
	}
	return err
}
