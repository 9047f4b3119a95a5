package main

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/engine"
)

func newHost(t testing.TB, work trial.Trial, p engine.ProviderFunc) *host {
	if work.Store != "" {
		work.Store = onSQLite + filepath.Join(t.TempDir(), "runs.db")
	}
	h, err := openHost(work, p)
	require.NoError(t, err)
	t.Cleanup(h.close)
	return h
}

// wholeRuns returns the rows that are runs in this process, and need no database server.
func wholeRuns(t testing.TB) []row {
	all, err := rows()
	require.NoError(t, err)
	return slices.DeleteFunc(all, func(w row) bool {
		return w.Kind != trial.Time && w.Kind != trial.Throughput || w.Store == onPostgres
	})
}

// BenchmarkRow is for profiling the rows of the tables.
func BenchmarkRow(b *testing.B) {
	for _, w := range wholeRuns(b) {
		b.Run(w.name, func(b *testing.B) {
			h := newHost(b, w.Trial, instant)
			b.ReportAllocs()
			for b.Loop() {
				if err := h.round(w.Trial); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkParked parks 10,000 runs on agents, and then lets them all complete.
func BenchmarkParked(b *testing.B) {
	const count = 10_000
	var answer chan struct{}
	eng := newHost(b, trial.Trial{}, func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		<-answer
		return engine.AgentResult{Text: req.Prompt}, nil
	}).eng
	var worst float64
	for b.Loop() {
		answer = make(chan struct{})
		debug.FreeOSMemory()
		before, err := trial.ResidentKiB()
		require.NoError(b, err)
		runs := make([]*engine.Run, count)
		for i := range runs {
			runs[i], err = park(eng, request("const mine = args * 2; return [mine, await agent('hang ' + args)]", fmt.Append(nil, i)))
			require.NoError(b, err)
		}
		after, err := trial.ResidentKiB()
		require.NoError(b, err)
		worst = max(worst, (after-before)/count)

		close(answer)
		for i, run := range runs {
			require.Equal(b, fmt.Sprintf(`[%d,"hang %d"]`, 2*i, i), string(run.Wait().Value))
			run.Close()
		}
	}
	b.ReportMetric(worst, "KiB/run")
}

// BenchmarkNoisyNeighbour times one tenant's `return 1` while another keeps 50
// scripts spinning. Each call is timed from when it was due, so that waiting for
// Go's scheduler counts.
func BenchmarkNoisyNeighbour(b *testing.B) {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"bench": engine.ProviderFunc(instant)}})
	require.NoError(b, err)
	ctx, stop := context.WithCancel(b.Context())
	var noise sync.WaitGroup
	defer noise.Wait()
	defer stop()
	spin := request("for (;;) {}", nil)
	spin.Parent.Tenant = "noisy"
	for range 50 {
		noise.Go(func() {
			for ctx.Err() == nil {
				_, _ = cycle(ctx, eng, spin) // ends at the CPU limit, or with the benchmark
			}
		})
	}
	require.Eventually(b, func() bool { return eng.Stats().Runs == 50 }, time.Minute, time.Millisecond)

	quiet := request(workload("trivial"), nil)
	quiet.Parent.Tenant = "quiet"
	runtime.GC()
	before := collectorPauses()
	var ms []float64
	for b.Loop() {
		due := time.Now().Add(200 * time.Microsecond)
		time.Sleep(time.Until(due))
		if value, err := cycle(ctx, eng, quiet); string(value) != "1" {
			b.Fatalf("got %s and %v", value, err)
		}
		ms = append(ms, time.Since(due).Seconds()*1000)
	}
	runtime.GC()
	b.ReportMetric(quantile(ms, 0.99), "p99-ms")
	b.ReportMetric(longestSince(before)*1000, "max-pause-ms")
}

func collectorPauses() *metrics.Float64Histogram {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/gc:seconds"}}
	metrics.Read(sample)
	return sample[0].Value.Float64Histogram()
}

// longestSince returns the top of the highest bucket that has gained a pause.
func longestSince(before *metrics.Float64Histogram) float64 {
	now := collectorPauses()
	for i := len(now.Counts) - 1; i >= 0; i-- {
		if now.Counts[i] > before.Counts[i] {
			return now.Buckets[i+1]
		}
	}
	return math.NaN()
}
