//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// Each bomb waits for the others first. It then holds what it has at intervals,
// so that the bombs overlap and do not merely take turns.
var bombs = map[string][]string{
	"memory":    {memoryBomb},
	"recursion": {recursionBomb},
	"both":      {memoryBomb, recursionBomb},
}

const (
	memoryBomb    = "await agent('all'); for (const kept = []; ; await agent('pause')) kept.push(new Uint8Array(8 << 20).fill(1))"
	recursionBomb = `await agent('all')
		class Deep { constructor(n) { if (n) new Deep(n - 1) } }
		for (let depth = 400; ; depth += 400) { new Deep(depth); await agent('pause') }`
)

func TestBombsStayWithinTheBound(t *testing.T) {
	const count, boundMiB = 100, 1024
	for name, scripts := range bombs {
		t.Run(name, func(t *testing.T) {
			var arrived sync.WaitGroup
			arrived.Add(count)
			eng, err := engine.New(engine.Config{
				Quota: engine.Quota{Memory: boundMiB << 20},
				Providers: map[string]engine.Provider{"soak": engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
					if req.Prompt == "all" {
						arrived.Done()
						arrived.Wait()
					}
					return engine.AgentResult{}, nil
				})},
			})
			require.NoError(t, err)
			before := settledUsage(t)

			var runs sync.WaitGroup
			for i := range count {
				run, err := eng.Start(t.Context(), request(fmt.Sprint("tenant ", i%10), scripts[i/10%len(scripts)]))
				require.NoError(t, err)
				runs.Go(func() {
					defer run.Close()
					err := run.Wait().Err
					assert.True(t, errors.Is(err, engine.ErrMemoryLimit) || errors.Is(err, engine.ErrStackLimit), "%v", err)
				})
			}
			peak, charged := 0, int64(0)
			for stats := eng.Stats(); stats.Runs > 0; stats = eng.Stats() {
				peak, charged = max(peak, residentMiB(t)-before.ResidentMiB), max(charged, stats.Memory>>20)
				time.Sleep(time.Millisecond)
			}
			runs.Wait()
			t.Logf("of %d MiB, %d were charged and %d resident at the peak", boundMiB, charged, peak)
			require.Greater(t, charged, int64(boundMiB*9/10), "the bombs did not press on the bound")
			require.LessOrEqual(t, charged, int64(boundMiB))
			require.LessOrEqual(t, peak, boundMiB)
			requireReturned(t, before)
		})
	}
}
