package mcpserver

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

const inBackground = `"run_in_background":true`

func actionOf(id int, action, runID string) string {
	return callOf(id, "runs", fmt.Appendf(nil, `{"action":%q,"runId":%q,"seconds":3600}`, action, runID))
}

func TestAWaitIsBoundedLikeAnyCallAndEndsAlone(t *testing.T) {
	h := tooltest.New(t)
	c := servePipes(t, h.Config, Options{MaxCalls: 1})
	id := c.ask(runOf(1, "await agent('wait')", inBackground)).Get("result.structuredContent.runId").Str
	for n, end := range []func(){func() { c.send(cancelOf(2)) }, c.stop} {
		c.send(actionOf(2+n, "wait", id))
		c.awaitProgress("Run " + id)
		assert.Contains(t, c.ask(actionOf(9, "list", "")).Raw, "OVERLOADED")
		end()
		assert.Regexp(t, "(?s)is running.*ended early.*resumeFromRunId", c.answer().Get("result.content.0.text").Str)
	}
	require.NoError(t, c.served())
	h.Runs.Close()
	assert.Equal(t, runs.Interrupted, h.AwaitEnd(t, ""))
}

func TestBackgroundRunsCountAgainstTheirTenant(t *testing.T) {
	s := serveHost(t, tooltest.NewWith(t, engine.Config{TenantQuota: engine.Quota{Runs: 1}}), HTTPConfig{})
	north := s.session("north")
	id := s.result(s.post(north, runOf(1, "await agent('wait')", inBackground))).Get("structuredContent.runId").Str
	assert.Contains(t, s.result(s.post(north, runOf(2, "return 1", inBackground))).Raw, "OVERLOADED")
	assert.Contains(t, s.result(s.post(s.session("south"), actionOf(1, "cancel", id))).Raw, "there is no run")
	s.status("DELETE /mcp", north, "")

	close(s.Release)
	for range 2 {
		assert.Equal(t, "completed", s.result(s.post(s.session("north"), actionOf(1, "wait", id))).Get("structuredContent.state").Str)
	}
	s.Runs.Close()
	metrics := s.metrics("north")
	assert.Contains(t, metrics, `corral_tenant_runs_settled_total{reason="completed",tenant="north"} 1`+"\n")
	assert.Contains(t, metrics, `corral_tenant_tokens_total{kind="input",tenant="north"} 7`+"\n")
	assert.Contains(t, metrics, `corral_tenant_calls_total{outcome="answered",tenant="north",tool="runs"} 2`+"\n")
}

func TestANewServerCanTakeUpItsTenantsRuns(t *testing.T) {
	old := serveHTTP(t, HTTPConfig{})
	old.read(old.post(old.session("north"), runOf(1, "await agent('x'); await agent('wait')", inBackground)))
	old.AwaitWaiting(t, 1)
	old.Restart(t)
	close(old.Release)

	s := serveHost(t, old.Host, HTTPConfig{})
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan struct{})
	go func() {
		defer close(served)
		runs.New(s.Engine, runs.Config{Store: s.Store, Prepare: s.server.Prepare}).Serve(ctx)
	}()
	require.Eventually(t, func() bool { return s.List(t, "north")[0].State == runs.Completed }, time.Minute, time.Millisecond)
	stop()
	<-served
	assert.Contains(t, s.metrics("north"), `corral_tenant_tokens_total{kind="input",tenant="north"} 21`+"\n")
	assert.False(t, s.server.Prepare(&runs.Request{}))
}

func TestRunsIsMarkedAsAToolThatCanStopAgents(t *testing.T) {
	for readOnly, want := range map[bool]string{true: "[false,false,true,false]", false: "[false,true,true,false]"} {
		h := tooltest.NewWith(t, engine.Config{Providers: map[string]engine.Provider{"only": declaring{can: engine.Capabilities{ReadOnly: readOnly}}}})
		tools := servePipes(t, h.Config, Options{}).ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Get("result.tools")
		assert.Equal(t, want, tools.Get(`#(name=="runs").annotations.[readOnlyHint,destructiveHint,idempotentHint,openWorldHint]`).Raw)
	}
}
