package ralph

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
)

func TestAFailedCheckGoesOnAsOneRun(t *testing.T) {
	w := hire(t, continuing("a"), complete("early"), continuing("b"), complete("done"))
	var steps []string
	res := w.play(t, Config{Verify: failing(1, "2 tests fail\nTestLexer")}, Request{ID: "one", OnEvent: func(e engine.Event) {
		assert.Equal(t, "one", e.RunID)
		steps = append(steps, strings.TrimSpace(fmt.Sprint(e.Type, " ", e.Seq+e.AgentsStarted, " ", e.Label, e.Message)))
	}})
	assert.Equal(t, `{"status":"complete","roundsStarted":4,"report":`+complete("done")+`,"verified":true}`, string(res.Value))
	assert.Contains(t, res.Outcome.Headline(), "verified")
	assert.Equal(t, engine.Usage{InputTokens: 28, OutputTokens: 12}, res.Usage)
	assert.Contains(t, w.prompts[2], "2 tests fail\nTestLexer")
	assert.Contains(t, w.prompts[2], complete("early"))
	assert.NotContains(t, w.prompts[3], "TestLexer")
	assert.Equal(t, []string{
		"start 0",
		"agent-start 1 Round 1", "agent-end 1 Round 1", "agent-start 2 Round 2", "agent-end 2 Round 2",
		"log 0 Checking the claim of round 2", "log 0 The check failed: 2 tests fail",
		"agent-start 3 Round 3", "agent-end 3 Round 3", "agent-start 4 Round 4", "agent-end 4 Round 4",
		"log 0 Checking the claim of round 4", "log 0 The check passed",
		"end 4",
	}, steps)
}

func TestAFailedCheckInTheLastRoundIsNotComplete(t *testing.T) {
	res := hire(t, complete("a"), complete("b")).play(t, Config{Verify: failing(9, "red")}, Request{MaxRounds: new(2)})
	assert.Equal(t, `{"status":"budget-limited","roundsStarted":2,"report":`+complete("b")+`,"verified":false}`, string(res.Value))
	assert.Equal(t, "red", res.Outcome.CheckFailure)
	assert.Contains(t, res.Outcome.Headline(), "the check failed")
}

func TestAnErrorWithoutTextStillFailsTheCheck(t *testing.T) {
	res := hire(t, complete("a")).play(t, Config{MaxRounds: 1, Verify: failing(1, " ")}, Request{})
	assert.Equal(t, BudgetLimited, res.Outcome.Status)
}

func TestOnlyClaimsAreChecked(t *testing.T) {
	res := hire(t, continuing("a"), blocked).play(t, Config{Verify: failing(0, "")}, Request{})
	assert.Equal(t, Blocked, res.Outcome.Status)
	assert.False(t, *res.Outcome.Verified)
}

func TestFailuresAndTheBudgetSpanChecks(t *testing.T) {
	res := hire(t, complete("early"), "fail").play(t, Config{Verify: failing(9, "red")}, Request{})
	require.Len(t, res.Failures, 1)
	assert.Equal(t, 2, res.Failures[0].Seq)
	assert.ErrorContains(t, res.Err, complete("early"))

	res = hire(t, complete("a"), complete("b"), complete("c")).play(t, Config{Verify: failing(9, "red")}, Request{TokenBudget: 25})
	assert.ErrorIs(t, res.Err, engine.ErrTokenBudget)
	assert.ErrorContains(t, res.Err, "round 3: the agents have used 30 tokens, and the budget is 25")
}

func TestChecksThatMisbehave(t *testing.T) {
	t.Run("a late pass is a failure", func(t *testing.T) {
		late := func(ctx context.Context, _ engine.Parent) error { <-ctx.Done(); return nil }
		res := hire(t, complete("a")).play(t, Config{MaxRounds: 1, Verify: late, VerifyTimeout: time.Millisecond}, Request{})
		assert.Equal(t, "it did not finish within 1ms", res.Outcome.CheckFailure)
	})
	t.Run("a deaf one is abandoned", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		deaf := func(context.Context, engine.Parent) error { cancel(); <-t.Context().Done(); return nil }
		res, err := hire(t, complete("a")).run(ctx, Config{Verify: deaf}, Request{Limits: engine.Limits{Grace: 10 * time.Millisecond}})
		require.NoError(t, err)
		assert.Equal(t, engine.Cancelled, res.StopReason)
	})
	t.Run("a panic fails the loop", func(t *testing.T) {
		res := hire(t, complete("a")).play(t, Config{Verify: func(context.Context, engine.Parent) error { panic("secret") }}, Request{})
		assert.EqualError(t, res.Err, "AGENT_RESULT: round 1: the host's check panicked")
	})
}

func TestAListenerCannotStopTheLoop(t *testing.T) {
	for name, listener := range map[string]func(engine.Event){
		"panicking": func(engine.Event) { panic("listener") },
		"stuck":     func(engine.Event) { <-t.Context().Done() },
	} {
		res := hire(t, complete("a"), complete("b")).play(t, Config{Verify: failing(1, "red")},
			Request{OnEvent: listener, Limits: engine.Limits{Grace: 20 * time.Millisecond}})
		assert.Equal(t, Complete, res.Outcome.Status, name)
	}
}

func TestTheHandoffStaysWithinItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		report := &Report{Summary: strings.Repeat("s", rapid.IntRange(0, 300).Draw(t, "summary"))}
		limit := report.size() + rapid.IntRange(0, 300).Draw(t, "room")
		failure := "A" + strings.Repeat("😀", rapid.IntRange(0, 500).Draw(t, "failure")) + "Z"
		told, crowded := handoff(report.size(), failure, limit)
		size := chars.Len(told)
		if !crowded {
			size += report.size()
		}
		assert.LessOrEqual(t, size, limit)
		assert.True(t, strings.HasSuffix(told, "Z"))
		if report.size()+chars.Len(failure) <= limit {
			assert.Equal(t, []any{false, failure}, []any{crowded, told})
		}
	})
}
