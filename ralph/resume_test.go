package ralph_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
)

// A stage plays the workers and the checks of a stored loop, from one list of steps.
// A worker's is "fail", or a status and a summary. A check's is "pass", or what it prints.
type stage struct {
	t       *testing.T
	manager *runs.Manager
	dir     string
	model   string
	cfg     ralph.Config

	mu        sync.Mutex
	steps     []string
	seen      []string // the prompt of each step that was played, or "check"
	interrupt context.CancelCauseFunc
}

// crash is a step that interrupts the run, in a worker or in a check.
const crash = "crash"

func newStage(t *testing.T) *stage {
	s := &stage{t: t, dir: t.TempDir(), cfg: ralph.Unattended()}
	past := time.Now().Add(-time.Hour)
	require.NoError(t, os.Chtimes(s.dir, past, past))
	quiet := slog.New(slog.DiscardHandler)
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"stage": s}, Logger: quiet})
	require.NoError(t, err)
	t.Cleanup(eng.Close)
	store, err := sqlite.Open(filepath.Join(t.TempDir(), "runs.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	s.manager = runs.New(eng, runs.Config{Store: store, Logger: quiet})
	t.Cleanup(s.manager.Close)
	s.cfg.Verify = s.check
	return s
}

func (s *stage) next(ctx context.Context, seen string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !assert.NotEmpty(s.t, s.steps, "one step too many: %s", seen) {
		return "", engine.ErrProviderUnusable
	}
	step := s.steps[0]
	if s.steps = s.steps[1:]; step == crash {
		s.interrupt(engine.Errorf(engine.ErrInterrupted, "the power went"))
		<-ctx.Done()
		return "", ctx.Err()
	}
	s.seen = append(s.seen, seen)
	return step, nil
}

func (s *stage) Identify(engine.AgentRequest) (string, error) { return s.model, nil }

func (*stage) Capabilities() engine.Capabilities { return engine.Capabilities{StructuredOutput: true} }

func (s *stage) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		step, err := s.next(ctx, req.Prompt)
		if err != nil || step == "fail" {
			return engine.Failed(engine.ReasonRefusal, "would rather not"), err
		}
		status, summary, _ := strings.Cut(step, " ")
		report := &ralph.Report{Status: ralph.Status(status), Summary: summary, Evidence: []string{"seen"}}
		switch report.Status {
		case ralph.Continue:
			report.NextSteps = []string{"go on"}
		case ralph.Blocked:
			report.Blocker = "no licence"
		}
		return engine.AgentResult{Value: []byte(report.String())}, nil
	}), nil
}

func (s *stage) check(ctx context.Context, _ engine.Parent) error {
	step, err := s.next(ctx, "check")
	if err != nil || step == "pass" {
		return err
	}
	return errors.New(step)
}

// play starts a loop, or resumes the one with the given id, and requires it to take all the steps.
func (s *stage) play(resume string, steps ...string) runs.Finished {
	s.t.Helper()
	ctx, interrupt := context.WithCancelCause(s.t.Context())
	defer interrupt(nil)
	s.mu.Lock()
	s.steps, s.interrupt = steps, interrupt
	s.mu.Unlock()
	fin, err := s.manager.Run(ctx, runs.Request{
		Request: engine.Request{Parent: engine.Parent{ID: "test", Dir: s.dir}},
		Loop:    &runs.Loop{Objective: "ship the parser", Config: s.cfg}, ResumeFrom: resume, Recover: true,
	})
	require.NoError(s.t, err)
	require.Empty(s.t, s.steps, "the loop ended early: %v %s", fin.Err, fin.Value)
	return fin
}

func TestALoopRecoversFromAnyPoint(t *testing.T) {
	for status, steps := range map[ralph.Status][]string{
		ralph.Complete: {"continue a\n", "fail", "continue", "complete early", "2 tests fail", "fail", "continue b", "complete done", "pass"},
		ralph.Stalled:  {"continue a", "complete same", "red", "complete same", "still red", "fail", "complete same", "red again"},
	} {
		whole := newStage(t)
		want := whole.play("", steps...)
		require.Equal(t, status, want.Ralph.Status, want.Err)

		// Each set of points is one of the steps, or all of them in turn.
		points := [][]int{nil}
		for at := range steps {
			points[0] = append(points[0], at)
			points = append(points, []int{at})
		}
		for _, crashes := range points {
			t.Run(fmt.Sprint(status, crashes), func(t *testing.T) {
				s, id, from := newStage(t), "", 0
				for _, at := range crashes {
					fin := s.play(id, slices.Concat(steps[from:at], []string{crash})...)
					require.Equal(t, runs.Interrupted, fin.State(), fin.Err)
					id, from = fin.RunID, at
				}
				got := s.play(id, steps[from:]...)
				assert.Equal(t, whole.seen, s.seen)
				assert.Equal(t,
					[]any{id, want.Value, want.Ralph, want.AgentsStarted, want.Failures},
					[]any{got.RunID, got.Value, got.Ralph, got.AgentsStarted, got.Failures})

				stored, err := s.manager.Wait(t.Context(), "", id)
				require.NoError(t, err)
				assert.Equal(t, want.Ralph, stored.Ralph)
			})
		}
	}
}

func TestResumingGoesOnFromTheLastFinishedRound(t *testing.T) {
	for name, c := range map[string]struct {
		first, second []string
		caps          [2]int
		status        ralph.Status
		finished      int      // rounds of the first run
		rounds        int      // in all
		told          []string // what the first live worker is
	}{
		"after bad reports": {[]string{"continue a", "continue", "fail", "complete"}, []string{"complete b", "pass"},
			[2]int{2, 2}, ralph.Complete, 1, 2, []string{"round 2 of", `"summary":"a"`}},
		"after a blocker": {[]string{"blocked a"}, []string{"blocked b"},
			[2]int{5, 5}, ralph.Blocked, 1, 2, []string{"round 2 of", "no licence"}},
		"after a stall": {[]string{"continue a", "continue a", "continue a"}, []string{"complete b", "pass"},
			[2]int{5, 5}, ralph.Complete, 3, 4, []string{"round 4 of"}},
		"with a higher cap": {[]string{"continue a", "fail", "continue b\n"}, []string{"continue c", "continue d"},
			[2]int{2, 4}, ralph.BudgetLimited, 2, 4, []string{"round 3 of at most 4", `"summary":"b"`}},
		"interrupted, with a higher cap": {[]string{"continue a", crash}, []string{"blocked b"},
			[2]int{2, 4}, ralph.Blocked, 1, 2, []string{"round 2 of at most 4", `"summary":"a"`}},
		"with a cap that is used up":  {[]string{"continue a", "continue b"}, nil, [2]int{2, 1}, ralph.BudgetLimited, 2, 2, nil},
		"blocked, with no round left": {[]string{"blocked a"}, nil, [2]int{1, 1}, ralph.Blocked, 1, 1, nil},
		"a claim that now passes":     {[]string{"complete a", "red"}, []string{"pass"}, [2]int{1, 1}, ralph.Complete, 1, 1, nil},
		"a claim that no longer passes": {[]string{"complete a", "red at 1:00", "complete b", "pass"}, []string{"red at 2:00", "complete c", "pass"},
			[2]int{5, 5}, ralph.Complete, 2, 3, []string{"round 3 of", `"summary":"b"`, "red at 2:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.cfg.MaxRounds = c.caps[0]
			first := s.play("", c.first...)
			s.cfg.MaxRounds, s.seen = c.caps[1], nil
			fin := s.play(first.RunID, c.second...)
			require.NoError(t, fin.Err)
			assert.Equal(t, []any{c.status, c.finished, c.rounds, c.rounds},
				[]any{fin.Ralph.Status, fin.AgentsReplayed, fin.AgentsStarted, fin.Ralph.RoundsStarted})
			prompts := slices.DeleteFunc(s.seen, func(seen string) bool { return seen == "check" })
			for _, want := range c.told {
				assert.Contains(t, prompts[0], want)
			}
		})
	}
}

func TestRoundsAddUpOverRetriesAndRecoveries(t *testing.T) {
	s := newStage(t)
	fin := s.play("", "blocked a")
	fin = s.play(fin.RunID, "continue b", crash)
	fin = s.play(fin.RunID, "continue c", "fail", "fail", "fail")
	require.ErrorContains(t, fin.Err, "round 4: the worker failed")
	fin = s.play(fin.RunID, "complete d", "pass")
	assert.Equal(t, []any{ralph.Complete, 4, 3}, []any{fin.Ralph.Status, fin.Ralph.RoundsStarted, fin.AgentsReplayed})
}

func TestAnInterruptedLoopGoesOnWithOtherWorkers(t *testing.T) {
	s := newStage(t)
	first := s.play("", "continue a", crash)
	s.model, s.seen = "larger", nil
	s.play(first.RunID, "blocked b")
	assert.Contains(t, s.seen[0], "round 2 of")
}
