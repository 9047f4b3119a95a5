package ralph

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
)

// The script and Go each judge a report, and must never disagree.
func TestBothSidesJudgeReportsAlike(t *testing.T) {
	pieces := []string{"a", "é", "😀", " ", "\n", "\x00", "\"", "\u0085", "\u00a0", "\u180e", "\u200b", "\u2028", "\u3000", "\uFEFF", "\xed\xa0\x80"}
	text := rapid.OneOf(rapid.Just("plain"), rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 3), func(p []string) string { return strings.Join(p, "") }))
	w := hire(t)
	rapid.Check(t, func(rt *rapid.T) {
		report := &Report{Status: rapid.SampledFrom([]Status{Continue, Complete, Blocked}).Draw(rt, "status"), Summary: text.Draw(rt, "summary")}
		report.Evidence = rapid.SliceOfN(text, 0, 1).Draw(rt, "evidence")
		if report.Status != Complete {
			report.NextSteps = rapid.SliceOfN(text, 0, 1).Draw(rt, "nextSteps")
		}
		if report.Status == Blocked {
			report.Blocker = text.Draw(rt, "blocker")
		}
		limit := report.size() - rapid.SampledFrom([]int{0, 0, 1}).Draw(rt, "over")

		w.replies, w.prompts = []string{report.String()}, nil
		res := w.play(t, Config{MaxRounds: 1, MaxHandoffChars: limit}, Request{})
		if report.check(limit) != nil {
			require.ErrorIs(rt, res.Err, engine.ErrAgentResult)
		} else {
			require.NoError(rt, res.Err)
			require.Equal(rt, report.String(), res.Outcome.Report.String())
		}
	})
}

func TestOutcomesAndProgressSurviveStorage(t *testing.T) {
	report := &Report{Status: Complete, Summary: "\xed\xa0\x80 <😀>", Evidence: []string{"seen"}, NextSteps: []string{}}
	type stored struct {
		Outcome  *Outcome
		Progress Progress
	}
	for _, want := range []stored{
		{&Outcome{Status: Stalled, RoundsStarted: 3, Report: report, Verified: new(false), CheckFailure: "red", CheckNotRun: true}, Progress{3, report}},
		{&Outcome{RoundsStarted: 1}, Progress{}},
	} {
		data, err := json.Marshal(want)
		require.NoError(t, err)
		var got stored
		require.NoError(t, json.Unmarshal(data, &got))
		assert.Equal(t, want, got)
	}
}

func FuzzProgressTakesOnlyWhatItCanStore(f *testing.F) {
	for _, seed := range []string{complete(`\ud800 `), continuing("a"), blocked, `"text"`, `{"status":1`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, answer []byte) {
		if p := (Progress{}).After(Unattended(), answer); p.Rounds > 0 {
			assert.Equal(t, p.Report.String(), Progress{}.After(Config{}, p.Report.json()).Report.String())
		}
	})
}

func TestGoDistrustsTheScriptsValue(t *testing.T) {
	s := input{shape: shape{MaxRounds: 3, MaxHandoffChars: 200}}
	value := func(status string, rounds int, report string) string {
		return fmt.Sprintf(`{"status":%q,"roundsStarted":%d,"report":%s,"problem":""}`, status, rounds, report)
	}
	good := value("complete", 2, complete("x"))
	_, err := s.readEnding([]byte(good), 2)
	require.NoError(t, err)
	for _, bad := range []string{
		"null", "[]",
		strings.Replace(good, `"problem"`, `"extra":1,"problem"`, 1),
		strings.Replace(good, `"blocker"`, `"extra":1,"blocker"`, 1),
		strings.Replace(good, `"blocker"`, `"summary"`, 1),
		strings.Replace(good, `["tests pass"]`, `"tests pass"`, 1),
		strings.Replace(good, `["tests pass"]`, `[1]`, 1),
		value("complete", 1, complete("x")),
		value("complete", 2, "null"),
		value("complete", 2, blocked),
		value("complete", 2, complete(strings.Repeat("x", 200))),
		value("continue", 2, continuing("x")),
		value("budget-limited", 2, continuing("x")),
		value("stalled", 2, continuing("x")),
	} {
		_, err := s.readEnding([]byte(bad), 2)
		assert.Error(t, err, bad)
	}
}
