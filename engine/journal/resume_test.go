package journal_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/engine/journal"
)

const victimVariable = "CORRAL_TEST_JOURNAL_VICTIM"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A series is a run and those that resume it.
type series struct {
	t     require.TestingT
	store *journal.Store
	last  string
}

func newSeries(tb testing.TB) *series {
	tb.Helper()
	return &series{t: tb, store: journal.NewStore(tb.TempDir(), journal.Options{})}
}

// An attempt is one run of a series.
type attempt struct {
	script  string
	agent   engine.ProviderFunc // the default is echo
	onEvent func(engine.Event)
	ctx     context.Context
	id      string
}

func echo(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	return engine.AgentResult{Text: "<" + req.Prompt + ">"}, nil
}

// run returns the result, and the prompts that were paid for, sorted.
func (s *series) run(a attempt) (engine.Result, []string) {
	if a.agent == nil {
		a.agent = echo
	}
	if a.ctx == nil {
		a.ctx = context.Background()
	}
	if a.id == "" {
		a.id = engine.NewRunID()
	}
	var mu sync.Mutex
	var paid []string
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{
		"test": engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			mu.Lock()
			paid = append(paid, req.Prompt)
			mu.Unlock()
			return a.agent(ctx, req)
		}),
	}})
	require.NoError(s.t, err)
	defer eng.Close()

	var answers *journal.Journal
	if s.store.Has("", s.last) {
		answers, err = s.store.Resume("", s.last, a.id)
	} else {
		answers, err = s.store.Create("", a.id)
	}
	require.NoError(s.t, err)
	s.last = a.id
	run, err := eng.Start(a.ctx, engine.Request{
		ID: a.id, Meta: engine.Meta{Name: "test", Description: "test"}, Parent: engine.Parent{ID: "test"},
		Script: a.script, Journal: answers, OnEvent: a.onEvent,
	})
	require.NoError(s.t, err)
	res := run.Wait()
	run.Close()
	require.NoError(s.t, answers.Close())
	slices.Sort(paid)
	return res, paid
}

func failing(fails func(engine.AgentRequest) bool, otherwise engine.ProviderFunc) engine.ProviderFunc {
	return func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		if fails(req) {
			return engine.Failed(engine.ReasonError, "broken"), nil
		}
		return otherwise(ctx, req)
	}
}

// inOrder makes the calls with these numbers end one after another. Every answer is unique.
func inOrder(script string, order ...int) attempt {
	turns := make(map[int]chan struct{})
	for _, seq := range order {
		turns[seq] = make(chan struct{})
	}
	close(turns[order[0]])
	return attempt{
		script: script,
		agent: func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			<-turns[req.Seq]
			return engine.AgentResult{Text: fmt.Sprint(req.Prompt, " by ", req.Seq)}, nil
		},
		onEvent: func(e engine.Event) {
			if next := slices.Index(order, e.Seq) + 1; e.Type == engine.EventAgentEnd && next < len(order) {
				close(turns[order[next]])
			}
		},
	}
}

func TestAFanOutRepaysOnlyItsFailure(t *testing.T) {
	for prompt, want := range map[string]string{`'item ' + i`: "item 3", `'same'`: "same"} {
		s := newSeries(t)
		script := `return await parallel([...Array(10).keys()].map(i => () => agent(` + prompt + `)))`
		s.run(attempt{script: script, agent: failing(func(req engine.AgentRequest) bool { return req.Seq == 4 }, echo)})

		res, paid := s.run(attempt{script: script})
		assert.Equal(t, []string{want}, paid)
		assert.Equal(t, 9, res.AgentsReplayed)
		assert.NotContains(t, string(res.Value), "null")
	}
}

func TestAPipelineThatFinishedInReverseRepaysNothing(t *testing.T) {
	const script = `return await pipeline(['a', 'b', 'c'], item => agent(item), found => agent('check ' + found))`
	s := newSeries(t)
	first, _ := s.run(inOrder(script, 3, 2, 1, 4, 5, 6))
	again, paid := s.run(attempt{script: script})
	assert.Empty(t, paid)
	assert.JSONEq(t, `["check a by 1 by 6", "check b by 2 by 5", "check c by 3 by 4"]`, string(again.Value))
	assert.Equal(t, first.Value, again.Value)
}

func TestEqualPromptsKeepToTheirItems(t *testing.T) {
	const script = `return await pipeline([%s], item => agent(item), () => agent('test it'))`
	s := newSeries(t)
	s.run(inOrder(fmt.Sprintf(script, `'a', 'b', 'c'`), 3, 1, 2, 6, 4, 5))
	res, paid := s.run(attempt{script: fmt.Sprintf(script, `'b', 'new', 'a'`)})
	assert.Equal(t, []string{"new", "test it"}, paid)
	assert.JSONEq(t, `["test it by 6", "<test it>", "test it by 5"]`, string(res.Value))
}

func TestAChangedStepRerunsAllAfterIt(t *testing.T) {
	steps := func(prompts ...string) string {
		return `await agent('` + strings.Join(prompts, `'); await agent('`) + `')`
	}
	for name, c := range map[string]struct {
		script      string
		beforeBreak []string
	}{
		"edited":  {steps("a", "b2", "c", "d", "e"), []string{"b2", "c", "d"}},
		"deleted": {steps("a", "c", "d", "e"), []string{"c", "d"}},
	} {
		s := newSeries(t)
		s.run(attempt{script: steps("a", "b", "c", "d", "e")})

		ctx, interrupt := context.WithCancel(t.Context())
		res, paid := s.run(attempt{script: c.script, ctx: ctx, agent: failing(func(req engine.AgentRequest) bool {
			if req.Prompt == "d" {
				interrupt()
			}
			return req.Prompt == "d"
		}, echo)})
		interrupt()
		require.Equal(t, engine.Cancelled, res.StopReason)
		assert.Equal(t, c.beforeBreak, paid, name)

		_, paid = s.run(attempt{script: c.script})
		assert.Equal(t, []string{"d", "e"}, paid, name)
	}
}

func TestRandomNumbersRepeat(t *testing.T) {
	const script = `return [await agent('pick ' + Math.random()), Math.random()]`
	s := newSeries(t)
	first, _ := s.run(attempt{script: script})
	again, paid := s.run(attempt{script: script})
	other, _ := newSeries(t).run(attempt{script: script})
	assert.Empty(t, paid)
	assert.Equal(t, first.Value, again.Value)
	assert.NotEqual(t, first.Value, other.Value)
}

const victimScript = `
const step = async prompt => { const answer = await agent(prompt); log(prompt); return answer }
return await pipeline([...Array(40).keys()], i => step('a' + i), step, step)`

// TestVictim is the process that the next test kills. It prints each prompt
// whose answer the script has seen, and never finishes.
func TestVictim(t *testing.T) {
	dir := os.Getenv(victimVariable)
	if dir == "" {
		t.Skip("only run as a subprocess")
	}
	s := &series{t: t, store: journal.NewStore(dir, journal.Options{})}
	s.run(attempt{
		id: "victim", script: victimScript,
		agent: func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			time.Sleep(time.Duration(req.Seq%7) * 300 * time.Microsecond)
			if req.Seq == 120 {
				time.Sleep(time.Minute)
			}
			return echo(ctx, req)
		},
		onEvent: func(e engine.Event) {
			if e.Type == engine.EventLog {
				_, _ = os.Stdout.WriteString(e.Message + "\n")
			}
		},
	})
}

func TestKillLosesNoAnswerThatTheScriptSaw(t *testing.T) {
	whole, _ := newSeries(t).run(attempt{script: victimScript})
	for _, killAt := range []int{1, 45, 100} {
		t.Run(fmt.Sprint(killAt), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestVictim$")
			victim.Env = append(os.Environ(), victimVariable+"="+dir)
			out, err := victim.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, victim.Start())
			var seen []string
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if seen = append(seen, lines.Text()); len(seen) == killAt {
					require.NoError(t, victim.Process.Kill())
				}
			}
			require.Error(t, victim.Wait())
			require.GreaterOrEqual(t, len(seen), killAt)

			s := &series{t: t, store: journal.NewStore(dir, journal.Options{}), last: "victim"}
			res, paid := s.run(attempt{script: victimScript})
			assert.Equal(t, whole.Value, res.Value)
			assert.NotEmpty(t, paid)
			for _, prompt := range seen {
				assert.NotContains(t, paid, prompt)
			}
		})
	}
}

// someFlow is an expression over the variable x, whose value does not depend on
// the order in which agents finish.
func someFlow(t *rapid.T, depth int) string {
	inner := func() string { return "async x => " + someFlow(t, depth-1) }
	kind := 0
	if depth > 0 {
		kind = rapid.IntRange(0, 4).Draw(t, "kind")
	}
	switch kind {
	case 1:
		return fmt.Sprintf("(%s)(await (%s)(x))", inner(), inner())
	case 2:
		return fmt.Sprintf("parallel([%s, %s].map(f => () => f(x)))", inner(), inner())
	case 3:
		return fmt.Sprintf("pipeline([x, x, 'other'], %s, %s)", inner(), inner())
	case 4:
		return fmt.Sprintf("(String(x).length %% 2 ? %s : %s)(x)", inner(), inner())
	}
	return rapid.SampledFrom([]string{"agent('same')", "agent('a' + x)", "agent('b' + x)"}).Draw(t, "call")
}

func TestResumedAndUninterruptedRunsAreEqual(t *testing.T) {
	store := newSeries(t).store
	rapid.Check(t, func(t *rapid.T) {
		script := "const x = 'start'; return await " + someFlow(t, 3)
		// jittery answers by its prompt, at a drawn pace, and interrupts the run at a drawn call.
		jittery := func(stopAt int) attempt {
			ctx, interrupt := context.WithCancel(t.Context())
			t.Cleanup(interrupt)
			pace := rapid.IntRange(1, 100).Draw(t, "pace")
			return attempt{script: script, ctx: ctx, agent: func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
				if req.Seq == stopAt {
					interrupt()
				}
				time.Sleep(time.Duration(req.Seq*pace%5) * 20 * time.Microsecond)
				return engine.AgentResult{Text: fmt.Sprint(crc32.ChecksumIEEE([]byte(req.Prompt)))}, nil
			}}
		}
		whole, _ := (&series{t: t, store: store}).run(jittery(0))
		require.NoError(t, whole.Err)

		s := &series{t: t, store: store}
		for _, stopAt := range rapid.SliceOfN(rapid.IntRange(1, whole.AgentsStarted), 1, 3).Draw(t, "interruptions") {
			s.run(jittery(stopAt))
		}
		resumed, _ := s.run(jittery(0))
		require.Equal(t, string(whole.Value), string(resumed.Value), script)

		replayed, paid := s.run(jittery(0))
		require.Equal(t, string(whole.Value), string(replayed.Value), script)
		require.Empty(t, paid, script)
		require.NoError(t, store.Delete("", s.last))
	})
}

func BenchmarkResume(b *testing.B) {
	answer := strings.Repeat("A finding, and the evidence for it. ", 60)
	for _, n := range []int{100, 1000} {
		b.Run(fmt.Sprint("agents=", n), func(b *testing.B) {
			s := newSeries(b)
			a := attempt{
				id:     "a",
				script: fmt.Sprintf(`return (await pipeline([...Array(%d).keys()], i => agent('find ' + i), () => agent('check'))).length`, n/2),
				agent: func(context.Context, engine.AgentRequest) (engine.AgentResult, error) {
					return engine.AgentResult{Text: answer}, nil
				},
			}
			s.run(a)
			for b.Loop() {
				res, _ := s.run(a)
				require.Equal(b, n, res.AgentsReplayed)
				require.Equal(b, json.RawMessage(fmt.Sprint(n/2)), res.Value)
			}
		})
	}
}
