package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
)

// A crew answers each prompt with itself in brackets, and lists what it was paid for.
type crew struct {
	has     engine.Capabilities
	failing []string
	// order, if set, makes the calls with these numbers end one after another, each with a unique answer.
	order []int

	mu    sync.Mutex
	paid  []string
	keys  []string
	turns map[int]chan struct{}
}

func (c *crew) Capabilities() engine.Capabilities {
	has := c.has
	has.Usage, has.AgentType = true, true
	return has
}

func (*crew) ReadOnly(req engine.AgentRequest) bool { return req.AgentType == "Explore" }

func (c *crew) Start(_ context.Context, req engine.AgentRequest) (engine.Child, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paid, c.keys = append(c.paid, req.Prompt), append(c.keys, req.Key)
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		req.ReportUsage(engine.Usage{OutputTokens: 10})
		answer := "<" + req.Prompt + ">"
		if turn := c.turns[req.Seq]; turn != nil {
			<-turn
			answer = fmt.Sprint(req.Prompt, " by ", req.Seq)
		}
		if slices.Contains(c.failing, req.Prompt) {
			return engine.Failed(engine.ReasonError, "broken"), nil
		}
		return engine.AgentResult{Text: answer}, nil
	}), nil
}

// play returns the result of one attempt, and the prompts that were paid for, sorted.
func (c *crew) play(t *testing.T, log *memoryLog, script string) (engine.Result, []string) {
	return c.playRequest(t, engine.Request{Script: script, Log: log})
}

func (c *crew) playRequest(t *testing.T, req engine.Request) (engine.Result, []string) {
	c.turns = map[int]chan struct{}{}
	for i, seq := range c.order {
		if c.turns[seq] = make(chan struct{}); i == 0 {
			close(c.turns[seq])
		}
	}
	req.Dialect, req.OnEvent = engine.ClaudeCode, func(e engine.Event) {
		if next := slices.Index(c.order, e.Seq) + 1; e.Type == engine.EventAgentEnd && 0 < next && next < len(c.order) {
			close(c.turns[c.order[next]])
		}
	}
	res := newHost(t, c, engine.Config{}).start(req).finish()
	slices.Sort(c.paid)
	return res, c.paid
}

func readers() *crew { return &crew{has: engine.Capabilities{ReadOnly: true}} }

func steps(prompts ...string) string {
	return `return [await agent('` + strings.Join(prompts, `'), await agent('`) + `')]`
}

// Keys are part of the store's format: with others, stored runs would be paid for again.
func TestKeysAreThoseOfTheReleasedJournal(t *testing.T) {
	log := &memoryLog{}
	newHost(t, describing, engine.Config{}).start(engine.Request{Log: log, Dialect: engine.ClaudeCode, Parent: engine.Parent{Dir: "/project"}, Script: `
		await agent('first', {label: 'not part of the key'})
		await workflow('inner')`,
		Workflows: func(context.Context, string) (engine.Workflow, error) {
			return engine.Workflow{Script: "await agent('{}', {schema: {type: 'object'}, model: 'm', provider: 'p', effort: 'low', agentType: 'a', isolation: 'worktree'})"}, nil
		}}).finish()
	var keys []string
	for _, e := range log.entries {
		if e.Type == engine.EventAgentEnd {
			keys = append(keys, e.Key)
		}
	}
	require.Equal(t, []string{"7bef4f5ec67f980d387caa9dda0da478", "83c5530a9a949939ae7e839f14934a3e"}, keys)
}

func TestAFanOutRepaysOnlyItsFailure(t *testing.T) {
	const script = `return parallel([...Array(10).keys()].map(i => () => agent('item ' + i)))`
	log := &memoryLog{}
	(&crew{failing: []string{"item 3"}}).play(t, log, script)
	res, paid := (&crew{}).play(t, log.retry(), script)
	assert.Equal(t, []string{"item 3"}, paid)
	assert.Equal(t, 9, res.AgentsReplayed)
	assert.NotContains(t, string(res.Value), "null")
}

func TestEqualPromptsKeepToTheirItems(t *testing.T) {
	const script = `return await pipeline([%s], item => agent(item), () => agent('test it'))`
	log := &memoryLog{}
	(&crew{order: []int{3, 1, 2, 6, 4, 5}}).play(t, log, fmt.Sprintf(script, `'a', 'b', 'c'`))
	res, paid := (&crew{}).play(t, log.retry(), fmt.Sprintf(script, `'b', 'new', 'a'`))
	assert.Equal(t, []string{"new", "test it"}, paid)
	assert.JSONEq(t, `["test it by 6", "<test it>", "test it by 5"]`, string(res.Value))
}

func TestAChangedStepRerunsTheWritersAfterIt(t *testing.T) {
	log := &memoryLog{}
	(&crew{}).play(t, log, steps("a", "b", "c", "d"))
	for script, want := range map[string][]string{steps("a", "b2", "c", "d"): {"b2", "c", "d"}, steps("a", "c", "d"): {"c", "d"}} {
		_, paid := (&crew{}).play(t, log.retry(), script)
		assert.Equal(t, want, paid)
	}
}

func TestAReadersUnchangedQuestionIsAnsweredOnce(t *testing.T) {
	log := &memoryLog{}
	readers().play(t, log, steps("a", "b", "c", "d"))
	log = log.retry()
	_, paid := readers().play(t, log, steps("new", "d", "a", "d"))
	assert.Equal(t, []string{"d", "new"}, paid)
	_, paid = readers().play(t, log.retry(), steps("d", "d", "d"))
	assert.Equal(t, []string{"d"}, paid, "two were paid for, and a copy is not a third")
}

func TestOnceSomethingWritesReadersAskAgain(t *testing.T) {
	const script = `await agent('%s', {agentType: '%s'}); return agent('look', {agentType: 'Explore'})`
	log := &memoryLog{}
	(&crew{}).play(t, log, fmt.Sprintf(script, "first", "Explore"))
	_, paid := (&crew{}).play(t, log.retry(), fmt.Sprintf(script, "edited", "Explore"))
	assert.Equal(t, []string{"edited"}, paid)
	_, paid = (&crew{}).play(t, log.retry(), fmt.Sprintf(script, "edited", "writer"))
	assert.Equal(t, []string{"edited", "look"}, paid)
}

func TestWhatFollowedAFailureMatchesOnlyIfItFailsAgain(t *testing.T) {
	for name, script := range map[string]string{
		"in a sequence":   steps("a", "bad", "c", "d"),
		"after a fan-out": `await parallel(['bad', 'a', 'b'].map(p => () => agent(p))); ` + steps("c", "d"),
	} {
		log := &memoryLog{}
		(&crew{failing: []string{"bad"}, order: []int{1, 2, 3}}).play(t, log, script)
		for range 2 {
			log = log.retry()
			res, paid := (&crew{failing: []string{"bad"}}).play(t, log, script)
			assert.Equal(t, []string{"bad"}, paid, name)
			assert.Len(t, res.Failures, 1)
		}
		_, paid := (&crew{}).play(t, log.retry(), script)
		assert.Equal(t, []string{"bad", "c", "d"}, paid, name)
	}
}

func TestRecoveryReplaysFailuresAndCarriesTheBudgetOver(t *testing.T) {
	const script = `const seen = []; for (let i = 0; ; i++) seen.push(await agent('step ' + i + ' after ' + budget.spent()))`
	log, failing := &memoryLog{}, []string{"step 1 after 10"}
	(&crew{failing: failing}).playRequest(t, engine.Request{Script: script, Log: log, TokenBudget: 60})
	usage := 0
	crash := slices.IndexFunc(log.entries, func(e engine.Entry) bool {
		if e.Type == engine.EntryUsage {
			usage++
		}
		return usage == 4 // the fourth agent has been paid for, and has not answered
	})
	res, paid := (&crew{}).playRequest(t, engine.Request{Script: script, Log: log.crashedAt(crash + 1), TokenBudget: 60})
	requireFault(t, res.Err, engine.ErrTokenBudget)
	assert.Equal(t, []string{"step 3 after 30", "step 4 after 50"}, paid)
	assert.Equal(t, []any{int64(60), 3, 1}, []any{res.Usage.Total(), res.AgentsReplayed, len(res.Failures)})
}

func TestTheClockAndRandomNumbersRepeat(t *testing.T) {
	const script = `const began = Date.now(); let spins = 0
		while (Date.now() < began + 5) spins++
		return [await agent('at ' + began + ' ' + spins + ' ' + Math.random()), new Date().toISOString()]`
	log := &memoryLog{}
	first := &crew{}
	whole, _ := first.play(t, log, script)
	for _, later := range []*memoryLog{log.retry(), log.crashedAt(len(log.entries))} {
		time.Sleep(2 * time.Millisecond)
		res, paid := (&crew{}).play(t, later, script)
		assert.Empty(t, paid)
		assert.Equal(t, whole.Value, res.Value)
	}
	again := &crew{}
	again.play(t, log.crashedAt(2), script)
	assert.Equal(t, first.keys, again.keys, "a call that is made again has the same key")

	res, _ := (&crew{}).play(t, log.retry(), "const began = Date.now(); while (Date.now() < began + 30); return 1")
	requireValue(t, "1", res)
}

func TestRecoveryTakesAWorkflowsSourceFromTheLog(t *testing.T) {
	request := func(log *memoryLog, source string) engine.Request {
		return engine.Request{Log: log, Script: "return workflow('inner')", Workflows: func(context.Context, string) (engine.Workflow, error) {
			return engine.Workflow{Script: source}, nil
		}}
	}
	log := &memoryLog{}
	(&crew{}).playRequest(t, request(log, "return [await agent('a'), 'old']"))
	res, _ := (&crew{}).playRequest(t, request(log.crashedAt(len(log.entries)), "return [await agent('a'), 'new']"))
	requireValue(t, `["<a>","old"]`, res)
	res, paid := (&crew{}).playRequest(t, request(log.retry(), "return [await agent('a'), 'new']"))
	requireValue(t, `["<a>","new"]`, res)
	assert.Empty(t, paid)
}

func TestTranscriptsAreBounded(t *testing.T) {
	log := &memoryLog{}
	h := newHost(t, engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		for range 5000 {
			req.Report(engine.Step{Kind: engine.StepTool, Tool: "Read", Text: strings.Repeat("é", 5000)})
		}
		return engine.AgentResult{}, nil
	}), engine.Config{})
	h.start(engine.Request{Script: "await agent('a')", Log: log}).finish()
	size, last := 0, engine.Step{}
	for _, e := range log.entries {
		if e.Type == engine.EntryStep {
			size, last = size+len(e.Step.Text), e.Step
		}
	}
	assert.InDelta(t, 160_000, size, 10_000)
	assert.Equal(t, engine.StepCut, last.Kind)
}

func TestALogThatCannotBeReadEndsTheRun(t *testing.T) {
	log := &memoryLog{}
	(&crew{}).play(t, log, steps("a"))
	log = log.retry()
	for i := range log.earlier {
		log.earlier[i].Data = json.RawMessage("{")
	}
	res, paid := (&crew{}).play(t, log, steps("a"))
	requireFault(t, res.Err, engine.ErrAgentResult, "cannot be read")
	assert.Empty(t, paid)
}

// slowToIdentify never says what would answer a call.
type slowToIdentify struct {
	engine.Provider
	asked   chan<- struct{}
	release <-chan struct{}
}

func (p slowToIdentify) Identify(engine.AgentRequest) (string, error) {
	p.asked <- struct{}{}
	<-p.release
	return "", nil
}

func TestIdentifyingHoldsUpNeitherCoresNorCancellation(t *testing.T) {
	asked, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	h := newHost(t, slowToIdentify{describing, asked, release}, engine.Config{})
	var stuck []*liveRun
	for range runtime.GOMAXPROCS(0) + 1 {
		stuck = append(stuck, h.start(engine.Request{Script: "await agent('p')", Log: &memoryLog{}}))
		<-asked
	}
	requireValue(t, "1", h.run("return 1"))
	for _, run := range stuck {
		run.Cancel("")
		require.Equal(t, engine.Cancelled, run.Wait().StopReason)
	}
}

func TestAFailureThatComesLaterThanBeforeCostsOnlyItself(t *testing.T) {
	for name, script := range map[string]string{
		"random numbers and the clock": `const all = await pipeline(['bad', 'b', 'c'], p => agent(p), a => agent(a + Math.random() + Date.now()))
			return agent(all.join())`,
		"a pool of workers": `const queue = ['bad', 'b', 'c', 'd', 'e']
			await parallel([1, 2].map(() => async () => { while (queue.length) await agent(queue.shift()) }))`,
	} {
		log := &memoryLog{}
		(&crew{failing: []string{"bad"}, order: []int{1, 2, 3}}).play(t, log, script)
		_, paid := (&crew{failing: []string{"bad"}}).play(t, log.retry(), script)
		assert.Equal(t, []string{"bad"}, paid, name)
		res, _ := (&crew{}).play(t, log.retry(), script)
		assert.NoError(t, res.Err, name)
	}
}

func TestRandomNumbersDoNotRepeatWithinARun(t *testing.T) {
	slow := engine.ProviderFunc(func(context.Context, engine.AgentRequest) (engine.AgentResult, error) {
		time.Sleep(3 * time.Millisecond) // so that the script is suspended, as memory is short
		return engine.AgentResult{}, nil
	})
	const script = `const all = []; for (let i = 0; i < 5; i++) all.push(await agent('same').then(Math.random)); return [new Set(all).size, all]`
	log, h := &memoryLog{}, newHost(t, slow, engine.Config{Quota: engine.Quota{Memory: 3 << 20}})
	first := h.start(engine.Request{Script: script, Log: log}).finish()
	assert.Equal(t, "[5,", string(first.Value[:3]))
	assert.Equal(t, first.Value, h.start(engine.Request{Script: script, Log: log.retry()}).finish().Value)
}

func TestARetryPaysOnlyForFailuresThatRepeat(t *testing.T) {
	rapid.Check(t, func(draw *rapid.T) {
		var failing []string
		calls := 0
		var flow func(depth int) string
		flow = func(depth int) string {
			inner := func() string { return "(async () => " + flow(depth-1) + ")" }
			switch rapid.IntRange(0, min(depth, 1)*3).Draw(draw, "kind") {
			case 1:
				return fmt.Sprintf("(await %s(), %s())", inner(), inner())
			case 2:
				return fmt.Sprintf("parallel([%s, %s, %s])", inner(), inner(), inner())
			case 3:
				return fmt.Sprintf("pool([%s, %s, %s, %s])", inner(), inner(), inner(), inner())
			}
			if calls++; rapid.IntRange(0, 3).Draw(draw, "fails") == 0 {
				failing = append(failing, fmt.Sprint(calls))
			}
			return fmt.Sprintf("agent('%d')", calls)
		}
		script := "const pool = jobs => parallel([1, 2].map(() => async () => { while (jobs.length) await jobs.shift()() })); await " + flow(3)
		log := &memoryLog{}
		(&crew{failing: failing}).play(t, log, script)
		res, paid := (&crew{failing: failing}).play(t, log.retry(), script)
		require.NoError(draw, res.Err)
		require.ElementsMatch(draw, failing, paid, script)
		res, _ = (&crew{}).play(t, log.retry(), script)
		require.NoError(draw, res.Err)
	})
}
