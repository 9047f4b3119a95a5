package runs_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
)

// A modelled is a site whose agents have a model, which a deploy may change.
type modelled struct {
	*site
	model string
}

func (m modelled) Identify(engine.AgentRequest) (string, error) { return m.model, nil }

func (s *site) deploy(model string, functions ...engine.Function) *process {
	var err error
	s.eng, err = engine.New(engine.Config{Providers: map[string]engine.Provider{"site": modelled{s, model}}, Functions: functions, Logger: silent})
	require.NoError(s.t, err)
	return s.process(runs.Config{})
}

// serve returns what stops the manager, as a signal would.
func (p *process) serve() (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { p.Serve(ctx) })
	p.t.Cleanup(serving.Wait)
	return func() {
		cancel()
		serving.Wait()
	}
}

func (p *process) answerWhenAsked(id, question, value string) {
	p.t.Helper()
	p.awaitQuestion(id, question)
	require.NoError(p.t, p.answer(id, 0, value))
}

func (p *process) awaitQuestion(id, question string) {
	p.t.Helper()
	soon(p.t, func() bool {
		open, _ := p.Questions(p.t.Context(), "", id)
		return len(open) == 1 && open[0].Text == question
	})
}

const twoQuestions = `const first = await ask('First, of ' + await agent('a', {label: 'x'}) + await agent('fail'))
return [first, await ask('Second'), await agent('b')]`

func TestANewModelMakesNoCallAgain(t *testing.T) {
	s := newSite(t)
	p := s.deploy("old")
	id := p.start(workflowOf(twoQuestions))
	p.answerWhenAsked(id, "First, of anull", `"one"`)
	p.awaitQuestion(id, "Second")
	for _, model := range []string{"new", "newer"} {
		p.Close()
		p = s.deploy(model)
		p.resume(id)
		p.awaitState(id, runs.Waiting)
	}
	p.answerWhenAsked(id, "Second", `"two"`)
	assert.Equal(t, `["one","two","b"]`, p.value(id))
	assert.Equal(t, []string{"a", "fail", "b"}, s.prompts())
}

func TestAQuestionThatGetsAnOldNumberHasAnAnswerOfItsOwn(t *testing.T) {
	s := newSite(t)
	p := s.deploy("old")
	id := p.start(workflowOf(twoQuestions))
	p.answerWhenAsked(id, "First, of anull", `"to the old"`)
	p.awaitQuestion(id, "Second")
	p.Close()

	p = s.deploy("new")
	req, err := p.Request(t.Context(), "", id)
	require.NoError(t, err)
	req.OtherAgents = true
	require.Equal(t, id, p.start(req))
	p.answerWhenAsked(id, "First, of anull", `"to the new"`)
	p.answerWhenAsked(id, "Second", `"two"`)
	assert.Equal(t, `["to the new","two","b"]`, p.value(id))
	assert.Equal(t, []string{"a", "fail", "a", "fail", "b"}, s.prompts())
}

func TestAShutdownLetsAnEffectEndAndStartsNoOther(t *testing.T) {
	s := newSite(t)
	var started atomic.Int64
	ticket := engine.Func("ticket", "", func(ctx context.Context, _ engine.Call, n int) (int, error) {
		started.Add(1)
		select {
		case <-s.gate:
			return n, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	})
	p := s.deploy("", ticket)
	stop := p.serve()
	effect, idle := p.start(workflowOf("return [await tools.ticket(1), await tools.ticket(2)]")), p.start(workflowOf(asking))
	soon(t, func() bool { return started.Load() == 1 })
	go stop()
	p.awaitState(idle, runs.Interrupted)
	assert.Equal(t, runs.Running, p.summary(effect).State)
	close(s.gate)
	stop()
	assert.EqualValues(t, 1, started.Load())

	p = s.deploy("", ticket)
	p.resume(effect)
	assert.Equal(t, "[1,2]", p.value(effect))
	assert.EqualValues(t, 2, started.Load())
}

func TestARunThatCannotBeRecoveredIsEnded(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-key-of-this-host")
	s := newSite(t)
	p := s.process(runs.Config{})
	withKey, deleted := p.start(workflowOf(asking+" // the-key-of-this-host")), p.start(workflowOf(asking))
	p.Close()

	p = s.process(runs.Config{})
	require.NoError(t, p.Delete(t.Context(), "", deleted))
	assert.Equal(t, runs.Cancelled, p.summary(deleted).State)
	p.serve()
	p.awaitState(withKey, runs.Errored)
	fin, err := p.Wait(t.Context(), "", withKey)
	require.NoError(t, err)
	assert.ErrorContains(t, fin.Err, "held an API key")
}

func TestATimeoutGoesOnCountingAcrossAHandOver(t *testing.T) {
	s := newSite(t)
	p, req := s.process(runs.Config{}), workflowOf(asking)
	req.Timeout = 1000 * time.Hour
	id := p.start(req)
	p.awaitState(id, runs.Waiting)
	p.Close()
	closed := time.Now()

	// A timeout of as long as the run has lasted is over only if it counts from the start.
	p = s.process(runs.Config{Prepare: func(req *runs.Request) bool {
		req.Timeout = closed.Sub(p.summary(id).Started)
		return true
	}})
	p.serve()
	p.awaitState(id, runs.Cancelled)
	var deadlines []time.Time
	rows, err := p.store.Rows(t.Context(), p.record(id).Key, runs.RowFilter{Types: []engine.EventType{"resumed"}})
	require.NoError(t, err)
	for _, row := range rows {
		deadlines = append(deadlines, gjson.GetBytes(row.Content, "options.deadline").Time())
	}
	require.Len(t, deadlines, 1)
	assert.False(t, deadlines[0].After(closed), "it was put off until %v", deadlines[0])
}

func (p *process) record(id string) runs.Record {
	rec, err := p.Find(p.t.Context(), "", id)
	require.NoError(p.t, err)
	return rec
}

func TestOfARetryAndADeletionAtOnceOneWins(t *testing.T) {
	s := newSite(t)
	resuming, deleting := s.process(runs.Config{}), s.process(runs.Config{})
	for round := range 30 {
		id := resuming.start(workflowOf("await agent('a'); throw 1"))
		resuming.awaitState(id, runs.Errored)
		var racing sync.WaitGroup
		racing.Go(func() {
			time.Sleep(time.Duration(round) * 50 * time.Microsecond)
			_ = deleting.Delete(t.Context(), "", id)
		})
		if retry, err := resuming.Resume(t.Context(), "", id); err == nil {
			resuming.awaitState(retry, runs.Errored)
			assert.Equal(t, engine.ErrScript, resuming.summary(retry).Code)
		} else {
			assert.ErrorIs(t, err, runs.ErrNoContent)
		}
		racing.Wait()
		require.Len(t, s.prompts(), round+1)
	}
}

func TestALoopGoesOnWithTheSettingsThatItBeganWith(t *testing.T) {
	s := newSite(t)
	var rounds atomic.Int64
	deploy := func(retries int) *process {
		var err error
		s.eng, err = engine.New(engine.Config{Logger: silent, Providers: map[string]engine.Provider{
			"site": engine.ProviderFunc(func(ctx context.Context, _ engine.AgentRequest) (engine.AgentResult, error) {
				if rounds.Add(1) == 2 {
					<-ctx.Done()
				}
				return engine.AgentResult{Value: []byte(`{"status":"continue","summary":"s","evidence":[],"nextSteps":["more"],"blocker":""}`)}, ctx.Err()
			}),
		}})
		require.NoError(t, err)
		return s.process(runs.Config{Prepare: func(req *runs.Request) bool {
			req.Loop.Config = ralph.Config{MaxRounds: 9, Retries: retries}
			return true
		}})
	}
	p, req := deploy(0), workflowOf("")
	req.Loop = &runs.Loop{Objective: "Go on", Config: ralph.Config{MaxRounds: 3}}
	id := p.start(req)
	soon(t, func() bool { return rounds.Load() == 2 })
	p.Close()

	p = deploy(2)
	p.serve()
	p.awaitState(id, runs.Completed)
	assert.Equal(t, []any{"budget-limited", int64(4)}, []any{p.summary(id).Status, rounds.Load()})
}
