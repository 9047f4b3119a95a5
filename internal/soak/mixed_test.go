//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/enginetest"
)

var total = flag.Int64("runs", 200_000, "how many runs to mix")

const (
	workers = 16
	stall   = 30 * time.Millisecond // of a child that ignores cancellation
)

func request(tenant, script string) engine.Request {
	return engine.Request{Meta: engine.Meta{Name: "soak", Description: "A soak"}, Script: script, Parent: engine.Parent{ID: "soak", Tenant: tenant}}
}

// unruly echoes any prompt that does not name a way to misbehave.
func unruly(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	switch req.Prompt {
	case "panic":
		panic("as asked")
	case "stall":
		<-ctx.Done()
	case "deaf":
		<-ctx.Done()
		time.Sleep(stall)
	case "slow":
		time.Sleep(3 * time.Millisecond) // long enough for the run to be suspended
	}
	return engine.AgentResult{Text: req.Prompt}, ctx.Err()
}

// A job is a run and the outcomes that it may have.
type job struct {
	kind    string
	req     engine.Request
	value   string   // if it may complete
	codes   []string // that it may fail with
	cancel  time.Duration
	cramped bool
}

type mixer struct {
	eng *engine.Engine
	// cramped has so little memory that its waiting runs are suspended.
	cramped *engine.Engine
	guards  []gjson.Result
	remote  *remote
}

func (m *mixer) draw(random *rand.Rand, n int64) job {
	good := job{kind: "good", cramped: true, value: fmt.Sprintf(`[%d,"a%db","slow"]`, 2*n, n), req: request(fmt.Sprint("good ", n%5), `
		if (globalThis.left) throw new Error('an earlier run left this'); globalThis.left = true
		const [a, b] = await pipeline(['a' + args, 'slow'], (x) => agent(x), (x, _, i) => (i ? x : agent(x + 'b')))
		return [2 * args, a, b]`)}
	good.req.Args = fmt.Append(nil, n)
	switch roll := random.IntN(1000); {
	case roll < 5:
		return m.guard(m.guards[random.IntN(len(m.guards))])
	case roll < 25:
		good.kind = "over HTTP"
	case roll < 125:
		good.kind, good.codes, good.cancel = "cancelled at random", []string{"CANCELLED"}, 1+time.Duration(random.Int64N(int64(4*time.Millisecond)))
	case roll < 155:
		return job{kind: "provider panics", req: request("unlucky", "await parallel([() => agent('stall'), () => agent('panic')])"), codes: []string{"AGENT_RESULT"}}
	case roll < 185:
		j := job{kind: "provider stalls", req: request("unlucky", "return [await agent('stall')]"), value: "[null]"}
		j.req.Limits.AgentTimeout = 2 * time.Millisecond
		return j
	case roll < 200:
		return job{kind: "provider is deaf", req: request("unlucky", "await agent('deaf')"), codes: []string{"CANCELLED"}, cancel: 2 * time.Millisecond}
	case roll < 600:
		return job{kind: "trivial", req: request("quick", fmt.Sprint("return ", n)), value: fmt.Sprint(n)}
	}
	return good
}

func (m *mixer) guard(c gjson.Result) job {
	j := job{kind: "guard", req: request("hostile", c.Get("script").Str), value: c.Get("expect.value").Raw}
	j.req.Args = []byte(c.Get("args").Raw)
	for _, code := range c.Get("expect.codes").Array() {
		j.codes = append(j.codes, code.Str)
	}
	if slices.Contains(j.codes, "CPU_LIMIT") {
		j.req.Limits.CPUTime = 20 * time.Millisecond
	}
	return j
}

func (m *mixer) play(ctx context.Context, j job) (value []byte, fault, broken error) {
	if j.kind == "over HTTP" {
		value, broken = m.remote.call(ctx, j.req)
		return value, nil, broken
	}
	var events enginetest.Recorder
	ended := make(chan struct{})
	j.req.OnEvent = func(e engine.Event) {
		if events.Record(e); e.Type == engine.EventEnd {
			close(ended)
		}
	}
	eng := m.eng
	if j.cramped {
		eng = m.cramped
	}
	run, err := eng.Start(ctx, j.req)
	if err != nil {
		return nil, err, nil
	}
	if j.cancel > 0 {
		defer time.AfterFunc(j.cancel, func() { run.Cancel("soak") }).Stop()
	}
	res := run.Wait()
	run.Close()
	<-ended // the grace period here is shorter than a busy listener may need
	return res.Value, res.Err, events.Check()
}

func (j job) check(value []byte, err error) error {
	if fault, ok := errors.AsType[*engine.Error](err); ok && slices.Contains(j.codes, string(fault.Code)) {
		return nil
	}
	if err != nil || j.value == "" || string(value) != gjson.Get(j.value, "@ugly").Raw {
		return fmt.Errorf("got %.200s and %w, want %s or %v", value, err, j.value, j.codes)
	}
	return nil
}

// mix plays runs number from up to to, and counts them by kind.
func (m *mixer) mix(t *testing.T, from, to int64) map[string]int {
	var next atomic.Int64
	var mu sync.Mutex
	var all sync.WaitGroup
	kinds := map[string]int{}
	next.Store(from)
	for range workers {
		all.Go(func() {
			for n := next.Add(1); n <= to && !t.Failed(); n = next.Add(1) {
				j := m.draw(rand.New(rand.NewPCG(1, uint64(n))), n)
				value, fault, err := m.play(t.Context(), j)
				if err := errors.Join(err, j.check(value, fault)); err != nil {
					t.Errorf("run %d (%s): %.100s: %v", n, j.kind, strings.TrimSpace(j.req.Script), err)
				}
				mu.Lock()
				kinds[j.kind]++
				mu.Unlock()
			}
		})
	}
	all.Wait()
	m.remote.hangUp()
	return kinds
}

func TestMixedRuns(t *testing.T) {
	cases, err := os.ReadFile("../../conformance/testdata/guards/cases.json")
	require.NoError(t, err)
	open := func(quota engine.Quota) *engine.Engine {
		eng, err := engine.New(engine.Config{
			Providers: map[string]engine.Provider{"soak": engine.ProviderFunc(unruly)},
			Limits:    engine.Limits{Grace: stall / 3},
			Quota:     quota,
			Tenants:   map[string]engine.Quota{"hostile": {Memory: workers * 128 << 20}},
			Logger:    slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		return eng
	}
	m := &mixer{eng: open(engine.Quota{}), cramped: open(engine.Quota{Memory: workers * 2 << 20}), guards: gjson.ParseBytes(cases).Array()}
	m.remote = serve(t, m.eng)

	const warmUp = 5000
	m.mix(t, 0, warmUp)
	before := settledUsage(t)
	t.Log(m.mix(t, warmUp, warmUp+*total))
	requireReturned(t, before)
	for _, eng := range []*engine.Engine{m.eng, m.cramped} {
		require.Zero(t, eng.Stats().Tally)
		require.Empty(t, eng.Stats().Tenants)
	}
}
