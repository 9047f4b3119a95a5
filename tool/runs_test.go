package tool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

const inBackground = `"run_in_background":true`

func about(t *testing.T, cfg tool.Config, action, id string, more ...string) tool.Result {
	members := append([]string{fmt.Sprintf(`"action":%q,"runId":%q`, action, id)}, more...)
	return tool.Runs(cfg).Call(t.Context(), tool.Call{Input: []byte("{" + strings.Join(members, ",") + "}")})
}

func only(members ...string) json.RawMessage { return []byte("{" + strings.Join(members, ",") + "}") }

func get(res tool.Result, path string) gjson.Result { return gjson.GetBytes(res.Structured, path) }

func TestABackgroundRunOutlivesItsCallAndIsBilledOnce(t *testing.T) {
	h := tooltest.New(t)
	var billed atomic.Int64
	h.Config.OnEnd = func(fin tool.Finished) { billed.Add(fin.Usage.Total()) }
	ctx, cancel := context.WithCancel(t.Context())
	started := tool.Workflow(h.Config).Call(ctx, tool.Call{Input: input("phase('P'); await agent('x'); return agent('wait', {label: 'L'})", inBackground)})
	cancel()
	id := started.Run.RunID
	assert.Equal(t, `["`+id+`","running"]`, get(started, "[runId,state]").Raw)

	require.Eventually(t, func() bool {
		return get(about(t, h.Config, "wait", id, `"seconds":0`), "[state,phase,agentsRunning,agentsEnded,working]").Raw == `["running","P",1,1,["Agent 2 (L): sleep"]]`
	}, time.Minute, time.Millisecond)
	assert.Contains(t, about(t, h.Config, "read", id).Text, "is running")
	assert.Equal(t, "running", get(workflow(t, h.Config, only(resumeFrom(started), inBackground)), "state").Str)
	assert.Contains(t, workflow(t, h.Config, input("return 1", resumeFrom(started))).Text, "wait for it or cancel it")
	assert.Zero(t, billed.Load())

	close(h.Release)
	for range 2 {
		res := about(t, h.Config, "wait", id)
		assert.Equal(t, `["completed","wait",14]`, get(res, "[state,result,usage.inputTokens]").Raw)
		assert.Zero(t, res.Run.Usage)
	}
	h.Runs.Close()
	assert.EqualValues(t, 20, billed.Load())
}

func TestTheIdAloneWaitsOnALiveRunWithoutOwningIt(t *testing.T) {
	h := tooltest.New(t)
	started := workflow(t, h.Config, input("return agent('wait')", inBackground))
	ctx, cancel := context.WithCancel(t.Context())
	res := tool.Workflow(h.Config).Call(ctx, tool.Call{Input: only(resumeFrom(started)), OnEntry: func(engine.Entry) { cancel() }})
	assert.Contains(t, res.Text, "The wait ended early")

	hasty := h.Config
	hasty.Timeout = time.Millisecond
	assert.Equal(t, "running", get(workflow(t, hasty, only(resumeFrom(started))), "state").Str)

	var released bool
	res = tool.Workflow(h.Config).Call(t.Context(), tool.Call{Input: only(resumeFrom(started)), OnEntry: func(engine.Entry) {
		if !released {
			released = true
			close(h.Release)
		}
	}})
	assert.Equal(t, `"wait"`, value(t, res))
	assert.Equal(t, started.Run.RunID, res.Run.RunID)
	assert.EqualValues(t, 1, h.Started.Load())
}

func TestTheIdAloneRecoversOrRetries(t *testing.T) {
	for _, how := range []runs.State{runs.Interrupted, runs.Cancelled} {
		h := tooltest.New(t)
		var billed atomic.Int64
		h.Config.OnEnd = func(fin tool.Finished) { billed.Add(fin.Usage.Total()) }
		first := workflow(t, h.Config, input("return [await agent(args.x), await agent('wait')]", `"args":{"x":"one"}`, inBackground))
		h.AwaitWaiting(t, 1)
		if how == runs.Cancelled {
			assert.Equal(t, "cancelled", get(about(t, h.Config, "cancel", first.Run.RunID), "state").Str)
		}
		h.Restart(t)
		assert.EqualValues(t, how, get(about(t, h.Config, "list", ""), "runs.0.state").Str)
		assert.Contains(t, about(t, h.Config, "wait", first.Run.RunID).Text, "with only resumeFromRunId")
		assert.Contains(t, ralph(t, h.Config, string(only(resumeFrom(first)))).Text, "with the workflow tool")

		close(h.Release)
		second := workflow(t, h.Config, only(resumeFrom(first)))
		assert.Equal(t, `["one","wait"]`, value(t, second))
		assert.Equal(t, how == runs.Interrupted, first.Run.RunID == second.Run.RunID)
		assert.EqualValues(t, 3, h.Started.Load())
		assert.EqualValues(t, 30, billed.Load(), how)
	}
}

func TestALoopGoesOnFromItsIdWithMoreRounds(t *testing.T) {
	h := tooltest.New(t)
	h.Config.Ralph.Verify = func(context.Context, engine.Parent) error { return assert.AnError }
	first := ralph(t, h.Config, `{"objective":"ship","maxRounds":1,`+inBackground+`}`)
	assert.Equal(t, "budget-limited", get(about(t, h.Config, "wait", first.Run.RunID), "result.status").Str)
	assert.Contains(t, about(t, h.Config, "read", first.Run.RunID).Text, assert.AnError.Error())
	assert.Contains(t, workflow(t, h.Config, only(resumeFrom(first))).Text, "with the ralph tool")

	second := ralph(t, h.Config, string(only(resumeFrom(first), `"maxRounds":3`)))
	assert.Equal(t, "[3,false]", get(second, "result.[roundsStarted,verified]").Raw)
	assert.EqualValues(t, 3, h.Started.Load())
}

func TestResumingUsesTheHostsSettingsOfToday(t *testing.T) {
	h := tooltest.New(t)
	first, err := h.Runs.Run(t.Context(), runs.Request{Host: []byte(`"PRIVATE"`), Request: engine.Request{
		Meta: engine.Meta{Name: "n", Description: "d"}, Script: "for (let i = 0; i < 5; i++) await agent('fail ' + i)", Parent: h.Config.Parent, TokenBudget: 1000,
	}})
	require.NoError(t, err)
	again := only(resumeFrom(tool.Result{Run: first}))
	cfg := h.Config
	cfg.Limits.MaxAgents = 2
	assert.ErrorIs(t, workflow(t, cfg, again).Run.Err, engine.ErrAgentCap)
	cfg = h.Config
	cfg.TokenBudget = 20
	assert.Contains(t, workflow(t, cfg, again).Text, "TOKEN_BUDGET")
	for _, action := range []string{"list", "wait", "read", "cancel"} {
		res := about(t, cfg, action, first.RunID)
		assert.Contains(t, res.Text, first.RunID)
		assert.NotContains(t, res.Text+string(res.Structured), "PRIVATE")
	}
}

func TestAModelSeesOnlyItsOwnTenantAndDirectory(t *testing.T) {
	h := tooltest.New(t)
	h.Config.Parent.Dir = "/one"
	live := workflow(t, h.Config, input("return agent('wait')", inBackground)).Run.RunID
	ended := workflow(t, h.Config, input("return 1")).Run.RunID
	assert.NotContains(t, string(about(t, h.Config, "list", "").Structured), "/one")

	for _, parent := range []engine.Parent{{ID: "test", Dir: "/two"}, {ID: "test", Dir: "/one", Tenant: "other"}, {ID: "test"}} {
		cfg := h.Config
		cfg.Parent = parent
		assert.Equal(t, `{"runs":[]}`, string(about(t, cfg, "list", "").Structured))
		tell := func(id string) (texts []string) {
			from := fmt.Sprintf(`"resumeFromRunId":%q`, id)
			for _, res := range []tool.Result{
				about(t, cfg, "wait", id), about(t, cfg, "read", id), about(t, cfg, "cancel", id), about(t, cfg, "list", "", fmt.Sprintf(`"before":%q`, id)),
				workflow(t, cfg, only(from)), workflow(t, cfg, input("return 1", from)), ralph(t, cfg, string(only(from))),
			} {
				assert.True(t, res.IsError)
				texts = append(texts, strings.ReplaceAll(res.Text, id, "ID"))
			}
			return texts
		}
		for _, id := range []string{live, ended, ended[:8]} {
			assert.Equal(t, tell("nosuchrun"), tell(id))
		}
	}
	close(h.Release)
	assert.Equal(t, `"wait"`, value(t, about(t, h.Config, "wait", live)))
}

func TestARunWithNoDirectoryResumesOnlyWithItsScript(t *testing.T) {
	cfg := tooltest.New(t).Config // as are the runs that an earlier version stored
	first := workflow(t, cfg, input("return agent('x')"))
	cfg.Parent.Dir = "/one"
	assert.Contains(t, workflow(t, cfg, only(resumeFrom(first))).Text, "there is no run")
	assert.Contains(t, about(t, cfg, "read", first.Run.RunID).Text, "there is no run")
	assert.Equal(t, `"x"`, value(t, workflow(t, cfg, input("return agent('x')", resumeFrom(first)))))
}

func TestTheListComesInPages(t *testing.T) {
	h := tooltest.New(t)
	other := h.Config
	other.Parent.Dir = "/other"
	var want, got []string
	for range 25 {
		want = append([]string{workflow(t, h.Config, input("return 1")).Run.RunID}, want...)
		workflow(t, other, input("return 1"))
	}
	for before, more := "", true; more; more = before != "" {
		res := about(t, h.Config, "list", "", fmt.Sprintf(`"before":%q`, before))
		for _, id := range get(res, "runs.#.runId").Array() {
			got = append(got, id.Str)
		}
		before = get(res, "before").Str
	}
	assert.Equal(t, want, got)
}

func TestPagesAddUpToTheResult(t *testing.T) {
	cfg, random := tooltest.New(t).Config, rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "字", "😀", `\"`, `\ud800 `}
	for range 20 {
		var text strings.Builder
		for range 600 + random.IntN(1000) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		cfg.MaxResultChars = 250 + random.IntN(300)
		whole := `"` + text.String() + `"`
		called := workflow(t, cfg, input("return "+whole))
		require.Equal(t, whole, value(t, called))
		res := about(t, cfg, "wait", called.Run.RunID)
		require.Equal(t, called.Text, res.Text)
		require.False(t, get(res, "result").Exists())

		var got string
		for {
			page, next := get(res, "text").Str, get(res, "nextOffset")
			require.Contains(t, res.Text, "\n"+page)
			require.LessOrEqual(t, chars.Len(res.Text), cfg.MaxResultChars)
			if got += page; !next.Exists() {
				break
			}
			require.Contains(t, res.Text, fmt.Sprintf(`action "read", runId %q and offset %s.`, called.Run.RunID, next.Raw))
			res = about(t, cfg, "read", called.Run.RunID, `"offset":`+next.Raw)
		}
		require.Equal(t, whole, got)
	}
}

func TestRunsRefusesBadInput(t *testing.T) {
	h := tooltest.New(t)
	id := workflow(t, h.Config, input("return '😀'")).Run.RunID
	assert.Equal(t, `[1,"😀\""]`, get(about(t, h.Config, "read", id, `"offset":3`), "[offset,text]").Raw)
	bare := h.Config
	bare.Runner.Runs = nil
	for want, res := range map[string]tool.Result{
		"action must be":         about(t, h.Config, "delete", id),
		"wait needs a runId":     about(t, h.Config, "wait", ""),
		"seconds must be":        about(t, h.Config, "wait", id, `"seconds":-1`),
		"the result ends at 6":   about(t, h.Config, "read", id, `"offset":7`),
		"unknown arguments":      about(t, h.Config, "read", id, `"page":2`),
		"no journal is kept":     about(t, bare, "list", ""),
		"cannot be left in":      workflow(t, bare, input("return 1", inBackground)),
		"leave out run_in_backg": tool.Workflow(h.Config).Call(t.Context(), tool.Call{Input: input("return 1", inBackground), Nested: true}),
	} {
		assert.True(t, res.IsError)
		assert.Contains(t, res.Text, want)
	}
	require.NoError(t, h.Runs.Delete(t.Context(), "", id))
	assert.Contains(t, about(t, h.Config, "read", id).Text, "deleted or pruned")
}

func TestAStoreThatCannotBeWrittenShowsNoPath(t *testing.T) {
	h := tooltest.New(t)
	require.NoError(t, os.RemoveAll(filepath.Join(h.Dir, "runs.db-owners")))
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "runs.db-owners"), nil, 0o600))
	res := workflow(t, h.Config, input("return 1", inBackground))
	assert.Contains(t, res.Text, "Nothing ran")
	assert.NotContains(t, res.Text, h.Dir)
}
