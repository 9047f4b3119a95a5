package ralph

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// A workspace is a directory that nobody has touched for an hour.
type workspace struct {
	testing.TB
	dir string
}

func newWorkspace(t testing.TB) workspace {
	ws := workspace{t, t.TempDir()}
	for _, name := range []string{"src/main.go", "notes", ".git/HEAD", ".git/index", ".git/logs/HEAD"} {
		ws.write(name, "old")
	}
	past := time.Now().Add(-time.Hour)
	require.NoError(t, filepath.WalkDir(ws.dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(path, past, past))
	}))
	return ws
}

func (ws workspace) path(name string) string { return filepath.Join(ws.dir, name) }

func (ws workspace) write(name, text string) {
	assert.NoError(ws, os.MkdirAll(filepath.Dir(ws.path(name)), 0o700))
	assert.NoError(ws, os.WriteFile(ws.path(name), []byte(text), 0o600))
}

func TestRoundsThatGetNowhereStall(t *testing.T) {
	const rounds = 7
	same := slices.Repeat([]string{continuing("same")}, rounds)
	inRound := func(round int, change func(workspace)) func(workspace, int) {
		return func(ws workspace, nth int) {
			if nth == round {
				change(ws)
			}
		}
	}
	for name, c := range map[string]struct {
		replies  []string
		work     func(ws workspace, round int)
		adjust   func(*Config, *Request)
		stallsAt int // or 0
	}{
		"nothing is done": {stallsAt: 3},
		"the keys come in another order": {stallsAt: 3, replies: []string{
			same[0], `{"blocker":"","nextSteps":["go on"],"evidence":[],"summary":"same\n","status":"continue"}`, same[0],
		}},
		"a claim is disproved each time": {stallsAt: 3, replies: slices.Repeat([]string{complete("same")}, 3),
			adjust: func(cfg *Config, _ *Request) { cfg.Verify = failing(9, "red") }},
		"the report changes once":       {stallsAt: 5, replies: slices.Concat(same[:2], slices.Repeat([]string{continuing("other")}, 3))},
		"round 2 writes":                {stallsAt: 4, work: inRound(2, func(ws workspace) { ws.write("src/main.go", "new") })},
		"round 2 deletes":               {stallsAt: 4, work: inRound(2, func(ws workspace) { assert.NoError(ws, os.Remove(ws.path("src/main.go"))) })},
		"round 3 renames":               {stallsAt: 5, work: inRound(3, func(ws workspace) { assert.NoError(ws, os.Rename(ws.path("notes"), ws.path("done"))) })},
		"round 3 commits":               {stallsAt: 5, work: inRound(3, func(ws workspace) { ws.write(".git/logs/HEAD", "old new") })},
		"git only refreshes":            {stallsAt: 3, work: func(ws workspace, round int) { ws.write(".git/index", strconv.Itoa(round)) }},
		"the same is written again":     {stallsAt: 4, work: func(ws workspace, _ int) { ws.write("notes", "new") }},
		"every round writes":            {work: func(ws workspace, round int) { ws.write("notes", strconv.Itoa(round)) }},
		"the workspace is elsewhere":    {adjust: func(cfg *Config, _ *Request) { cfg.RemoteWorkspace = true }},
		"the workspace is not known":    {adjust: func(_ *Config, req *Request) { req.Parent.Dir = "" }},
		"the workspace is not there":    {adjust: func(_ *Config, req *Request) { req.Parent.Dir += "-gone" }},
		"the host has not asked for it": {adjust: func(cfg *Config, _ *Request) { *cfg = Config{} }},
	} {
		t.Run(name, func(t *testing.T) {
			ws, w := newWorkspace(t), hire(t, slices.Concat(c.replies, same)...)
			cfg, req := Unattended(), Request{MaxRounds: new(rounds), Parent: engine.Parent{Dir: ws.dir}}
			if c.adjust != nil {
				c.adjust(&cfg, &req)
			}
			if c.work != nil {
				w.work = func(nth int) { c.work(ws, nth) }
			}
			res := w.play(t, cfg, req)
			require.NoError(t, res.Err)
			if c.stallsAt == 0 {
				assert.Equal(t, BudgetLimited, res.Outcome.Status)
				return
			}
			assert.Equal(t, []any{Stalled, c.stallsAt}, []any{res.Outcome.Status, res.Outcome.RoundsStarted})
			assert.Contains(t, res.Outcome.Headline(), "the same report")
		})
	}
}

func TestThreeChecksInARowThatCannotRunStall(t *testing.T) {
	var replies []string
	for i := range 7 {
		replies = append(replies, complete(strconv.Itoa(i)))
	}
	replies[4] = continuing("between")
	checks := 0
	cfg := Unattended()
	cfg.Verify = func(context.Context, engine.Parent) error {
		if checks++; checks == 3 {
			return errors.New("red")
		}
		return fmt.Errorf("no compiler: %w", ErrCannotRun)
	}
	res := hire(t, replies...).play(t, cfg, Request{})
	assert.Equal(t, `{"status":"stalled","roundsStarted":7,"report":`+complete("6")+`,"verified":false}`, string(res.Value))
	assert.Contains(t, res.Outcome.CheckFailure, "no compiler")
	assert.Contains(t, res.Outcome.Headline(), "the check cannot be run")

	cfg.StopWhenStalled, cfg.MaxRounds = false, 4
	assert.Equal(t, BudgetLimited, hire(t, replies...).play(t, cfg, Request{}).Outcome.Status)
}

func TestAFingerprintKeepsToItsLimits(t *testing.T) {
	ws := newWorkspace(t)
	_, err := takeFingerprint(t.Context(), ws.dir, surveyLimits{entries: 3})
	require.ErrorContains(t, err, "too many files")

	unread := surveyLimits{entries: 100}
	before, err := takeFingerprint(t.Context(), ws.dir, unread)
	require.NoError(t, err)
	ws.write("notes", "new")
	after, err := takeFingerprint(t.Context(), ws.dir, unread)
	require.NoError(t, err)
	assert.NotEqual(t, before.Digest, after.Digest, "a file that is not read goes by its time")
}
