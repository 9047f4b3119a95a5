package conformance

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/enginetest"
)

func TestGuards(t *testing.T) {
	echo := engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		return engine.AgentResult{Text: req.Prompt}, nil
	})
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"echo": echo}})
	require.NoError(t, err)
	play := func(t *testing.T, req engine.Request) engine.Result {
		var events enginetest.Recorder
		req.Meta, req.Parent, req.OnEvent = engine.Meta{Name: "guard", Description: "a guard case"}, engine.Parent{ID: "test"}, events.Record
		ctx, cancel := withDeadline(t)
		defer cancel()
		run, err := eng.Start(ctx, req)
		if err != nil {
			return engine.Result{StopReason: engine.Errored, Err: err}
		}
		res := run.Wait()
		run.Close()
		require.NoError(t, events.Check())
		return res
	}

	eachCase(t, "CORRAL_GUARDS_DIR", "testdata/guards", func(t *testing.T, c gjson.Result) {
		expect := c.Get("expect")
		reasons, codes := texts(expect.Get("stopReason")), texts(expect.Get("codes"))
		req := engine.Request{Script: text(c.Get("script")), Args: raw(c.Get("args"))}
		if slices.Equal(codes, []string{"CPU_LIMIT"}) && !slices.Contains(reasons, "completed") {
			req.Limits.CPUTime = 150 * time.Millisecond // these never finish
		}
		res := play(t, req)
		require.Contains(t, reasons, string(res.StopReason), "error: %v", res.Err)
		if res.StopReason == engine.Completed {
			require.JSONEq(t, expect.Get("value").Raw, string(res.Value))
		} else {
			require.Contains(t, codes, string(faultOf(t, res.Err).Code), "error: %v", res.Err)
		}

		next := play(t, engine.Request{Script: "return [await agent('unharmed'), JSON.stringify({})]"})
		require.JSONEq(t, `["unharmed", "{}"]`, string(next.Value), "error: %v", next.Err)
		require.Zero(t, eng.Stats().Tally)
	})
}
