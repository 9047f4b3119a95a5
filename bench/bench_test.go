package main

import (
	"context"
	"encoding/xml"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/engine"
)

func defaultEngine(b *testing.B) *engine.Engine {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"bench": engine.ProviderFunc(instant)}})
	require.NoError(b, err)
	return eng
}

func mustReturn(b *testing.B, eng *engine.Engine, req engine.Request, want string) {
	if value, err := cycle(context.Background(), eng, req); err != nil || string(value) != want {
		b.Fatalf("got %.200s and %v, want %.200s", value, err, want)
	}
}

// BenchmarkRunTrivial is Start to Close of `return 1`, with every limit on and
// no instance made ahead of time.
func BenchmarkRunTrivial(b *testing.B) {
	eng, req := defaultEngine(b), request(workload("trivial"), nil)
	b.ReportAllocs()
	for b.Loop() {
		mustReturn(b, eng, req, "1")
	}
}

// BenchmarkWorkload has the table's timed rows, for profiling.
func BenchmarkWorkload(b *testing.B) {
	eng := defaultEngine(b)
	work, err := rows()
	require.NoError(b, err)
	for _, w := range work {
		if w.Kind == trial.Time {
			b.Run(w.name, func(b *testing.B) {
				req := request(w.Script, []byte(w.Args))
				b.ReportAllocs()
				for b.Loop() {
					mustReturn(b, eng, req, w.Want)
				}
			})
		}
	}
}

// BenchmarkParked parks 10,000 runs on agents, and then lets them all complete.
func BenchmarkParked(b *testing.B) {
	const count = 10_000
	var answer chan struct{}
	eng, err := newEngine(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		<-answer
		return engine.AgentResult{Text: req.Prompt}, nil
	})
	require.NoError(b, err)
	var worst float64
	for b.Loop() {
		answer = make(chan struct{})
		debug.FreeOSMemory()
		before, err := trial.ResidentKiB()
		require.NoError(b, err)
		runs := make([]*engine.Run, count)
		for i := range runs {
			runs[i], err = park(eng, request("const mine = args * 2; return [mine, await agent('run ' + args)]", fmt.Append(nil, i)))
			require.NoError(b, err)
		}
		after, err := trial.ResidentKiB()
		require.NoError(b, err)
		worst = max(worst, (after-before)/count)

		close(answer)
		for i, run := range runs {
			require.Equal(b, fmt.Sprintf(`[%d,"run %d"]`, 2*i, i), string(run.Wait().Value))
			run.Close()
		}
	}
	b.ReportMetric(worst, "KiB/run")
}

// BenchmarkNoisyNeighbour times one tenant's `return 1` while another keeps 50
// scripts spinning. Each call is timed from when it was due, so that waiting for
// Go's scheduler counts.
func BenchmarkNoisyNeighbour(b *testing.B) {
	eng := defaultEngine(b)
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
		mustReturn(b, eng, quiet, "1")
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

func TestWorkloadsReturnWhatTheRowsExpect(t *testing.T) {
	corral, err := corralSubject()
	require.NoError(t, err)
	work, err := rows()
	require.NoError(t, err)
	for _, w := range work {
		if w.Kind == trial.Time {
			value, err := corral.Run(t.Context(), w.Script, []byte(w.Args))
			require.NoError(t, err, w.name)
			require.Equal(t, w.Want, string(value), w.name)
		}
	}
	_, err = trial.Trial{Kind: trial.Time, Script: "return 2", Want: "1"}.Take(corral)
	require.EqualError(t, err, "got 2, want 1")
}

func TestPublishedTableAndChartAreTheReport(t *testing.T) {
	*from = "../docs/performance.json"
	r, err := load()
	require.NoError(t, err)
	page, err := os.ReadFile("../docs/performance.md")
	require.NoError(t, err)
	require.Contains(t, string(page), r.table())
	chart, err := os.ReadFile("../docs/performance.svg")
	require.NoError(t, err)
	require.Equal(t, r.chart(), string(chart))
	require.NoError(t, xml.Unmarshal(chart, new(struct{})))
}
