package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

func (r *liveRun) question() engine.Question {
	r.t.Helper()
	eventually(r.t, func() bool { return len(r.Questions()) > 0 })
	return r.Questions()[0]
}

func (r *liveRun) reply(value string) *liveRun {
	r.t.Helper()
	require.NoError(r.t, r.Answer(r.t.Context(), r.question().Seq, []byte(value)))
	return r
}

func TestABadAnswerIsRefusedAndTheFirstGoodOneWins(t *testing.T) {
	r := newHost(t, nil, engine.Config{}).start(engine.Request{Ask: true, Script: `
		return [await ask('How many?', {schema: {type: 'integer', minimum: 1}}), await ask('Why?')]`})
	q := r.question()
	assert.Equal(t, &q, r.until(engine.EventQuestion).of(engine.EventQuestion)[0].Ask)
	eventually(t, func() bool { until, waiting := r.Waiting(); return waiting && until.IsZero() })
	for _, bad := range []string{"0", `"3"`, "", "{"} {
		requireFault(t, r.Answer(t.Context(), q.Seq, []byte(bad)), engine.ErrInvalidArgument)
	}
	r.reply("3")
	require.ErrorIs(t, r.Answer(t.Context(), q.Seq, []byte("4")), engine.ErrNoQuestion)
	requireFault(t, r.Answer(t.Context(), r.question().Seq, []byte("4")), engine.ErrInvalidArgument, "string")
	requireValue(t, `[3,"because"]`, r.reply(`"because"`).finish())
}

func TestAskRefusesMistakes(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	for given, code := range map[string]engine.Code{
		"": engine.ErrInvalidArgument, "'q', 5": engine.ErrInvalidArgument, "'q', {timeout: 0}": engine.ErrInvalidArgument,
		"'q', {timeout: '1h'}": engine.ErrInvalidArgument, "'q', {label: 'x'}": engine.ErrUnsupportedOption, "'q', {schema: {type: 7}}": engine.ErrUnsupportedSchema,
	} {
		requireFault(t, h.start(engine.Request{Ask: true, Script: "await ask(" + given + ")"}).finish().Err, code)
	}
}

func TestAQuestionKeepsItsDeadlineAcrossACrash(t *testing.T) {
	underFakeTime(t, func(t *testing.T) {
		h := newHost(t, nil, engine.Config{})
		req := engine.Request{Ask: true, Log: &memoryLog{}, Script: "return ask('Anyone?', {timeout: 3600_000})"}
		began := time.Now()
		r := h.start(req)
		time.Sleep(45 * time.Minute)
		r.Close()
		res, _ := h.runPatiently(req)
		requireValue(t, "null", res)
		assert.Equal(t, time.Hour, time.Since(began))
		assert.False(t, res.Lost())

		req.Log = req.Log.(*memoryLog).retry()
		requireValue(t, `"here"`, h.start(req).reply(`"here"`).finish())
	})
}

func TestAPersonsAnswerMatchesByCauseOnly(t *testing.T) {
	h, log := newHost(t, nil, engine.Config{}), &memoryLog{}
	start := func(log *memoryLog, prompt string) *liveRun {
		return h.start(engine.Request{Ask: true, Log: log, Script: "await agent('echo " + prompt + "'); return ask('Ship it?')"})
	}
	start(log, "a").reply(`"yes"`).finish()
	requireValue(t, `"yes"`, start(log.retry(), "a").finish())
	requireValue(t, `"no"`, start(log.retry(), "b").reply(`"no"`).finish())
}

func TestApproval(t *testing.T) {
	var tr tracker
	f := tr.function()
	f.Approval = true
	h, log := newHost(t, nil, engine.Config{Functions: []engine.Function{f}}), &memoryLog{}
	start := func(log *memoryLog) *liveRun {
		return h.start(engine.Request{Log: log, Script: "return tools.tracker.open({title: '<x>'}).catch(e => e.message)"})
	}
	r := start(log)
	q := r.question()
	assert.Equal(t, []string{"tracker.open", `{"title":"<x>"}`}, []string{q.Function, string(q.Input)})
	requireValue(t, `"tools.tracker.open: the person refused this call"`, r.reply("false").finish())
	assert.Empty(t, tr.opened)

	log = log.retry()
	requireValue(t, "1", start(log).reply(" true\n").finish())
	replied := 1 + slices.IndexFunc(log.entries, func(e engine.Entry) bool { return e.Type == engine.EntryReply })
	requireValue(t, "2", start(log.crashedAt(replied)).finish())
}

func TestReadingWhatAPersonTyped(t *testing.T) {
	for _, c := range []struct{ schema, typed, want string }{
		{"", " 42 ", `" 42 "`},
		{`{"type":"boolean"}`, "Yes\n", "true"},
		{`{"type":"boolean"}`, "false", "false"},
		{`{"type":"boolean"}`, "perhaps", ""},
		{`{"enum":["no","later"]}`, "no", `"no"`},
		{`{"type":"string"}`, "42", `"42"`},
		{`{"type":"integer"}`, "42", "42"},
		{`{"type":"object"}`, `{"a": 1}`, `{"a": 1}`},
		{`{"type":"object"}`, `{a: 1}`, ""},
	} {
		var q engine.Question
		if c.schema != "" {
			q.Schema = []byte(c.schema)
		}
		value, err := q.Read(t.Context(), c.typed)
		assert.Equal(t, c.want, string(value), c)
		assert.Equal(t, c.want == "", err != nil, c)
	}
}
