package tool_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/audit"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

func filesIn(t *testing.T, dir string) (paths []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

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
	records, err := h.Audit.Records("", second.Run.RunID)
	require.NoError(t, err)
	assert.Equal(t, first.Run.RunID, records[0].ResumedFrom)

	other := h.Config
	other.Parent.Tenant = "other"
	res := workflow(t, other, fixed)
	assert.ErrorIs(t, res.Run.Err, engine.ErrInvalidArgument)
	assert.NotContains(t, res.Text, h.Dir)

	h.Config.Runner.Journals = nil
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
	records, err := h.Audit.Records("", res.Run.RunID)
	require.NoError(t, err)
	require.Len(t, records, 6)
	assert.Equal(t, "named", records[1].Phase)
	assert.Equal(t, engine.ErrScript, records[5].Code)
	assert.NotContains(t, fmt.Sprint(records), "SECRET")

	call.Nested = true
	tool.Workflow(h.Config).Call(t.Context(), call)
	assert.Len(t, filesIn(t, filepath.Join(h.Dir, "runs")), 1)
}

func TestBrokenStateDoesNotFailARun(t *testing.T) {
	h := tooltest.New(t)
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "journals"), nil, 0o600))
	h.Config.Runner.Audit = audit.SinkFunc(func(audit.Record) error { return errors.New("disk full") })
	res := workflow(t, h.Config, input("return agent('one')"))
	assert.Equal(t, `"one"`, value(t, res))
	assert.False(t, res.Run.Resumable)
	assert.NotEmpty(t, res.Run.Notes)
}
