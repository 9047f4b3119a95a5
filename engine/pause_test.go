package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// A limitedService refuses every call that comes before a time.
type limitedService struct {
	lifts   time.Time
	says    bool // when it lifts
	refused atomic.Int64
}

func (s *limitedService) provider() engine.Provider {
	return capable{func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		for time.Now().Before(s.lifts) {
			s.refused.Add(1)
			limit := engine.UsageLimit{Message: "no more for now"}
			if s.says {
				limit.Until = s.lifts
			}
			if err := req.WaitOut(ctx, limit); err != nil {
				return engine.AgentResult{}, err
			}
		}
		return engine.AgentResult{Text: "ok"}, nil
	}}
}

// underFakeTime runs a test in a bubble. The guest is compiled outside it.
func underFakeTime(t *testing.T, test func(*testing.T)) {
	newHost(t, nil, engine.Config{})
	synctest.Test(t, test)
}

func (h *host) runPatiently(req engine.Request) (engine.Result, []engine.Event) {
	r := h.start(req)
	res := r.Wait()
	r.finish()
	return res, r.of(engine.EventWait)
}

const fanOut = "return (await parallel([...Array(40)].map((_, i) => () => agent('a' + i)))).filter(Boolean).length"

func TestAUsageLimitIsWaitedOutTogether(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		service := &limitedService{lifts: time.Now().Add(8 * time.Minute), says: true}
		h := newHost(t, service.provider(), engine.Config{Limits: engine.Limits{MaxConcurrent: 4, AgentTimeout: time.Minute}})
		res, waits := h.runPatiently(engine.Request{Script: fanOut})
		requireValue(t, "40", res)
		assert.LessOrEqual(t, service.refused.Load(), int64(4))
		require.Len(t, waits, 1)
		assert.Equal(t, []any{service.lifts, "no more for now"}, []any{waits[0].Until, waits[0].Message})
	})
}

func TestAPauseHoldsOtherRunsOfTheProvider(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		service := &limitedService{lifts: time.Now().Add(5 * time.Minute), says: true}
		h := newHost(t, service.provider(), engine.Config{})
		first := h.start(engine.Request{Script: "return agent('a')"}).until(engine.EventWait)

		hurried, _ := h.runPatiently(engine.Request{Script: fanOut, Limits: engine.Limits{MaxWait: time.Minute}})
		requireFault(t, hurried.Err, engine.ErrUsageLimit, "at most 1m0s")
		res, waits := h.runPatiently(engine.Request{Script: fanOut})
		requireValue(t, "40", res)
		assert.Len(t, waits, 1)
		requireValue(t, `"ok"`, first.finish())
		assert.EqualValues(t, 1, service.refused.Load())
	})
}

func TestALongUsageLimitEndsTheRun(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		service := &limitedService{lifts: time.Now().Add(4 * time.Hour), says: true}
		h := newHost(t, service.provider(), engine.Config{Limits: engine.Limits{MaxConcurrent: 4}})
		res, _ := h.runPatiently(engine.Request{Script: "try { " + fanOut + " } catch { return 'caught' }"})
		requireFault(t, res.Err, engine.ErrUsageLimit, service.lifts.UTC().Format(time.RFC3339), "--max-wait", "no more for now")
		limit, _ := errors.AsType[engine.UsageLimit](res.Err)
		assert.Equal(t, service.lifts, limit.Until)
		assert.Empty(t, res.Failures)
		assert.LessOrEqual(t, service.refused.Load(), int64(4))

		service.lifts = time.Now() // as when the user buys more
		res, _ = h.runPatiently(engine.Request{Script: fanOut})
		requireValue(t, "40", res)
	})
}

func TestALimitWithNoEndIsTriedLessAndLessOften(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		began := time.Now()
		service := &limitedService{lifts: began.Add(24 * time.Hour)}
		res, _ := newHost(t, service.provider(), engine.Config{}).runPatiently(engine.Request{Script: "return agent('a')"})
		requireFault(t, res.Err, engine.ErrUsageLimit, "has not said when")
		assert.InDelta(t, 9.5, time.Since(began).Minutes(), 0.5)
		assert.Less(t, service.refused.Load(), int64(20))
	})
}

func TestAnAgentsClockRunsOnAfterAWait(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		began := time.Now()
		h := newHost(t, capable{func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			time.Sleep(20 * time.Second)
			assert.NoError(t, req.WaitOut(ctx, engine.UsageLimit{Until: time.Now().Add(5 * time.Minute), Message: "later"}))
			<-ctx.Done()
			assert.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
			return engine.AgentResult{}, ctx.Err()
		}}, engine.Config{Limits: engine.Limits{AgentTimeout: time.Minute}})
		res, _ := h.runPatiently(engine.Request{Script: "return agent('a')"})
		require.Len(t, res.Failures, 1)
		assert.Equal(t, engine.ReasonTimeout, res.Failures[0].Reason)
		assert.Equal(t, 6*time.Minute, time.Since(began))
	})
}
