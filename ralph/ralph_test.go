package ralph

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun"
)

func TestOutcomes(t *testing.T) {
	for name, c := range map[string]struct {
		replies  []string
		status   Status
		headline string
	}{
		"complete in the last round": {[]string{continuing("a"), complete("b")}, Complete, "nothing has checked"},
		"blocked":                    {[]string{blocked}, Blocked, "reported a blocker after 1 round."},
		"out of rounds":              {[]string{continuing("a"), continuing("b")}, BudgetLimited, "work remains"},
	} {
		t.Run(name, func(t *testing.T) {
			res := hire(t, c.replies...).play(t, Config{}, Request{MaxRounds: new(2)})
			rounds := len(c.replies)
			require.NoError(t, res.Err)
			assert.Equal(t, engine.Completed, res.StopReason)
			assert.Equal(t, fmt.Sprintf(`{"status":%q,"roundsStarted":%d,"report":%s}`, c.status, rounds, c.replies[rounds-1]), string(res.Value))
			assert.Equal(t, rounds, res.AgentsStarted)
			assert.Contains(t, res.Outcome.Headline(), c.headline)
			assert.NotContains(t, res.Outcome.Headline(), "verified")
		})
	}
}

func TestARoundSeesOnlyTheObjectiveAndTheLastReport(t *testing.T) {
	w := hire(t, continuing("first note"), continuing("second note"), complete("done"))
	w.play(t, Config{}, Request{Objective: "\uFEFF\u00a0 fix `${it}`\u0085\n", MaxRounds: new(77)})
	assert.Contains(t, w.prompts[2], ":\nfix `${it}`\u0085\n\nThe workspace is the source of truth")
	assert.Contains(t, w.prompts[2], "round 3 of at most 77")
	assert.Contains(t, w.prompts[2], continuing("second note"))
	assert.NotContains(t, w.prompts[2], "first note")
}

func TestReportKeysComeOutInOneOrder(t *testing.T) {
	res := hire(t, `{"blocker":"","nextSteps":[],"evidence":["tests pass"],"summary":"\ud800<\u0000","status":"complete"}`).play(t, Config{}, Request{})
	assert.Equal(t, `{"status":"complete","roundsStarted":1,"report":`+complete(`\ud800<\u0000`)+`}`, string(res.Value))
}

func TestABadRoundEndsTheLoopAndKeepsTheLastGoodReport(t *testing.T) {
	done := complete("x")
	for reply, mention := range map[string]string{
		"fail":                             "would rather not",
		"text":                             "the worker failed",
		complete("padded "):                "white space",
		complete(`\ufeffmarked`):           "white space",
		complete(""):                       "summary has empty text",
		complete(strings.Repeat("x", 200)): "maxHandoffChars is 150",

		strings.Replace(done, `"tests pass"`, ``, 1):                    "needs evidence",
		strings.Replace(done, `"tests pass"`, `""`, 1):                  "evidence has empty text",
		strings.Replace(done, `[],`, `["more"],`, 1):                    "no nextSteps",
		strings.Replace(done, `"blocker":""`, `"blocker":"x"`, 1):       "no blocker",
		strings.Replace(done, `"blocker":""`, `"blocker":"","x":1`, 1):  "the worker failed",
		strings.Replace(done, `,"blocker":""`, ``, 1):                   "the worker failed",
		strings.Replace(done, `"complete"`, `"done"`, 1):                "the worker failed",
		strings.Replace(blocked, `no licence`, ``, 1):                   "needs a blocker",
		strings.Replace(continuing("x"), `["go on"]`, `[]`, 1):          "needs nextSteps",
		strings.Replace(continuing("x"), `["go on"]`, `["go on\n"]`, 1): "white space",
	} {
		res := hire(t, continuing("good"), reply).play(t, Config{MaxHandoffChars: 150}, Request{MaxRounds: new(2)})
		require.ErrorIs(t, res.Err, engine.ErrAgentResult, reply)
		assert.Equal(t, engine.Errored, res.StopReason)
		assert.Equal(t, "null", string(res.Value))
		assert.Equal(t, "good", res.Outcome.Report.Summary)
		for _, want := range []string{"round 2", mention, continuing("good")} {
			assert.ErrorContains(t, res.Err, want, reply)
		}
	}
}

func TestABrokenProviderNamesTheRound(t *testing.T) {
	res := hire(t, continuing("a"), "break").play(t, Config{}, Request{})
	assert.ErrorIs(t, res.Err, engine.ErrAgentResult)
	assert.Regexp(t, "round 2: .*the line went dead", res.Err.Error())
}

func TestRefusals(t *testing.T) {
	fresh := engine.Capabilities{StructuredOutput: true}
	for mention, c := range map[string]struct {
		can engine.Capabilities
		req Request
	}{
		"objective":         {fresh, Request{Objective: " \n\uFEFF"}},
		"maxRounds is 0":    {fresh, Request{MaxRounds: new(0)}},
		"maxRounds is -1":   {fresh, Request{MaxRounds: new(-1)}},
		"257; at most 256":  {fresh, Request{MaxRounds: new(257)}},
		"only 5 agents":     {fresh, Request{MaxRounds: new(6), Limits: engine.Limits{MaxAgents: 5}}},
		"needs both":        {fresh, Request{From: Progress{Rounds: 2}}},
		"elsewhere":         {fresh, Request{Route: "elsewhere"}},
		"usage":             {fresh, Request{TokenBudget: 5}},
		"structured output": {engine.Capabilities{}, Request{}},
		"fresh agents":      {engine.Capabilities{StructuredOutput: true, InheritsContext: true}, Request{}},
	} {
		c.req.OnEvent = func(e engine.Event) { t.Errorf("a refusal emitted %s", e.Type) }
		_, err := (&workers{can: c.can}).open(t).run(t.Context(), Config{}, c.req)
		assert.ErrorContains(t, err, mention)
	}
}

func TestCancellationIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	res, err := hire(t, continuing("a"), "hang").run(ctx, Config{}, Request{OnEvent: func(e engine.Event) {
		if e.Seq == 2 {
			cancel()
		}
	}})
	require.NoError(t, err)
	assert.Equal(t, engine.Cancelled, res.StopReason)
	assert.ErrorIs(t, res.Err, engine.ErrCancelled)
	assert.Empty(t, res.Outcome.Status)
}

func TestTheEndEventSaysHowTheLoopEnded(t *testing.T) {
	for reply, want := range map[string][]any{
		blocked:      {engine.Completed, engine.Code(""), "blocked"},
		complete(""): {engine.Errored, engine.ErrAgentResult, ""},
	} {
		var ends [][]any
		hire(t, reply).play(t, Config{}, Request{OnEvent: func(e engine.Event) {
			if e.Type == engine.EventEnd {
				ends = append(ends, []any{e.StopReason, e.Code, e.Status})
			}
		}})
		assert.Equal(t, [][]any{want}, ends)
	}
}

func TestADryRunCompletesAndCountsForNothing(t *testing.T) {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"dry": dryrun.New()}})
	require.NoError(t, err)
	defer eng.Close()
	res, err := Run(t.Context(), eng, Config{Verify: failing(0, "")}, Request{Objective: "anything", Parent: engine.Parent{ID: "test"}})
	require.NoError(t, err)
	require.Equal(t, Complete, res.Outcome.Status, res.Err)
	assert.Contains(t, res.Outcome.Report.Summary, "[dry run]")
	assert.Contains(t, res.Outcome.Headline(), "nothing has checked")
	assert.Zero(t, Progress{}.After(Config{}, res.Outcome.Report.json()))
}

func BenchmarkRounds(b *testing.B) {
	for _, c := range []struct {
		name, reply string
		verify      Check
	}{
		{"continuing", continuing(strings.Repeat("note", 250)), nil},
		{"disproved", complete(strings.Repeat("note", 250)), failing(1<<30, strings.Repeat("red\n", 250))},
	} {
		for _, rounds := range []int{64, 640} {
			b.Run(c.name+"/"+strconv.Itoa(rounds), func(b *testing.B) {
				w := hire(b, slices.Repeat([]string{c.reply}, rounds)...)
				cfg := Config{MaxRounds: rounds, Verify: c.verify}
				w.play(b, cfg, Request{MaxRounds: new(1)})
				for b.Loop() {
					w.prompts = nil
					res := w.play(b, cfg, Request{OnEvent: func(engine.Event) {}})
					require.Equal(b, rounds, res.AgentsStarted, res.Err)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*rounds), "µs/round")
			})
		}
	}
}
