package tool_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/audit"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

func resumeFrom(res tool.Result) string { return fmt.Sprintf(`"resumeFromRunId":%q`, res.Run.RunID) }

func TestARunThatStopsEarlyCanBeResumed(t *testing.T) {
	h := tooltest.New(t)
	first := workflow(t, h.Config, input("await agent('one'); throw new Error('typo')"))
	require.True(t, first.IsError)
	assert.Contains(t, first.Text, fmt.Sprintf("resumeFromRunId %q", first.Run.RunID))

	assert.True(t, workflow(t, h.Config, input("return (", resumeFrom(first))).IsError, "a refusal must not use the journal up")
	fixed := input("return [await agent('one'), await agent('two')]", resumeFrom(first))
	second := workflow(t, h.Config, fixed)
	assert.Equal(t, `["one","two"]`, value(t, second))
	assert.Contains(t, second.Text, "2 started, 1 replayed")
	assert.NotContains(t, second.Text, "resumeFromRunId")
	assert.EqualValues(t, 2, h.Started.Load())
	assert.Equal(t, first.Run.RunID, h.Records(t, second.Run.RunID)[0].ResumedFrom)

	other := h.Config
	other.Parent.Tenant = "other"
	res := workflow(t, other, fixed)
	assert.ErrorIs(t, res.Run.Err, engine.ErrInvalidArgument)
	assert.NotContains(t, res.Text, h.Dir)

	h.Config.Runner.Runs = nil
	assert.Contains(t, workflow(t, h.Config, fixed).Text, "no journal is kept")
	assert.NotContains(t, workflow(t, h.Config, input("await agent('one'); throw 1")).Text, "resume")
}

func TestRootCallsAreAuditedWithoutTheirContent(t *testing.T) {
	h := tooltest.New(t)
	call := tool.Call{
		Input: input(`log('SECRET'); await agent('SECRET', {phase: 'named'}); await agent('fail SECRET'); throw new Error('SECRET')`,
			`"args":{"key":"SECRET"}`),
		OnEvent: func(engine.Event) { panic("the host's listener") },
	}
	res := tool.Workflow(h.Config).Call(t.Context(), call)
	records := h.Records(t, res.Run.RunID)
	require.Len(t, records, 6)
	assert.Equal(t, "named", records[1].Phase)
	assert.Equal(t, engine.ErrScript, records[5].Code)
	assert.NotContains(t, fmt.Sprint(records), "SECRET")

	call.Nested = true
	tool.Workflow(h.Config).Call(t.Context(), call)
	assert.Len(t, h.List(t, ""), 1)

	var sunk []audit.Record
	h.Config.Runner.Runs, h.Config.Runner.Audit = nil, audit.SinkFunc(func(r audit.Record) error { sunk = append(sunk, r); return nil })
	for _, call.Nested = range []bool{true, false} {
		tool.Workflow(h.Config).Call(t.Context(), call)
	}
	assert.Len(t, sunk, 6, "without a store")
	assert.NotContains(t, fmt.Sprint(sunk), "SECRET")
}

func TestBrokenStateDoesNotFailARun(t *testing.T) {
	h := tooltest.New(t)
	require.NoError(t, h.Store.Close())
	full := audit.SinkFunc(func(audit.Record) error { return errors.New("disk full") })
	h.Config.Runner.Runs = runs.New(h.Engine, runs.Config{Store: h.Store, Audit: full, Logger: h.Config.Runner.Logger})
	defer h.Config.Runner.Runs.Close()
	res := workflow(t, h.Config, input("return agent('one')"))
	assert.Equal(t, `"one"`, value(t, res))
	assert.False(t, res.Run.Resumable)
	assert.NotEmpty(t, res.Run.Notes)
}

func TestPrepareGivesAStoredRequestTheHostsSettings(t *testing.T) {
	h := tooltest.New(t)
	h.Config.Host, h.Config.TokenBudget = []byte(`"then"`), 500
	stored, err := h.Runs.Request(t.Context(), "", workflow(t, h.Config, input("return 1")).Run.RunID)
	require.NoError(t, err)
	assert.Equal(t, `"then"`, string(stored.Host))

	now := h.Config
	now.Host, now.Route, now.Limits.MaxAgents, now.Timeout, now.Ralph.MaxRounds = []byte(`"now"`), "host", 7, time.Hour, 3
	now.Workflows = engine.SavedWorkflows(t.TempDir())
	for hosts, want := range map[int64]int64{0: 500, 100: 100, 900: 500} {
		req := stored
		req.Route, req.MaxAgents, now.TokenBudget = "gone", new(99), hosts
		require.True(t, now.Prepare(&req))
		assert.Equal(t, []any{want, "host", 7, 7, time.Hour, `"now"`}, []any{req.TokenBudget, req.Route, req.Limits.MaxAgents, *req.MaxAgents, req.Timeout, string(req.Host)})
		assert.NotNil(t, req.Workflows)
	}
	stored.Loop = &runs.Loop{MaxRounds: new(50)}
	require.True(t, now.Prepare(&stored))
	assert.Equal(t, []int{3, 3}, []int{*stored.Loop.MaxRounds, stored.Loop.Config.MaxRounds})

	for _, stored.Parent = range []engine.Parent{{Tenant: "other"}, {Dir: "/other"}} {
		assert.False(t, now.Prepare(&stored))
	}
}

func TestNoContentKeepsOnlyTheRecord(t *testing.T) {
	h := tooltest.New(t)
	h.Config.NoContent = true
	res := workflow(t, h.Config, input("await agent('one'); throw 1"))
	assert.False(t, h.List(t, "")[0].Resumable)
	assert.NotContains(t, res.Text+string(tool.Workflow(h.Config).InputSchema), "resumeFromRunId")
	assert.Contains(t, workflow(t, h.Config, input("return 1", resumeFrom(res))).Text, "no journal is kept")
	assert.Contains(t, workflow(t, h.Config, input("return 1", inBackground)).Text, "cannot be left")
}
