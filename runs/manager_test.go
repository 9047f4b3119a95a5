package runs_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/enginetest"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/audit"
)

func TestAnotherProcessSeesAllThatARunDid(t *testing.T) {
	s := newSite(t)
	req := workflowOf(`phase('Look'); log('hello')
		return [await agent('a\0\ud800', {model: 'm'}), await agent('fail now', {label: 'second'}), await parallel([() => nope]), args]`)
	req.Args = []byte(`{"z":-0}`)
	ran, err := s.process(runs.Config{}).Run(t.Context(), req)
	require.NoError(t, err)

	other := s.process(runs.Config{})
	assert.Equal(t, ran, other.wait(ran.RunID[:6]))
	d, err := other.Get(t.Context(), "", ran.RunID, true)
	require.NoError(t, err)
	assert.Equal(t, []any{runs.Completed, 2, 1, int64(20), `{"z":-0}`}, []any{d.State, d.AgentsStarted, d.AgentsFailed, d.Usage.Total(), string(d.Args)})
	assert.Equal(t, "hello", d.Narration[1].Message)
	assert.Equal(t, []any{"a\x00\xed\xa0\x80", `"a\u0000\ud800"`, "Look"}, []any{d.Calls[0].Prompt, string(d.Calls[0].Answer), d.Calls[0].Phase})

	c, err := other.Call(t.Context(), "", ran.RunID, 2)
	require.NoError(t, err)
	assert.Equal(t, []any{runs.CallFailed, "it broke", map[string]int{"Read": 1}, "notes.md", int64(10)}, []any{c.State, c.Message, c.Tools, c.Transcript[0].Text, c.Usage.Total()})
	want, _ := json.Marshal(s.records)
	got, _ := json.Marshal(d.Records)
	assert.JSONEq(t, string(want), string(got))
	require.NoError(t, audit.Validate(d.Records))

	_, err = other.Get(t.Context(), "acme", ran.RunID, true)
	assert.ErrorIs(t, err, runs.ErrNotFound)
}

func TestARefusalKeepsNothing(t *testing.T) {
	s := newSite(t)
	p := s.process(runs.Config{})
	req := workflowOf("return (")
	req.OnEnd = func(runs.Finished) { t.Error("nothing began") }
	_, err := p.Start(t.Context(), req)
	require.ErrorIs(t, err, engine.ErrScriptParse)
	_, total, err := p.List(t.Context(), "", runs.ListOptions{})
	require.NoError(t, err)
	assert.Zero(t, total+len(s.records))
}

func TestAKilledRunIsRecoveredUnderItsOwnID(t *testing.T) {
	s := newSite(t)
	first, second := s.process(runs.Config{}), s.process(runs.Config{})
	id := first.start(workflowOf("log('once'); return [await agent('a'), await agent('fail b'), await agent('hang c')]"))
	s.awaitPrompts(3)
	assert.Equal(t, id, second.resume(id), "a live run is left alone")
	first.kill()
	s.records = s.records[:6] // a process that is really killed tells its sink nothing more
	assert.Equal(t, runs.Interrupted, second.summary(id).State)
	require.ErrorIs(t, second.wait(id).Err, engine.ErrInterrupted)

	close(s.gate)
	req, err := second.Request(t.Context(), "", id)
	require.NoError(t, err)
	var events enginetest.Recorder
	req.OnEvent = events.Record
	fin, err := second.Run(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, []any{id, `["a",null,"hang c"]`, int64(40), 1}, []any{fin.RunID, string(fin.Value), fin.Usage.Total(), len(fin.Failures)})
	assert.Equal(t, []string{"a", "fail b", "hang c", "hang c"}, s.prompts())
	require.NoError(t, events.Check())
	assert.Len(t, events.Events(), 9)
	require.NoError(t, audit.Validate(s.records))
	assert.Equal(t, audit.RunEnd, s.records[len(s.records)-1].Type)
}

func TestAServerHandsItsRunsOn(t *testing.T) {
	s := newSite(t)
	serve := func(cfg runs.Config) (*process, func()) {
		p, done := s.process(cfg), make(chan struct{})
		ctx, cancel := context.WithCancel(t.Context())
		go func() { p.Serve(ctx); close(done) }()
		return p, func() { cancel(); <-done }
	}
	first, stop := serve(runs.Config{})
	req := workflowOf("return [await workflow('inner'), await agent('hang')]")
	req.Workflows = func(context.Context, string) (engine.Workflow, error) {
		return engine.Workflow{Script: "return 1"}, nil
	}
	id := first.start(req)
	s.awaitPrompts(1)
	stop()
	assert.Equal(t, runs.Interrupted, first.summary(id).State)
	_, err := first.Start(t.Context(), req)
	require.ErrorIs(t, err, engine.ErrClosed)
	_, err = s.process(runs.Config{}).Resume(t.Context(), "", id)
	require.ErrorContains(t, err, "Config.Prepare must supply")

	close(s.gate)
	second, stop := serve(runs.Config{Prepare: func(r *runs.Request) bool { r.Workflows = req.Workflows; return true }})
	defer stop()
	second.awaitState(id, runs.Completed)
	assert.Equal(t, `[1,"hang"]`, second.value(id))
}

func TestARunThatNeverGetsAnywhereIsGivenUp(t *testing.T) {
	runs.SetSettlingTime(t, time.Hour)
	s := newSite(t)
	p := s.process(runs.Config{})
	id := p.start(workflowOf("await agent('a'); await agent('hang')"))
	for attempt := range 6 { // the first made progress
		s.awaitPrompts(2 + attempt)
		p.kill()
		p = s.process(runs.Config{})
		require.Equal(t, id, p.resume(id))
	}
	fin := p.wait(id)
	assert.Equal(t, runs.Errored, fin.State())
	require.ErrorContains(t, fin.Err, "5 times")
	assert.Len(t, s.prompts(), 7)

	close(s.gate)
	assert.Equal(t, 1, p.wait(p.resume(id)).AgentsReplayed)
}

func TestDeploysAndLaterKillsDoNotMakeARunFruitless(t *testing.T) {
	for name, c := range map[string]struct {
		settling time.Duration
		stop     func(p *process, id string, attempt int)
	}{
		"deploys": {time.Hour, func(p *process, _ string, _ int) { p.Close() }},
		"kills": {0, func(p *process, id string, attempt int) {
			soon(p.t, func() bool {
				rec, err := p.Find(context.Background(), "", id)
				return err == nil && rec.CutShort == attempt+1
			})
			p.kill()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			runs.SetSettlingTime(t, c.settling)
			s := newSite(t)
			p := s.process(runs.Config{})
			id := p.start(workflowOf("return agent('hang')"))
			for attempt := range 7 {
				s.awaitPrompts(1 + attempt)
				c.stop(p, id, attempt)
				p = s.process(runs.Config{})
				require.Equal(t, id, p.resume(id))
			}
			close(s.gate)
			assert.Equal(t, `"hang"`, p.value(id))
		})
	}
}

func TestNamesThatCouldNotBeStoredWholeAreRefused(t *testing.T) {
	p := newSite(t).process(runs.Config{})
	for _, spoil := range []func(*runs.Request){
		func(r *runs.Request) { r.ID = "\xff" },
		func(r *runs.Request) { r.ID = strings.Repeat("x", 1001) },
		func(r *runs.Request) { r.Parent.Tenant = "\xed\xa0\x80" },
	} {
		req := workflowOf("return 1")
		spoil(&req)
		_, err := p.Start(t.Context(), req)
		assert.ErrorIs(t, err, engine.ErrInvalidArgument)
	}
}

func TestCancellingFromAnywhere(t *testing.T) {
	s := newSite(t)
	owner, other := s.process(runs.Config{}), s.process(runs.Config{})
	for i, canceller := range []*process{owner, other} {
		id := owner.start(workflowOf("await agent('hang')"))
		s.awaitPrompts(i + 1)
		require.NoError(t, canceller.Cancel(t.Context(), "", id))
		require.ErrorIs(t, other.wait(id).Err, engine.ErrCancelled)
		require.NoError(t, canceller.Cancel(t.Context(), "", id))
	}
	id := owner.start(workflowOf("await agent('hang')"))
	s.awaitPrompts(3)
	owner.kill()
	require.NoError(t, other.Cancel(t.Context(), "", id))
	assert.Equal(t, []any{runs.Cancelled, int64(10)}, []any{other.summary(id).State, other.wait(id).Usage.Total()})
}

func TestARetryIsANewRunThatTakesOverFromAnInterruptedOne(t *testing.T) {
	s := newSite(t)
	first, second := s.process(runs.Config{}), s.process(runs.Config{})
	id := first.start(workflowOf("await agent('a'); await agent('hang')"))
	s.awaitPrompts(2)
	edited := workflowOf("return [await agent('a'), await agent('b')]")
	edited.ResumeFrom, edited.Recover = id, true
	_, err := second.Start(t.Context(), edited)
	require.ErrorIs(t, err, runs.ErrInUse)

	first.kill()
	fin := second.wait(second.start(edited))
	assert.Equal(t, []any{1, int64(10), id}, []any{fin.AgentsReplayed, fin.Usage.Total(), second.summary(fin.RunID).ResumedFrom})
	require.ErrorContains(t, second.wait(id).Err, fin.RunID)
	assert.Equal(t, 2, second.wait(second.start(edited)).AgentsReplayed, "the first id resumes all that has been kept")

	edited.Parent.Dir = "/elsewhere"
	assert.Equal(t, []string{fmt.Sprintf("nothing of run %s was reused: it ran in another directory", id)}, second.wait(second.start(edited)).Notes)
}

func TestContentIsKeptOnlyAsAllowed(t *testing.T) {
	const key = "sk-not-to-be-stored"
	t.Setenv("SITE_KEY", key)
	s := newSite(t)
	p := s.process(runs.Config{SecretEnv: []string{"SITE_KEY"}})
	run := func(script string, noContent bool) string {
		req := workflowOf(script)
		req.NoContent = noContent
		fin, err := p.Run(t.Context(), req)
		require.NoError(t, err)
		require.NoError(t, fin.Err)
		return fin.RunID
	}
	stored := func() (all string) {
		for _, suffix := range []string{"", "-wal"} {
			content, _ := os.ReadFile(s.path + suffix)
			all += string(content)
		}
		return all
	}
	keyed := run("log('"+key+"'); return agent('"+key+"', {label: '"+key+"'})", false)
	unkept := run("log('unkept'); await agent('fail unkept'); return 'unkept'", true)
	deleted := run("return agent('deleted')", false)
	require.Contains(t, stored(), "deleted")
	require.NoError(t, p.Delete(t.Context(), "", deleted))
	for _, text := range []string{key, "unkept", "deleted"} {
		assert.NotContains(t, stored(), text)
	}

	_, err := p.Resume(t.Context(), "", keyed)
	require.ErrorContains(t, err, "API key")
	for _, id := range []string{unkept, deleted} {
		_, err := p.Resume(t.Context(), "", id)
		require.ErrorIs(t, err, runs.ErrNoContent)
		_, err = p.Wait(t.Context(), "", id)
		require.ErrorIs(t, err, runs.ErrNoContent)
		d, err := p.Get(t.Context(), "", id, true)
		require.NoError(t, err)
		assert.Len(t, d.Records, 4)
	}
}

const nap = "await agent('a'); await new Promise(done => setTimeout(done, %d)); return agent('b')"

func (s *site) awaitUnloaded() { soon(s.t, func() bool { return s.eng.Stats().Runs == 0 }) }

func TestAWaitingRunIsUnloadedAndRebuilt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	p := s.process(runs.Config{UnloadAfter: time.Millisecond})
	req := workflowOf(fmt.Sprintf(nap, 3000))
	var events enginetest.Recorder
	req.OnEvent = events.Record
	id := p.start(req)
	assert.Equal(t, `"b"`, p.value(id))
	assert.Equal(t, []string{"a", "b"}, s.prompts())
	require.NoError(t, events.Check())
	assert.Len(t, events.Events(), 6)
	assert.EqualValues(t, 2, s.eng.Stats().Started)
}

func TestWaitingRunsAreRecoveredThroughASmallQuota(t *testing.T) {
	const count = 6
	s := newSite(t)
	p := s.process(runs.Config{})
	var ids []string
	for range count {
		ids = append(ids, p.start(workflowOf("return ask('well?')")))
	}
	for _, id := range ids {
		p.awaitState(id, runs.Waiting)
	}
	p.Close()

	var err error
	s.eng, err = engine.New(engine.Config{Providers: map[string]engine.Provider{"site": s}, Quota: engine.Quota{Runs: 2}, Logger: silent})
	require.NoError(t, err)
	p = s.process(runs.Config{UnloadAfter: time.Hour})
	var serving sync.WaitGroup
	serving.Go(func() { p.Serve(t.Context()) })
	t.Cleanup(serving.Wait)
	for _, id := range ids {
		p.awaitState(id, runs.Waiting)
	}
	require.NoError(t, p.answer(ids[0], 0, `"yes"`))
	assert.Equal(t, `"yes"`, p.value(ids[0]))
}

func TestAnUnloadedRunCanStillBeStopped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	p := s.process(runs.Config{UnloadAfter: time.Millisecond})
	req := workflowOf(fmt.Sprintf(nap, 3600_000))
	cancelled, left := p.start(req), p.start(req)
	req.Timeout = 2 * time.Second
	late := p.start(req)
	s.awaitUnloaded()
	assert.WithinDuration(t, time.Now().Add(time.Hour), p.summary(left).Until, time.Minute)

	require.NoError(t, s.process(runs.Config{}).Cancel(t.Context(), "", cancelled))
	require.ErrorIs(t, p.wait(cancelled).Err, engine.ErrCancelled)
	require.ErrorContains(t, p.wait(late).Err, "timeout of 2s")
	assert.Equal(t, 1, p.summary(late).AgentsStarted)
	p.Close()
	assert.Equal(t, runs.Interrupted, p.summary(left).State)
	require.NoError(t, audit.Validate(s.records))
}

func TestAForegroundRunEndsWithItsContext(t *testing.T) {
	s := newSite(t)
	for cause, want := range map[error]runs.State{errors.New("Ctrl-C"): runs.Cancelled, engine.Errorf(engine.ErrInterrupted, "a deploy"): runs.Interrupted} {
		ctx, cancel := context.WithCancelCause(t.Context())
		req := workflowOf("await agent('hang')")
		req.OnEntry = func(e engine.Entry) {
			if e.Type == engine.EntryUsage {
				cancel(cause)
			}
		}
		p := s.process(runs.Config{})
		fin, err := p.Run(ctx, req)
		require.NoError(t, err)
		assert.Equal(t, []runs.State{want, want}, []runs.State{fin.State(), p.summary(fin.RunID).State})
		cancel(nil)
	}
}

func TestWithoutAStoreRunsOnlyRun(t *testing.T) {
	s := newSite(t)
	m := runs.New(s.eng, runs.Config{Audit: s})
	defer m.Close()
	fin, err := m.Run(t.Context(), workflowOf("return agent('a')"))
	require.NoError(t, err)
	assert.Equal(t, []any{`"a"`, false, 4}, []any{string(fin.Value), fin.Resumable, len(s.records)})
	require.NoError(t, audit.Validate(s.records))
	_, err = m.Resume(t.Context(), "", fin.RunID)
	assert.ErrorContains(t, err, "no journal is kept here")
}

func TestWaitingRunsCannotFillTheDiskForFree(t *testing.T) {
	s := newSite(t)
	p := s.process(runs.Config{UnloadAfter: time.Millisecond, Retention: runs.Retention{ContentBytes: 50_000}})
	large := workflowOf("await ask('Well?') // " + strings.Repeat("x", 30_000))
	first := p.start(large)
	s.awaitUnloaded()
	p.awaitState(p.start(large), runs.Waiting)
	large.Parent.Tenant = "other"
	p.start(large)
	soon(t, func() bool { return s.eng.Stats().Tenants["other"].Runs == 0 })
	assert.Equal(t, 1, s.eng.Stats().Runs, "it still counts against its tenant")

	require.NoError(t, p.Cancel(t.Context(), "", first))
	s.awaitUnloaded()
}

func BenchmarkRetry(b *testing.B) {
	for _, agents := range []int{100, 1000} {
		b.Run(fmt.Sprint("agents=", agents), func(b *testing.B) {
			p := newSite(b).process(runs.Config{})
			req := workflowOf(fmt.Sprintf("for (let i = 0; i < %d; i++) await agent('finding '.repeat(100) + i)", agents))
			for b.Loop() {
				b.StopTimer()
				id := p.start(req)
				p.wait(id)
				b.StartTimer()
				require.Equal(b, agents, p.wait(p.resume(id)).AgentsReplayed)
			}
		})
	}
}

func TestAKeyIsNotStoredInPartNorReplayedAsItsStandIn(t *testing.T) {
	const key = "sk-proj-ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789abcdefghij"
	t.Setenv("OPENAI_API_KEY", key)
	s := newSite(t)
	p := s.process(runs.Config{})
	req := workflowOf("const told = await agent('Try ' + atob('" + base64.StdEncoding.EncodeToString([]byte(key)) + "')); return [told, await agent('is ' + told.length)]")
	id := p.start(req)
	p.wait(id)
	call, err := p.Call(t.Context(), "", id, 1)
	require.NoError(t, err)
	assert.Equal(t, "Try [redacted]…", call.Label)
	assert.Contains(t, strings.Join(s.process(runs.Config{}).wait(id).Notes, ""), "held an API key")

	req.ResumeFrom = id
	fin, err := p.Run(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, `["Try `+key+`","is 58"]`, string(fin.Value))
	assert.Equal(t, 1, fin.AgentsReplayed)
}
