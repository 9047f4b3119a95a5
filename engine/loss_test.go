package engine_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

func TestErrorsThatBecomeNullAreListed(t *testing.T) {
	r := newHost(t, nil, engine.Config{}).start(engine.Request{
		Dialect: engine.ClaudeCode,
		Script: `const both = await pipeline(['echo a', 'echo b'], x => agent(x),
			answer => anwser.trim())
			Promise.reject(new RangeError('nobody hears'))
			return [both, await workflow('inner')]`,
		Workflows: func(context.Context, string) (engine.Workflow, error) {
			return engine.Workflow{Script: "\nreturn parallel([() => { throw new Error('deep') }])"}, nil
		},
	})
	res := r.finish()
	requireValue(t, "[[null,null],[null]]", res)
	assert.Equal(t, []engine.LostError{
		{Kind: engine.LostInPipeline, Message: "ReferenceError: anwser is not defined", Line: 2, Count: 2},
		{Kind: engine.LostInParallel, Message: "Error: deep", Line: 2, Workflow: "inner", Count: 1},
		{Kind: engine.LostRejection, Message: "RangeError: nobody hears", Line: 3, Count: 1},
	}, res.Errors)
	assert.Equal(t, "2 items of pipeline() became null: line 2: ReferenceError: anwser is not defined", res.Errors[0].String())
	assert.Equal(t, res.Errors, r.of(engine.EventEnd)[0].Errors)
	assert.True(t, res.Lost())
}

func TestTheListOfErrorsIsBoundedAndCountsThemAll(t *testing.T) {
	script := "await parallel([...Array(4000)].map((_, i) => () => { throw new Error('item ' + i) }))\n"
	for range 200 {
		script += "await parallel([() => nope])\n"
	}
	res := newHost(t, nil, engine.Config{}).run(script)
	require.Len(t, res.Errors, 51)
	assert.Equal(t, engine.LostError{Kind: engine.LostInParallel, Message: "other errors, such as Error: item 3", Line: 1, Count: 3997}, res.Errors[3])
	assert.Equal(t, engine.LostError{Kind: engine.LostOthers, Count: 154}, res.Errors[50])
}

func TestDroppedCallsAreReportedWithTheLikelyCause(t *testing.T) {
	h := newHost(t, engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		if req.Prompt == "slow" {
			<-ctx.Done()
		}
		return engine.AgentResult{Text: req.Prompt}, nil
	}), engine.Config{})
	for script, want := range map[string]struct {
		dropped int
		cause   string
	}{
		"['slow', 'slow'].forEach(async x => { await agent(x) }); return []": {2, "forEach does not wait"},
		"parallel([() => agent('slow')]); return 1":                          {1, "An await is probably missing"},
		"return Promise.race([agent('quick'), agent('slow')])":               {0, "lost a Promise.race"},
		"Promise.race([agent('slow'), agent('slow')]); return 1":             {2, "An await is probably missing"},
	} {
		res := h.run(script)
		require.NoError(t, res.Err)
		assert.Equal(t, want.dropped, res.Dropped, script)
		assert.Equal(t, want.dropped > 0, res.Lost(), script)
		require.Len(t, res.Notes, 1)
		assert.Contains(t, res.Notes[0], want.cause)
	}
	res := h.run("try { await Promise.reject(new Error('seen')) } catch {}; return agent('quick')")
	assert.False(t, res.Lost())
	assert.Empty(t, res.Notes)
}
