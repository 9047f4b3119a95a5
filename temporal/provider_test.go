package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "go.temporal.io/sdk/temporal"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inBubble runs a test against a fake server, under fake time.
func inBubble(t *testing.T, test func(*testing.T, *fakeServer)) {
	synctest.Test(t, func(t *testing.T) { test(t, newServer(t)) })
}

var (
	oneCall = engine.Usage{InputTokens: 90, OutputTokens: 10}
	anyCall = engine.AgentRequest{RunID: "run", Seq: 1, Prompt: "hello"}

	echo = engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		return engine.AgentResult{Text: req.Prompt, Value: json.RawMessage(req.Prompt)}, nil
	})
)

// declaring is a provider with other capabilities.
type declaring struct {
	engine.Provider
	has engine.Capabilities
}

func (d declaring) Capabilities() engine.Capabilities { return d.has }

var everything = engine.Capabilities{StructuredOutput: true, Usage: true, Effort: true, AgentType: true, Worktree: true}

// A sleeper's agents make one model call, and answer after a time.
type sleeper struct {
	engine.Provider
	starts, running atomic.Int64
}

func newSleeper(d time.Duration) *sleeper {
	s := &sleeper{}
	s.Provider = engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		s.starts.Add(1)
		s.running.Add(1)
		defer s.running.Add(-1)
		req.ReportUsage(oneCall)
		if !sleep(ctx, d) {
			return engine.AgentResult{}, ctx.Err()
		}
		return engine.AgentResult{Text: "slept"}, nil
	})
	return s
}

func TestCallCrossesWhole(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		const odd = "a\x00\xed\xa0\x80<\u2028😀" // with a lone surrogate
		value := json.RawMessage(`{"z": -0, "a": "\ud800", "big": 12345678901234567890}`)
		sent := engine.AgentRequest{
			RunID: "run", Seq: 7, Parent: engine.Parent{ID: "parent", Dir: "/host", Tenant: "acme"},
			Prompt: odd, Label: "l" + odd, Phase: "p" + odd, Provider: "v" + odd, Model: "m" + odd, Effort: "e", AgentType: "t", Worktree: true,
			Schema: json.RawMessage(`{"type":"object","properties":{"z":{},"a":{}}}`), Options: json.RawMessage(`{"z":1,"a":2}`),
		}
		var got engine.AgentRequest
		s.worker(WorkerConfig{
			TenantDir: func(tenant string) string { return "/tenants/" + tenant },
			Provider: declaring{engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
				got, got.OnUsage, got.OnNote, got.OnLimit = req, nil, nil, nil
				return engine.AgentResult{Text: odd, Value: value}, nil
			}), everything},
		})
		h := s.host()
		assert.Equal(t, everything, h.Capabilities())

		assert.Equal(t, engine.AgentResult{Value: value}, h.call(sent).wait().result)
		sent.Parent.Dir = "/tenants/acme"
		assert.Equal(t, sent, got)

		assert.Equal(t, engine.AgentResult{Text: odd}, h.call(anyCall).wait().result)
		assert.Equal(t, "/worker", got.Parent.Dir)
		assert.Nil(t, got.Schema)
	})
}

func TestOwnFailureIsNotRetried(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		refusal := engine.Failed(engine.ReasonRefusal, "no")
		s.worker(WorkerConfig{ReadOnly: true, Provider: engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			req.ReportUsage(oneCall)
			return refusal, nil
		})})
		c := s.host().call(anyCall).wait()
		assert.Equal(t, refusal, c.result)
		assert.Equal(t, oneCall, c.usage)
	})
}

// starting is a provider that does all its work in Start.
type starting func() (engine.Child, error)

func (starting) Capabilities() engine.Capabilities { return engine.Capabilities{} }

func (s starting) Start(context.Context, engine.AgentRequest) (engine.Child, error) { return s() }

func TestFaultsKeepTheirMeaning(t *testing.T) {
	_, unlisted := provider.Models{Default: "small"}.Resolve("huge")
	for name, test := range map[string]struct {
		fail    func() error
		is      error
		message string
	}{
		"model":    {func() error { return unlisted }, engine.ErrUnsupportedOption, unlisted.Error()},
		"schema":   {func() error { return engine.Errorf(engine.ErrUnsupportedSchema, "too deep") }, engine.ErrUnsupportedSchema, "UNSUPPORTED_SCHEMA: too deep"},
		"unusable": {func() error { return fmt.Errorf("%w: bad key", engine.ErrProviderUnusable) }, engine.ErrProviderUnusable, "the provider cannot be used: on worker w: bad key"},
		"other":    {func() error { return engine.Errorf(engine.ErrCancelled, "forged") }, nil, "on worker w: CANCELLED: forged"},
		"panic":    {func() error { panic("a secret") }, nil, "on worker w: the provider panicked; the worker's log has the details"},
		"goexit":   {func() error { runtime.Goexit(); return nil }, nil, "on worker w: the provider stopped without a result"},
	} {
		for _, inStart := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " in Start=", inStart), func(t *testing.T) {
				inBubble(t, func(t *testing.T, s *fakeServer) {
					s.worker(WorkerConfig{Name: "w", Provider: starting(func() (engine.Child, error) {
						if inStart {
							return nil, test.fail()
						}
						return engine.ChildFunc(func() (engine.AgentResult, error) { return engine.AgentResult{}, test.fail() }), nil
					})})
					c := s.host().call(anyCall).wait()
					err := errors.Join(c.startErr, c.err)
					require.EqualError(t, err, test.message)
					assert.Equal(t, inStart, c.startErr != nil)
					for _, meaning := range []error{engine.ErrUnsupportedOption, engine.ErrUnsupportedSchema, engine.ErrProviderUnusable, engine.ErrCancelled} {
						assert.Equal(t, errors.Is(test.is, meaning), errors.Is(err, meaning), meaning)
					}
				})
			})
		}
	}
}

func TestLostWorker(t *testing.T) {
	for name, test := range map[string]struct {
		readOnly bool
		deaths   int
		starts   int64
		message  string
	}{
		"reader":             {true, 2, 3, ""},
		"reader, every time": {true, 3, 3, "worker w2 died or was cut off (no heartbeat for 15s), in attempt 3 of 3"},
		"writer":             {false, 1, 1, "worker w0 died or was cut off (no heartbeat for 15s); the agent can write, so it was not tried again"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *fakeServer) {
				agents := newSleeper(time.Minute)
				w := s.worker(WorkerConfig{Name: "w0", Provider: agents, ReadOnly: test.readOnly})
				c := s.host().call(anyCall)
				for i := range test.deaths {
					time.Sleep(20 * time.Second)
					w.cut.Store(true)
					w = s.worker(WorkerConfig{Name: fmt.Sprint("w", i+1), Provider: agents, ReadOnly: true})
				}
				want := engine.Failed(reasonWorkerLost, test.message)
				if test.message == "" {
					want = engine.AgentResult{Text: "slept"}
				}
				assert.Equal(t, want, c.wait().result)
				assert.Equal(t, test.starts, agents.starts.Load())
				assert.Equal(t, test.starts*oneCall.Total(), c.usage.Total(), "every attempt's usage, once")
				time.Sleep(time.Second)
				assert.Zero(t, agents.running.Load(), "a worker that is cut off stops its child")
			})
		})
	}
}

func TestLostOnlyWorkerIsTheCause(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		w := s.worker(WorkerConfig{Provider: newSleeper(time.Hour)})
		h, err := s.tryHost(Config{Lease: time.Minute, WorkerWait: time.Second})
		require.NoError(t, err)
		c := h.call(anyCall)
		time.Sleep(time.Minute)
		w.cut.Store(true)
		assert.Equal(t, reasonWorkerLost, c.wait().result.Failure)
	})
}

func TestWriterSurvivesLossBeforeItsStart(t *testing.T) {
	for misses, want := range map[int]engine.Reason{maxMisses - 1: "", maxMisses: reasonWorkerLost} {
		inBubble(t, func(t *testing.T, s *fakeServer) {
			w := s.worker(WorkerConfig{Provider: echo})
			h := s.host()
			w.Halt()
			synctest.Wait()
			c := h.call(anyCall)
			for range misses {
				(<-s.agents).fail(sdk.NewHeartbeatTimeoutError())
			}
			s.worker(WorkerConfig{Provider: echo})
			require.NoError(t, c.wait().startErr)
			assert.Equal(t, want, c.result.Failure)
		})
	}
}

func TestSecondClaimIsRefused(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		agents := newSleeper(time.Minute)
		w := s.worker(WorkerConfig{Provider: agents})
		c := s.host().call(anyCall)
		time.Sleep(time.Second)
		value, err := w.QueryWorkflow(t.Context(), s.openFlows()[0].id, "", reportQuery, encode(progress{Claim: "other", Usage: oneCall}))
		require.NoError(t, err)
		var reply envelope[verdict]
		require.NoError(t, value.Get(&reply))
		assert.Equal(t, envelope[verdict]{wireVersion, verdict{GoOn: false}}, reply)
		assert.Equal(t, oneCall, c.wait().usage)
	})
}

func TestBudgetStopsTheNextModelCall(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		var calls int
		s.worker(WorkerConfig{}.with(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			for ; ctx.Err() == nil; calls++ {
				req.ReportUsage(engine.Usage{InputTokens: -1000})
				req.ReportUsage(oneCall)
			}
			return engine.AgentResult{}, ctx.Err()
		}))
		c := s.host().callWithin(500, anyCall).wait()
		assert.Equal(t, 5, calls)
		assert.Equal(t, engine.Usage{InputTokens: 450, OutputTokens: 50}, c.usage)
	})
}

func TestRepeatedReportsCountOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		var w testWorker
		w = s.worker(WorkerConfig{Name: "w"}.with(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			w.loseReplies.Store(3)
			req.ReportUsage(oneCall)
			w.loseReplies.Store(3)
			req.Note("kept a worktree")
			return engine.AgentResult{}, nil
		}))
		c := s.host().call(anyCall).wait()
		assert.Equal(t, oneCall, c.usage)
		assert.Equal(t, []string{"on worker w: kept a worktree"}, c.notes)
	})
}

func (c WorkerConfig) with(agent engine.ProviderFunc) WorkerConfig {
	c.Provider = agent
	return c
}

func TestCancellation(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		var starts int
		s.worker(WorkerConfig{Name: "w", Concurrency: 1, ReadOnly: true}.with(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			starts++
			<-ctx.Done()
			req.ReportUsage(oneCall)
			req.Note("kept a worktree")
			return engine.AgentResult{}, ctx.Err()
		}))
		h := s.host()
		running := h.call(anyCall)
		time.Sleep(1100 * time.Millisecond)
		queued := h.call(anyCall)
		synctest.Wait()

		began := time.Now()
		queued.cancel()
		require.ErrorIs(t, queued.wait().startErr, context.Canceled)
		running.cancel()
		assert.Equal(t, engine.ReasonAborted, running.wait().result.Failure)
		assert.LessOrEqual(t, time.Since(began), followAfter)
		assert.Equal(t, oneCall, running.usage)
		assert.Equal(t, []string{"on worker w: kept a worktree"}, running.notes)
		assert.Empty(t, s.openFlows())
		time.Sleep(time.Minute)
		assert.Equal(t, 1, starts)
	})
}

func TestCloseStopsChildren(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		agents := newSleeper(time.Hour)
		s.worker(WorkerConfig{Provider: agents})
		h := s.host()
		c := h.call(anyCall)
		time.Sleep(time.Second)
		require.NoError(t, h.Close())
		require.ErrorIs(t, c.wait().err, errClosed)
		require.ErrorIs(t, h.call(anyCall).wait().startErr, errClosed)
		time.Sleep(followAfter)
		assert.Zero(t, agents.running.Load())
	})
}

func TestDeadHost(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		agents := newSleeper(time.Hour)
		s.worker(WorkerConfig{Provider: agents, Concurrency: 1})
		h := s.host()
		for range 10 {
			h.call(anyCall)
		}
		time.Sleep(time.Minute)
		h.cut.Store(true)
		time.Sleep(defaultLease + time.Second)
		assert.Zero(t, agents.running.Load())
		time.Sleep(10 * time.Second) // far less than a lease for each queued call
		assert.Empty(t, s.openFlows())
		assert.EqualValues(t, 1, agents.starts.Load())
	})
}

func TestSlowReportIsNoDeadHost(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		w := s.worker(WorkerConfig{Provider: newSleeper(time.Minute)})
		h := s.host()
		h.call(anyCall)
		time.Sleep(time.Second)
		c := h.call(engine.AgentRequest{RunID: "slow"})
		time.Sleep(time.Second)
		for _, f := range s.openFlows() {
			if strings.Contains(f.id, "slow") {
				w.stalled.Store(f.id)
			}
		}
		assert.Equal(t, "slept", c.wait().result.Text)
	})
}

func TestNoWorker(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		_, err := s.tryHost(Config{})
		require.ErrorIs(t, err, ErrNoWorker)

		w := s.worker(WorkerConfig{Provider: echo})
		h := s.host()
		w.cut.Store(true)
		began := time.Now()
		err = h.call(anyCall).wait().startErr
		require.ErrorIs(t, err, ErrNoWorker)
		require.ErrorIs(t, err, engine.ErrProviderUnusable)
		assert.Less(t, time.Since(began), 20*time.Second)

		w.cut.Store(false)
		assert.Equal(t, "hello", h.call(anyCall).wait().result.Text, "a long-lived host recovers")
	})
}

func TestBacklogWaits(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		s.worker(WorkerConfig{Provider: newSleeper(10 * time.Minute), Concurrency: 1})
		first, second := s.host().call(anyCall), s.host().call(anyCall) // with one run id
		assert.Equal(t, "slept", first.wait().result.Text)
		assert.Equal(t, "slept", second.wait().result.Text)
	})
}

func TestServerOutage(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		agents := newSleeper(time.Minute)
		s.worker(WorkerConfig{Provider: agents})
		h := s.host()
		outage := func(d time.Duration) *pending {
			c := h.call(anyCall)
			time.Sleep(16 * time.Second)
			s.down.Store(true)
			time.Sleep(d)
			s.down.Store(false)
			return c
		}
		assert.Equal(t, "slept", outage(5*time.Second).wait().result.Text)

		s.down.Store(true)
		late := h.call(anyCall)
		time.Sleep(500 * time.Millisecond)
		s.down.Store(false)
		assert.Equal(t, "slept", late.wait().result.Text)

		c := outage(30 * time.Second)
		assert.Zero(t, agents.running.Load())
		require.ErrorIs(t, c.wait().err, engine.ErrProviderUnusable)
		assert.ErrorContains(t, c.err, "the Temporal server")
	})
}

func TestMissedWakeCostsLittle(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		s.worker(WorkerConfig{Provider: echo})
		h := s.host()
		h.missWake.Store(true)
		began := time.Now()
		assert.Equal(t, "hello", h.call(anyCall).wait().result.Text)
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestPayloadLimit(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		s.worker(WorkerConfig{}.with(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			req.ReportUsage(oneCall)
			return engine.AgentResult{Text: req.Prompt + req.Prompt}, nil
		}))
		h := s.host()
		send := func(size int) *pending { return h.call(engine.AgentRequest{Prompt: strings.Repeat("<", size)}).wait() }

		assert.Len(t, send(1e6).result.Text, 2e6)
		c := send(2e6)
		assert.Equal(t, engine.ReasonTooLarge, c.result.Failure)
		assert.Contains(t, c.result.Message, "Temporal's payload limit leaves room for 2093056")
		assert.Equal(t, oneCall, c.usage)
		assert.ErrorContains(t, send(2<<20).startErr, "Temporal's payload limit leaves room for 2093056")
	})
}

// aliased is a provider that resolves model names.
type aliased struct {
	engine.Provider
	models provider.Models
	asked  *atomic.Int64
}

func (a aliased) Identify(req engine.AgentRequest) (string, error) {
	a.asked.Add(1)
	return a.models.Resolve(req.Model)
}

func TestIdentityIsTheWorkers(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		var asked atomic.Int64
		serve := func(model string) testWorker {
			return s.worker(WorkerConfig{Provider: aliased{echo, provider.Models{Default: "small", Aliases: map[string]string{"best": model}}, &asked}})
		}
		w := serve("large")
		h := s.host()
		identify := func(run, model string) string {
			identity, err := h.Identify(engine.AgentRequest{RunID: run, Model: model, Prompt: time.Now().String()})
			require.NoError(t, err)
			return identity
		}
		best, small := identify("1", "best"), identify("1", "")
		assert.NotEqual(t, best, small)
		assert.NotContains(t, best, "large")
		assert.Equal(t, small, identify("2", "small"))
		before := asked.Load()
		time.Sleep(time.Second)
		assert.Equal(t, best, identify("1", "best"))
		assert.Equal(t, before, asked.Load())
		_, err := h.Identify(engine.AgentRequest{Model: "huge"})
		require.ErrorIs(t, err, engine.ErrUnsupportedOption)

		w.Halt()
		serve("larger")
		assert.NotEqual(t, best, identify("3", "best"))
	})
}

func TestUnderAnEngine(t *testing.T) {
	s := newServer(t)
	s.worker(WorkerConfig{Provider: echo})
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"fleet": s.host().Provider}})
	require.NoError(t, err)
	defer eng.Close()
	req := engine.Request{
		Meta: engine.Meta{Name: "test", Description: "test"}, Parent: engine.Parent{ID: "test"},
		Script: `return parallel([() => agent('\ud800\0'), () => agent('{"z":1,"a":2}', {schema: {type: 'object'}})])`,
	}
	run, err := eng.Start(t.Context(), req)
	require.NoError(t, err)
	defer run.Close()
	assert.Equal(t, `["\ud800\u0000",{"z":1,"a":2}]`, string(run.Wait().Value))

	req.TokenBudget = 100
	_, err = eng.Start(t.Context(), req)
	require.Error(t, err, "these workers report no usage")
}

func TestBadConfig(t *testing.T) {
	for _, cfg := range []Config{{}, {Queue: strings.Repeat("q", 201)}, {Queue: "q", Attempts: -1}, {Queue: "q", Lease: time.Second}, {Queue: "q", Lease: time.Hour}, {Queue: "q", WorkerWait: -1}} {
		_, err := New(t.Context(), nil, cfg)
		assert.Error(t, err, "%+v", cfg)
	}
	for _, cfg := range []WorkerConfig{{Provider: echo, Dir: "d"}, {Queue: "q", Dir: "d"}, {Queue: "q", Provider: echo}, {Queue: "q", Provider: echo, Dir: "d", Grace: -1}} {
		_, err := NewWorker(nil, cfg)
		assert.Error(t, err, "%+v", cfg)
	}
}

func TestUsageLimitsReachTheHost(t *testing.T) {
	for name, c := range map[string]struct {
		wait   time.Duration
		starts int
	}{"a short one keeps the agent": {30 * time.Second, 1}, "a long one frees the worker": {20 * time.Minute, 2}} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *fakeServer) {
				met := engine.UsageLimit{Until: time.Now().Add(c.wait).UTC(), Message: "later"}
				starts := 0
				s.worker(WorkerConfig{Provider: engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
					if starts++; time.Now().Before(met.Until) {
						if err := req.WaitOut(ctx, met); err != nil {
							return engine.AgentResult{}, err
						}
					}
					return engine.AgentResult{Text: "done"}, nil
				})})
				heard, req := make(chan engine.UsageLimit, 1), anyCall
				req.OnLimit = func(ctx context.Context, l engine.UsageLimit) error {
					heard <- l
					sleep(ctx, time.Until(l.Until))
					return nil
				}
				assert.Equal(t, "done", s.host().call(req).wait().result.Text)
				assert.Equal(t, met, <-heard)
				assert.Equal(t, c.starts, starts)
			})
		})
	}
}
