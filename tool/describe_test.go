package tool_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

func TestDescriptionsFollowTheDeployment(t *testing.T) {
	cfg := tooltest.New(t).Config
	cfg.Runner.Runs = nil
	plain := tool.Workflow(cfg)
	assert.Equal(t, `["args","meta","script","tokenBudget"]`, gjson.GetBytes(plain.InputSchema, "properties.@keys").Raw)
	assert.Contains(t, plain.Description, "At most 16 agents run at once (the rest queue), and 1000 in all")
	assert.Contains(t, tool.Ralph(cfg).Description, "fails the call. Nothing checks")
	assert.NotContains(t, tool.Ralph(cfg).Description, "stalled")
	assert.Equal(t, `["script","meta"]`, gjson.GetBytes(plain.InputSchema, "required").Raw)

	cfg = tooltest.New(t).Config
	cfg.Limits = engine.Limits{MaxAgents: 37, Memory: 1536 << 10}
	cfg.Dialect, cfg.Workflows, cfg.TokenBudget, cfg.Timeout = engine.ClaudeCode, engine.SavedWorkflows(t.TempDir()), 4321, time.Minute
	cfg.Ralph.MaxRounds, cfg.Ralph.Verify = 9, func(context.Context, engine.Parent) error { return nil }
	full := tool.Workflow(cfg)
	assert.Equal(t, `["args","meta","name","resumeFromRunId","run_in_background","script","tokenBudget"]`, gjson.GetBytes(full.InputSchema, "properties.@keys").Raw)
	for _, only := range []string{"37 in all", "1536 KiB", "4321 tokens", "after 1m0s", "export const meta", "effort", "workflow(name", "resumeFromRunId", "run_in_background", "setTimeout"} {
		assert.Contains(t, full.Description, only)
		assert.NotContains(t, plain.Description, only)
	}
	assert.NotContains(t, full.Description, "isolation", "the provider has no worktrees")
	assert.NotContains(t, full.Description, "timers")
	cfg.Ralph.Retries, cfg.Ralph.StopWhenStalled = 2, true
	assert.Regexp(t, "at most 9.*stalled.*3 tries.*The host checks", tool.Ralph(cfg).Description)
	assert.NotContains(t, full.Description+plain.Description+tool.Ralph(cfg).Description, "%!")
}

func TestTheExampleComesEarlyAndRuns(t *testing.T) {
	cfg := tooltest.New(t).Config
	for _, cfg.Dialect = range []engine.Dialect{engine.Standard, engine.ClaudeCode} {
		_, rest, _ := strings.Cut(chars.Head(tool.Workflow(cfg).Description, 2048), "Example:\n")
		example, _, whole := strings.Cut(rest, "\n\n")
		require.True(t, whole)
		assert.Contains(t, value(t, workflow(t, cfg, input(example, `"args":{"files":["a.go"]}`))), `List the bugs in a.go"],"failed":0`)
	}
}

func TestSchemasFitRealCalls(t *testing.T) {
	cfg := tooltest.New(t).Config
	for _, c := range []struct {
		tool  tool.Tool
		input []byte
	}{
		{tool.Workflow(cfg), input("await agent('note x'); return agent('fail y')", `"args":{}`)},
		{tool.Ralph(cfg), []byte(`{"objective":"ship","maxRounds":2}`)},
		{tool.Workflow(cfg), input("return 1", `"run_in_background":true`)},
		{tool.Runs(cfg), []byte(`{"action":"list"}`)},
	} {
		res := c.tool.Call(t.Context(), tool.Call{Input: c.input})
		for raw, instance := range map[string][]byte{string(c.tool.InputSchema): c.input, string(c.tool.OutputSchema): res.Structured} {
			compiled, err := schema.Compile([]byte(raw))
			require.NoError(t, err)
			assert.NoError(t, compiled.Validate(t.Context(), instance))
			assert.Error(t, compiled.Validate(t.Context(), []byte(`{"runId":1,"resumeFromRunId":1}`)))
		}
		assert.Equal(t, c.tool.Name != "runs", strings.Contains(c.tool.Policy, "only when the person asks"))
	}
}
