package temporal

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// A durableCall is one call through the attempts of its run, with what their log has.
type durableCall struct {
	budgeted bool

	mu     sync.Mutex
	handle string
	since  []engine.Usage // the handle was kept
	usage  engine.Usage
	lines  []string // steps and notes
}

// A try is the call on one host.
type try struct {
	testHost
	stop   context.CancelCauseFunc
	done   chan struct{}
	result engine.AgentResult
	err    error
}

func (d *durableCall) log(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *durableCall) on(h testHost) *try {
	ctx, stop := context.WithCancelCause(context.Background())
	t, req := &try{testHost: h, stop: stop, done: make(chan struct{})}, anyCall
	req.OnUsage = func(u engine.Usage) {
		d.log(func() { d.usage, d.since = d.usage.Add(u), engine.AddByModel(d.since, u) })
	}
	req.OnNote = func(note string) { d.log(func() { d.lines = append(d.lines, note) }) }
	req.OnStep = func(s engine.Step) { req.OnNote(s.Text) }
	rec := engine.Recovery{Budgeted: d.budgeted, Keep: func(handle string) error {
		d.log(func() { d.handle, d.since = handle, nil })
		return nil
	}}
	d.log(func() { rec.Handle, rec.Spent = d.handle, engine.AddByModel(nil, d.since...) })
	go func() {
		defer close(t.done)
		var child engine.Child
		if child, t.err = h.StartRecoverable(ctx, req, rec); t.err == nil {
			defer child.Close()
			t.result, t.err = child.Wait()
		}
	}()
	return t
}

func (t *try) wait() engine.AgentResult {
	<-t.done
	return t.result
}

// departures are the ways in which a host leaves a run for another.
var departures = map[string]func(*try){
	"killed": func(t *try) { t.cut.Store(true) },
	"shut down": func(t *try) {
		t.stop(engine.Errorf(engine.ErrInterrupted, "a deploy"))
		t.wait()
		_ = t.Close()
		t.cut.Store(true)
	},
	"still serving others": func(t *try) { t.stop(engine.Errorf(engine.ErrInterrupted, "it lost the run")) },
}

// A plodder's agents make a model call, with a step, every 20 seconds. Their first leaves a note.
type plodder struct {
	engine.Provider
	starts, running, calls atomic.Int64
}

func newPlodder(calls int, result engine.AgentResult) *plodder {
	p := &plodder{}
	p.Provider = engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		p.starts.Add(1)
		p.running.Add(1)
		defer p.running.Add(-1)
		req.Note("noted")
		for i := range calls {
			p.calls.Add(1)
			req.Report(engine.Step{Kind: engine.StepText, Text: fmt.Sprint(i)})
			if req.ReportUsage(oneCall); !sleep(ctx, 20*time.Second) {
				return engine.AgentResult{}, ctx.Err()
			}
		}
		return result, nil
	})
	return p
}

var plodded = engine.AgentResult{Text: "plodded"}

func TestARecoveredCallTakesItsAgentOver(t *testing.T) {
	for how, depart := range departures {
		for _, absence := range []time.Duration{time.Second, 50 * time.Second, time.Hour} {
			for _, result := range []engine.AgentResult{plodded, engine.Failed(engine.ReasonRefusal, "no")} {
				t.Run(fmt.Sprint(how, " for ", absence, " ", result.Failure), func(t *testing.T) {
					inBubble(t, func(t *testing.T, s *fakeServer) {
						agents, call := newPlodder(9, result), &durableCall{}
						s.worker(WorkerConfig{Name: "w", Provider: agents})
						on := call.on(s.host())
						for range 2 {
							time.Sleep(7 * time.Second)
							depart(on)
							time.Sleep(absence)
							on = call.on(s.host())
						}
						assert.Equal(t, result, on.wait())
						assert.EqualValues(t, 1, agents.starts.Load())
						if absence < time.Hour { // or the second host has had it all already
							assert.Equal(t, "on worker w: noted 0 1 2 3 4 5 6 7 8", strings.Join(call.lines, " "))
						}
						assert.Equal(t, 9*oneCall.Total(), call.usage.Total())
					})
				})
			}
		}
	}
}

func TestAnAgentWhoseHostNeverReturnsIsStopped(t *testing.T) {
	for how, depart := range departures {
		t.Run(how, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *fakeServer) {
				agents, call := newPlodder(30, plodded), &durableCall{}
				s.worker(WorkerConfig{Provider: agents})
				first := call.on(s.host())
				time.Sleep(time.Second)
				depart(first)
				time.Sleep(first.cfg.HostWait - time.Second)
				assert.EqualValues(t, 1, agents.running.Load())
				time.Sleep(2 * defaultLease)
				assert.Zero(t, agents.running.Load())

				assert.Equal(t, plodded, call.on(s.host()).wait(), "it runs again, though it can write")
				assert.EqualValues(t, 2, agents.starts.Load())
				assert.Equal(t, agents.calls.Load()*oneCall.Total(), call.usage.Total())
			})
		})
	}
}

func TestAnAgentUnderABudgetWaitsForAHost(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		agents, call := newPlodder(5, plodded), &durableCall{budgeted: true}
		s.worker(WorkerConfig{Provider: agents})
		first := call.on(s.host())
		time.Sleep(time.Second)
		first.cut.Store(true)
		time.Sleep(4 * time.Minute)
		assert.EqualValues(t, 2, agents.calls.Load())
		assert.Equal(t, plodded, call.on(s.host()).wait())
		assert.EqualValues(t, 5, agents.calls.Load())
		assert.Equal(t, 5*oneCall.Total(), call.usage.Total())
	})
}

func TestAnAgentThatWasLeftCanBeStopped(t *testing.T) {
	for how, stop := range map[string]func(*durableCall, testHost){
		"abandoned": func(call *durableCall, h testHost) { h.Abandon(call.handle) },
		"cancelled": func(call *durableCall, h testHost) {
			second := call.on(h)
			time.Sleep(time.Minute)
			second.stop(context.Canceled)
			second.wait()
		},
		"cancelled at once": func(call *durableCall, h testHost) { call.on(h).stop(context.Canceled) },
	} {
		t.Run(how, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *fakeServer) {
				agents, call := newPlodder(100, plodded), &durableCall{}
				s.worker(WorkerConfig{Provider: agents})
				first := call.on(s.host())
				time.Sleep(2 * time.Second)
				departures["shut down"](first)
				stop(call, s.host())
				time.Sleep(time.Second)
				assert.Zero(t, agents.running.Load())
				assert.EqualValues(t, 1, agents.starts.Load())
				assert.Empty(t, s.openFlows())
			})
		})
	}
}

func TestAHandleThatLeadsNowhereStartsAfresh(t *testing.T) {
	for _, kept := range []string{"damaged", handle{Workflow: "pruned", Claim: "c"}.String()} {
		inBubble(t, func(t *testing.T, s *fakeServer) {
			s.worker(WorkerConfig{Provider: echo})
			assert.Equal(t, "hello", (&durableCall{handle: kept}).on(s.host()).wait().Text)
			assert.Empty(t, s.openFlows())
		})
	}
}

func TestALongTranscriptOutlastsItsHost(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		s.worker(WorkerConfig{}.with(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			sleep(ctx, time.Minute)
			for range 500 {
				req.Report(engine.Step{Kind: engine.StepText, Text: strings.Repeat("x", 2000)})
			}
			return plodded, nil
		}))
		call := &durableCall{}
		first := call.on(s.host())
		time.Sleep(time.Second)
		first.cut.Store(true)
		time.Sleep(time.Hour)
		assert.Equal(t, plodded, call.on(s.host()).wait())
		assert.Len(t, call.lines, 500)
	})
}

func TestActionsScaleWithTheLease(t *testing.T) {
	for lease, want := range map[time.Duration]int{defaultLease: 1440, time.Minute: 360, maxLease: 72} {
		inBubble(t, func(t *testing.T, s *fakeServer) {
			s.worker(WorkerConfig{Provider: newSleeper(time.Hour), AgentTimeout: 2 * time.Hour})
			h, err := s.tryHost(Config{Lease: lease})
			require.NoError(t, err)
			assert.Equal(t, "slept", h.call(anyCall).wait().result.Text)
			assert.InDelta(t, want, s.actions.Load(), 4)
		})
	}
}
