package ralph

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

func TestWhiteSpaceIsTrimmedBeforeAReportIsJudged(t *testing.T) {
	untidy := `{"status":"continue","summary":"\ufeff a\n","evidence":[],"nextSteps":["\tgo on` + strings.Repeat(" ", 200) + `"],"blocker":" "}`
	cfg := Config{TrimReports: true, MaxHandoffChars: 150}
	w := hire(t, untidy, complete(`done\r\n`))
	res := w.play(t, cfg, Request{})
	assert.Equal(t, complete("done"), res.Outcome.Report.String())
	assert.Contains(t, w.prompts[1], continuing("a"))
	assert.Equal(t, continuing("a"), Progress{}.After(cfg, []byte(untidy)).Report.String())
	assert.Zero(t, Progress{}.After(Config{}, []byte(untidy)))
}

func TestARetryIsToldWhyAndIsNoNewRound(t *testing.T) {
	for reply, why := range map[string]string{
		"fail":                             "would rather not",
		"break":                            "the line went dead",
		complete(" "):                      "summary has empty text",
		complete(strings.Repeat("x", 200)): "maxHandoffChars is 150",
	} {
		w := hire(t, complete("early"), reply, reply, continuing("b"), complete("done"))
		cfg := Config{MaxRounds: 3, MaxHandoffChars: 150, Retries: 2, TrimReports: true, Verify: failing(1, "the lexer is red")}
		var started []string
		res := w.play(t, cfg, Request{Limits: engine.Limits{MaxAgents: cfg.AgentsNeeded()}, OnEvent: func(e engine.Event) {
			if e.Type == engine.EventAgentStart {
				started = append(started, fmt.Sprint(e.Seq, " ", e.Label))
			}
		}})
		require.NoError(t, res.Err, reply)
		assert.Equal(t, []any{Complete, 3, 5}, []any{res.Outcome.Status, res.Outcome.RoundsStarted, res.AgentsStarted})
		assert.Equal(t, []string{"1 Round 1", "2 Round 2", "2 Round 2 (retry 1)", "2 Round 2 (retry 2)", "3 Round 3"}, started)
		for _, want := range []string{"round 2 of", why, complete("early"), "the lexer is red"} {
			assert.Contains(t, w.prompts[3], want)
		}
		assert.NotContains(t, w.prompts[4], why)
	}
}

func TestALastRoundThatUsesUpItsRetriesFailsTheLoop(t *testing.T) {
	for reply, why := range map[string]string{"fail": "(refusal): would rather not", "break": "the line went dead", complete(""): "summary has empty text"} {
		res := hire(t, "fail", continuing("good"), "fail", reply).play(t, Config{MaxRounds: 2, Retries: 1}, Request{})
		require.ErrorIs(t, res.Err, engine.ErrAgentResult)
		assert.ErrorContains(t, res.Err, "round 2: the ")
		assert.ErrorContains(t, res.Err, why)
		assert.Equal(t, []any{Status(""), 2, 4}, []any{res.Outcome.Status, res.Outcome.RoundsStarted, res.AgentsStarted})
	}
}

func TestALoopThatIsStoppedAfterRetriesNamesItsRound(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := hire(t, "fail", complete(""), continuing("a"), "hang")
	w.work = func(nth int) {
		if nth == 4 {
			cancel()
		}
	}
	res, err := w.run(ctx, Unattended(), Request{})
	require.NoError(t, err)
	assert.ErrorContains(t, res.Err, "CANCELLED: round 2: ")
}

func TestRetriesStayWithinTheHostsAgentCap(t *testing.T) {
	res := hire(t, "fail", "fail").play(t, Config{MaxRounds: 2, Retries: 5}, Request{Limits: engine.Limits{MaxAgents: 2}})
	assert.ErrorIs(t, res.Err, engine.ErrAgentCap)
	assert.Empty(t, res.Outcome.Status)
}
