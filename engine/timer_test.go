package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

const sleep = "const sleep = ms => new Promise(done => setTimeout(done, ms));"

func (h *host) runTimed(log engine.Log, script string) (engine.Result, time.Duration) {
	began := time.Now()
	res, _ := h.runPatiently(engine.Request{Dialect: engine.ClaudeCode, Script: sleep + script, Log: log})
	return res, time.Since(began)
}

func TestTimers(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		h := newHost(t, nil, engine.Config{Limits: engine.Limits{MaxCalls: 50}})
		res, took := h.runTimed(nil, `const order = [], began = Date.now()
			for (const ms of [300, 100, 100.9, -5, undefined, '200']) setTimeout((...given) => order.push(given.join()), ms, ms, 'x')
			clearTimeout(setTimeout(() => order.push('cleared'), 50)); clearTimeout(); clearTimeout({}); clearTimeout(999)
			setTimeout(() => { throw new Error('late') }, 10)
			setTimeout(() => {}, 3600_000)
			await sleep(60_000)
			return [order, Date.now() - began]`)
		requireValue(t, `[["-5,x",",x","100,x","100.9,x","200,x","300,x"],60000]`, res)
		assert.Equal(t, time.Minute, took)
		assert.Equal(t, []engine.LostError{{Kind: engine.LostRejection, Message: "Error: late", Line: 4, Count: 1}}, res.Errors)
		assert.Zero(t, res.Dropped+res.AgentsStarted)

		for script, code := range map[string]engine.Code{
			"for (;;) await sleep(0)":                                      engine.ErrAgentCap,
			"await sleep(Infinity)":                                        engine.ErrInvalidArgument,
			"setTimeout('return 1', 1)":                                    engine.ErrInvalidArgument,
			"await new Promise(done => clearTimeout(setTimeout(done, 1)))": engine.ErrDeadlock,
		} {
			res, _ := h.runTimed(&memoryLog{}, script)
			requireFault(t, res.Err, code)
		}
		requireValue(t, `"undefined"`, h.run("return typeof setTimeout"))
	})
}

func TestATimerFiresAtItsOriginalTimeAfterACrash(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		h, log := newHost(t, nil, engine.Config{}), &memoryLog{}
		r := h.start(engine.Request{Dialect: engine.ClaudeCode, Script: sleep + "await sleep(3600_000)", Log: log})
		time.Sleep(40 * time.Minute)
		until, waiting := r.Waiting()
		require.True(t, waiting)
		assert.Equal(t, 20*time.Minute, time.Until(until))
		r.Close()

		_, took := h.runTimed(log, "await sleep(3600_000)")
		assert.Equal(t, 20*time.Minute, took)
		_, took = h.runTimed(log.retry(), "await sleep(3600_000)")
		assert.Zero(t, took, "a retry does not wait again")
	})
}

func TestAStaleTimeoutDoesNotBeatAnAgentThatIsTriedAgain(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		const script = `const first = await Promise.race([agent('flaky'), sleep(5000).then(() => 'too slow')]); await sleep(10_000); return first`
		healthy := false
		h := newHost(t, engine.ProviderFunc(func(context.Context, engine.AgentRequest) (engine.AgentResult, error) {
			if time.Sleep(time.Second); !healthy {
				return engine.Failed(engine.ReasonError, ""), nil
			}
			return engine.AgentResult{Text: "fine"}, nil
		}), engine.Config{})
		log := &memoryLog{}
		h.runTimed(log, script)
		require.True(t, slices.ContainsFunc(log.entries, func(e engine.Entry) bool { return e.Seq == 2 && e.Outcome == engine.OutcomeCompleted }))
		healthy = true
		res, _ := h.runTimed(log.retry(), script)
		requireValue(t, `"fine"`, res)
	})
}

func TestATimeoutThatWasBeatenInARetryStaysBeaten(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		const script = `return Promise.race([agent('slow'), sleep(5000).then(() => 'too slow')])`
		takes := time.Minute
		h := newHost(t, engine.ProviderFunc(func(ctx context.Context, _ engine.AgentRequest) (engine.AgentResult, error) {
			select {
			case <-time.After(takes):
			case <-ctx.Done():
			}
			return engine.AgentResult{Text: "fine"}, ctx.Err()
		}), engine.Config{})
		log := &memoryLog{}
		res, _ := h.runTimed(log, script)
		requireValue(t, `"too slow"`, res)
		takes = time.Second
		for range 3 {
			log = log.retry()
			res, _ = h.runTimed(log, script)
			requireValue(t, `"fine"`, res)
		}
	})
}

func TestARetryStillPausesBetweenLiveTries(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		const script = `await sleep(60_000); for (let i = 0; i < 3; i++) if (!await agent('try')) await sleep(1000)`
		h := newHost(t, engine.ProviderFunc(func(context.Context, engine.AgentRequest) (engine.AgentResult, error) {
			return engine.Failed(engine.ReasonError, ""), nil
		}), engine.Config{})
		log := &memoryLog{}
		h.runTimed(log, script)
		_, took := h.runTimed(log.retry(), script)
		require.Equal(t, 3*time.Second, took.Round(time.Second))
	})
}

func TestADryRunSkipsWaits(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		res, took := newHost(t, &crew{has: engine.Capabilities{Instant: true}}, engine.Config{}).runTimed(nil, `
			const first = await Promise.race([agent('a'), sleep(1000)]), end = Date.now() + 3600_000
			while (Date.now() < end) await sleep(600_000)
			return first`)
		requireValue(t, `"<a>"`, res)
		assert.Zero(t, took)
	})
}
