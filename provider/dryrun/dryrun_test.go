package dryrun_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Scripts may use ask(prompt, properties), which wants an object with them all.
const prelude = `const ask = (prompt, properties) => agent(prompt, {schema: {type: 'object', properties, required: Object.keys(properties)}});
const list = {type: 'array', items: {type: 'string'}}, flag = {type: 'boolean'};
`

func rehearseOn(tb testing.TB, cfg engine.Config, script string) engine.Result {
	tb.Helper()
	eng, err := engine.New(cfg)
	require.NoError(tb, err)
	defer eng.Close()
	run, err := eng.Start(tb.Context(), engine.Request{
		Meta: engine.Meta{Name: "test", Description: "test"}, Parent: engine.Parent{ID: "test"},
		Script: prelude + script, Dialect: engine.ClaudeCode, TokenBudget: 1,
	})
	require.NoError(tb, err)
	defer run.Close()
	res := run.Wait()
	require.NoError(tb, res.Err)
	return res
}

func only(p engine.Provider) engine.Config {
	return engine.Config{Providers: map[string]engine.Provider{"dry": p}}
}

func rehearse(tb testing.TB, script string) (engine.Result, dryrun.Plan) {
	tb.Helper()
	p := dryrun.New()
	res := rehearseOn(tb, only(p), script)
	return res, p.Plan()
}

func TestAnswersSayThatNothingRan(t *testing.T) {
	res, _ := rehearse(t, `return [
		await agent('x', {model: 'sonnet', provider: 'any', effort: 'max', agentType: 'any', isolation: 'worktree'}),
		JSON.parse(await agent('Reply in JSON')).dryRun.slice(0, 9),
		await ask('x', {files: list, level: {enum: ['a', 'b']}, n: {type: 'integer', minimum: 7}})]`)
	assert.JSONEq(t, `["[dry run] No agent ran; this stands in for its answer.", "[dry run]",
		{"files": ["[dry run] files 1", "[dry run] files 2"], "level": "a", "n": 7}]`, string(res.Value))
	assert.Zero(t, res.Usage)
}

func TestAnImpossibleSchemaFailsItsAgent(t *testing.T) {
	res, _ := rehearse(t, `return await ask('x', {n: {type: 'integer', minimum: 2, maximum: 1}})`)
	require.Len(t, res.Failures, 1)
	assert.Contains(t, res.Failures[0].Message, "n must be at most 1")
}

func TestLoopsEnd(t *testing.T) {
	for script, agents := range map[string]int{
		`while (!(await ask('review', {approved: flag})).approved);`:                                               1,
		`while ((await ask('next', {hasMore: flag})).hasMore);`:                                                    1,
		`while ((await ask('review', {verdict: {enum: ['revise', 'approve']}})).verdict != 'approve');`:            1,
		`while ((await ask('judge', {score: {type: 'number', maximum: 10}})).score < 9);`:                          1,
		`while ((await ask('find', {bugs: list})).bugs.length);`:                                                   6,
		`for (let n = 0; n < 10;) n += (await ask('find', {bugs: list})).bugs.length`:                              5,
		`for (let dry = 0; dry < 3;) dry = (await ask('find', {bugs: list})).bugs.length ? 0 : dry + 1`:            8,
		`for (let i = 0; phase('Round ' + i), (await ask('find ' + i, {bugs: list})).bugs.length;) i++`:            21,
		`while ((await ask('poll', {busy: flag})).busy);`:                                                          14,
		`while ((await ask('poll', {state: {enum: ['a', 'b', 'c']}})).state != 'c');`:                              24,
		`const seen = new Set; while (seen.size < 5) seen.add((await ask('name', {n: {}})).n)`:                     25,
		`await parallel([1, 2].map(i => async () => { while ((await ask('f' + i, {bugs: list})).bugs.length); }))`: 12,
	} {
		res, _ := rehearse(t, script)
		assert.Equal(t, agents, res.AgentsStarted, script)
	}
}

func TestARehearsalEndsWithoutAllItExpects(t *testing.T) {
	const script = `return (await parallel(Array(10).fill(() => agent('x')))).length`
	short := only(dryrun.New())
	short.Quota.Agents = 3
	wrapped := only(struct{ engine.Provider }{dryrun.New()})
	for _, cfg := range []engine.Config{short, wrapped} {
		assert.Equal(t, "10", string(rehearseOn(t, cfg, script).Value))
	}
}

func BenchmarkRehearsal(b *testing.B) {
	for _, n := range []int{50, 500} {
		b.Run(fmt.Sprint("agents=", 2*n), func(b *testing.B) {
			rehearse(b, `return 1`)
			for b.Loop() {
				rehearse(b, fmt.Sprintf(`await pipeline(Array(%d).fill(0), () => ask('find', {bugs: list}), () => ask('check', {real: flag}))`, n))
			}
		})
	}
}
