package runs_test

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

const asking = "await agent('a'); return agent(await ask('How many?', {schema: {type: 'integer'}}) + ' it is')"

func TestAQuestionIsAnsweredWhereverTheRunIs(t *testing.T) {
	for _, where := range []string{"here", "elsewhere", "unloaded here", "unloaded elsewhere", "killed"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			var cfg runs.Config
			unloaded := where == "unloaded here" || where == "unloaded elsewhere"
			if unloaded {
				cfg.UnloadAfter = time.Millisecond
			}
			owner := s.process(cfg)
			id, person := owner.start(workflowOf(asking)), owner
			if where != "here" && where != "unloaded here" {
				person = s.process(runs.Config{})
			}
			if person.awaitState(id, runs.Waiting); unloaded {
				s.awaitUnloaded()
			} else if where == "killed" {
				owner.kill()
			}
			open, err := person.Questions(t.Context(), "", id)
			require.NoError(t, err)
			assert.Equal(t, []engine.Question{{Seq: 2, Text: "How many?", Schema: []byte(`{"type":"integer"}`)}}, open)
			assert.Equal(t, 1, person.summary(id).OpenQuestions)

			require.ErrorContains(t, person.answer(id, 0, `"three"`), "does not fit")
			require.ErrorIs(t, person.answer(id, 1, "3"), engine.ErrNoQuestion)
			require.ErrorIs(t, person.Answer(t.Context(), "acme", id, 2, []byte("3")), runs.ErrNotFound)
			require.NoError(t, person.answer(id, 0, "3"))
			require.ErrorIs(t, person.answer(id, 2, "4"), engine.ErrNoQuestion)
			if where == "killed" {
				person.resume(id)
			}
			assert.Equal(t, `"3 it is"`, person.value(id))
			assert.Equal(t, []string{"a", "3 it is"}, s.prompts())
			assert.Zero(t, person.summary(id).OpenQuestions)
		})
	}
}

func TestOfAnswersAtOnceOneWins(t *testing.T) {
	s := newSite(t)
	owner := s.process(runs.Config{})
	id := owner.start(workflowOf("return Promise.all([ask('a?'), ask('b?')])"))
	owner.awaitState(id, runs.Waiting)
	require.ErrorContains(t, owner.answer(id, 0, `""`), "say which, of [1 2]")
	var won [2]atomic.Value
	var people sync.WaitGroup
	for i := range 12 {
		p := owner
		if i%3 > 0 {
			p = s.process(runs.Config{})
		}
		people.Go(func() {
			if value := fmt.Sprintf(`"%d"`, i); p.answer(id, 1+i%2, value) == nil {
				assert.Nil(t, won[i%2].Swap(value))
			}
		})
	}
	people.Wait()
	assert.Equal(t, fmt.Sprintf("[%s,%s]", won[0].Load(), won[1].Load()), owner.value(id))
}

func TestAnAnswerAtTheLastMomentIsTakenOrRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	owner, person := s.process(runs.Config{}), s.process(runs.Config{})
	for delay := 0; delay <= 200; delay += 40 {
		id := owner.start(workflowOf("return ask('Quick!', {timeout: 180})"))
		time.Sleep(time.Duration(delay) * time.Millisecond)
		want := `"now"`
		if err := person.answer(id, 1, want); err != nil {
			require.ErrorIs(t, err, engine.ErrNoQuestion)
			want = "null"
		}
		assert.Equal(t, want, person.value(id))
	}
}

func TestARunWithNoJournalIsAnsweredInItsOwnProcess(t *testing.T) {
	s := newSite(t)
	owner, req := s.process(runs.Config{UnloadAfter: time.Millisecond}), workflowOf("log(await ask('Well?')); await agent('hang')")
	req.NoContent = true
	id := owner.start(req)
	owner.awaitState(id, runs.Waiting)
	require.ErrorContains(t, s.process(runs.Config{}).answer(id, 0, `"no"`), "only its own process")
	require.NoError(t, owner.answer(id, 0, `"yes"`))
	s.awaitPrompts(1)
}

// BenchmarkWakingOnAnAnswer times a run of 100 calls from the answer to its end, once it is unloaded.
func BenchmarkWakingOnAnAnswer(b *testing.B) {
	s := newSite(b)
	p := s.process(runs.Config{UnloadAfter: time.Millisecond})
	for b.Loop() {
		b.StopTimer()
		id := p.start(workflowOf("for (let i = 0; i < 100; i++) await agent('finding '.repeat(100) + i); return ask('Go on?')"))
		s.awaitUnloaded()
		time.Sleep(10 * time.Millisecond) // for the attempt to be over
		b.StartTimer()
		require.NoError(b, p.answer(id, 0, `"yes"`))
		p.value(id)
	}
}

// BenchmarkWaitingRuns gives the heap that each unloaded run holds. Run it with -benchtime 100000x.
func BenchmarkWaitingRuns(b *testing.B) {
	s := newSite(b)
	store := s.process(runs.Config{}).store
	m := runs.New(s.eng, runs.Config{Store: store, UnloadAfter: time.Millisecond})
	defer m.Close()
	held := func() float64 {
		s.awaitUnloaded()
		time.Sleep(time.Second) // for the last attempts to be over
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse + stats.StackInuse)
	}
	before := held()
	for b.Loop() {
		for s.eng.Stats().Runs > 500 {
			time.Sleep(time.Millisecond)
		}
		_, err := m.Start(b.Context(), workflowOf("return ask('Go on?')"))
		require.NoError(b, err)
	}
	added := held() - before
	b.ReportMetric(added/float64(b.N), "B/run")
	b.ReportMetric(added/(1<<20), "MiB")
}
