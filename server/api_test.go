package server

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/apitest"
	"github.com/corral-run/corral/runs"
)

// nextPage follows an answer's link, or gives "".
func nextPage(path string, answer apitest.Answer) string {
	query, _, found := strings.Cut(strings.TrimPrefix(answer.Header.Get("Link"), "<"), `>; rel="next"`)
	if !found {
		return ""
	}
	return strings.Split(path, "?")[0] + query
}

func TestARunIsStartedShownAndDeleted(t *testing.T) {
	api := newSite(t).replica()
	script := `export const meta = {name: 'review', description: 'Reviews', phases: [{title: 'Read'}]}
phase('Read')
const found = await parallel([() => agent('flaky ' + args.file, {model: 'small'}), () => agent('fail'), () => { throw new Error('lost') }])
return {found, big: 1e21}`
	started := api.OK("POST", "/v1/runs", "\ufeff"+fmt.Sprintf(`{"script": %q, "args": {"file": "a\u0000\ud800"}, "tokenBudget": 100}`, script))
	run := "/v1/" + started.Header.Get("Location")
	assert.Equal(t, []any{201, "running", "/v1/runs/" + started.Get("runId").Str}, []any{started.Status, started.Get("state").Str, run})

	shown := api.Finish(run)
	assert.Equal(t, `{"found":["flaky a\u0000\ud800",null,null],"big":1e+21}`, shown.Get("value").Raw)
	assert.Equal(t, `["completed",1,6,"parallel",["completed","failed"]]`, shown.Get(`[state,agentsFailed,usage.outputTokens,errors.0.kind,calls.#.state]`).Raw)
	assert.Equal(t, `["flaky a\u0000\ud800",1,"small",["tool","retry"]]`, api.OK("GET", run+"/calls/1", "").Get(`[prompt,retries,options.model,transcript.#.kind]`).Raw)
	refusedWith(t, api.Do("GET", run+"/calls/3", ""), 404, "NOT_FOUND")
	refusedWith(t, api.Do("GET", run+"/calls/x", ""), 404, "NOT_FOUND")

	asked := api.OK("GET", run+"/request", "")
	assert.Equal(t, `["review",100,"a\u0000\ud800"]`, asked.Get("[meta.name,tokenBudget,args.file]").Raw)
	assert.Contains(t, strings.Split(asked.Get("script").Str, "\n")[shown.Get("errors.0.line").Int()-1], "throw")
	assert.NotContains(t, asked.Raw+shown.Raw, "the host's own")

	api.OK("DELETE", run, "")
	assert.Equal(t, `["completed",false,null,["",""]]`, api.OK("GET", run, "").Get("[state,resumable,value,calls.#.prompt]").Raw)
	for _, gone := range [][2]string{{"GET", "/request"}, {"POST", "/resume"}, {"DELETE", ""}} {
		refusedWith(t, api.Do(gone[0], run+gone[1], ""), 410, "NOT_KEPT")
	}
}

func TestDeletingARetryDeletesEveryAttempt(t *testing.T) {
	api := newSite(t).replica()
	run := api.Start("await agent('private'); throw 1")
	api.Finish(run)
	retry := "/v1/runs/" + api.OK("POST", run+"/resume", "").Get("runId").Str
	api.Finish(retry)
	api.OK("DELETE", retry, "")
	assert.Equal(t, "[false,false]", api.OK("GET", run+"/attempts", "").Get("#.resumable").Raw)
}

func TestALoopIsStartedByItsObjective(t *testing.T) {
	api := newSite(t).replica()
	run := "/v1/runs/" + api.OK("POST", "/v1/runs", `{"objective": "Make it fast", "maxRounds": 3}`).Get("runId").Str
	assert.Equal(t, `["complete","done"]`, api.Finish(run).Get("[status,value.report.summary]").Raw)
	assert.Equal(t, `["Make it fast",3]`, api.OK("GET", run+"/request", "").Get("[objective,maxRounds,script]").Raw)
}

func TestBadRequestsGetOneShapeOfError(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-key-of-this-host")
	api := newSite(t).replica()
	ended := api.Start("return 1")
	api.Finish(ended)
	for _, c := range []struct {
		request, body string
		status        int
		code          string
	}{
		{"POST /v1/runs", ``, 400, "INVALID_ARGUMENT"},
		{"POST /v1/runs", `[1]`, 400, "INVALID_ARGUMENT"},
		{"POST /v1/runs", strings.Repeat(`{"args":`, 1e5), 400, "INVALID_ARGUMENT"},
		{"POST /v1/runs", `{"script": "return 1"}`, 400, "META_INVALID"},
		{"POST /v1/runs", apitest.Script("\nreturn ("), 400, "SCRIPT_PARSE"},
		{"POST /v1/runs", `{"objective": "x", "script": "return 1"}`, 400, "INVALID_ARGUMENT"},
		{"POST /v1/runs", `{"objective": "x", "maxRounds": 100000}`, 400, "INVALID_ARGUMENT"},
		{"POST /v1/runs", `{"resumeFromRunId": "` + ended[len("/v1/runs/"):] + `", "maxRounds": 1}`, 400, "INVALID_ARGUMENT"},
		{"POST /v1/runs", `{"resumeFromRunId": "nope"}`, 404, "NOT_FOUND"},
		{"POST /v1/runs", `{"args": "` + strings.Repeat("x", 20<<20) + `"}`, 413, "TOO_LARGE"},
		{"GET /v1/runs?limit=0", "", 400, "INVALID_ARGUMENT"},
		{"GET /v1/runs?status=error", "", 400, "INVALID_ARGUMENT"},
		{"GET /v1/runs?state=asleep", "", 400, "INVALID_ARGUMENT"},
		{"GET /v1/runs?asking=perhaps", "", 400, "INVALID_ARGUMENT"},
		{"GET /v1/runs?search=%zz", "", 400, "INVALID_ARGUMENT"},
		{"GET /v1/runs?before=nope", "", 404, "NOT_FOUND"},
		{"GET /v1/runs/%00%ff'", "", 404, "NOT_FOUND"},
		{"GET /v1/usage?from=2027-01-01T00:30:00Z", "", 400, "INVALID_ARGUMENT"},
		{"POST " + ended + "/answer", `{"answer": 1}`, 400, "INVALID_ARGUMENT"},
		{"POST " + ended + "/answer", `{"value": 1} and more`, 400, "INVALID_ARGUMENT"},
		{"POST " + ended + "/answer", `{"value": 1}`, 409, "CONFLICT"},
		{"POST " + ended + "/resume", `{"args": {}}`, 400, "INVALID_ARGUMENT"},
		{"POST " + ended + "/resume", `{"tokenBudget": 0}`, 400, "INVALID_ARGUMENT"},
		{"GET " + ended + "/events?after=1", "", 400, "INVALID_ARGUMENT"},
		{"POST /v1/runs", apitest.Script("return 'the-key-of-this-host'"), 400, "INVALID_ARGUMENT"},
		{"PUT /v1/runs", "", 405, "METHOD_NOT_ALLOWED"},
		{"GET /v1/other", "", 404, "NOT_FOUND"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		refusedWith(t, api.Do(method, path, c.body), c.status, c.code)
	}
	assert.Len(t, api.OK("GET", "/v1/runs", "").Array(), 1)
}

func TestAKeyStartsOneRunOnAnyReplica(t *testing.T) {
	site := newSite(t)
	replicas, body := []*replica{site.replica(), site.replica()}, apitest.Script("return agent('once')")
	ids := make([]string, 16)
	var starting sync.WaitGroup
	for i := range ids {
		starting.Go(func() {
			ids[i] = replicas[i%2].OK("POST", "/v1/runs", body, "Idempotency-Key: order 7").Get("runId").Str
		})
	}
	starting.Wait()
	api := replicas[0]
	api.Finish("/v1/runs/" + ids[0])
	assert.Equal(t, strings.Repeat(ids[0], len(ids)), strings.Join(ids, ""))
	assert.EqualValues(t, 1, site.paid.Load())

	assert.Equal(t, "completed", api.OK("POST", "/v1/runs", body, "Idempotency-Key: order 7").Get("state").Str)
	refusedWith(t, api.Do("POST", "/v1/runs", apitest.Script("return 2"), "Idempotency-Key: order 7"), 422, "KEY_REUSED")
	assert.NotEqual(t, ids[0], api.as(globexToken).OK("POST", "/v1/runs", body, "Idempotency-Key: order 7").Get("runId").Str)

	var statuses [2]int
	for i, replica := range replicas {
		starting.Go(func() {
			statuses[i] = replica.Do("POST", "/v1/runs", apitest.Script(fmt.Sprint("return ", i)), "Idempotency-Key: contested").Status
		})
	}
	starting.Wait()
	assert.ElementsMatch(t, []int{201, 422}, statuses)

	// A request that was refused has not used its key up.
	refusedWith(t, api.Do("POST", "/v1/runs", apitest.Script("("), "Idempotency-Key: order 8"), 400, "SCRIPT_PARSE")
	api.OK("POST", "/v1/runs", body, "Idempotency-Key: order 8")
}

func TestAnyReplicaAnswersCancelsAndResumes(t *testing.T) {
	site := newSite(t)
	owner, other := site.replica(), site.replica()
	run := owner.Start(`const n = await ask('How many?', {schema: {type: 'integer'}})
return [n, await tools.ticket({Title: await agent('paid once')}), await agent('hang')]`)
	other.Await(run, "question")
	assert.Equal(t, "How many?", other.OK("GET", run, "").Get("questions.0.text").Str)
	assert.Len(t, other.OK("GET", "/v1/runs?asking=true", "").Array(), 1)
	refusedWith(t, other.Do("POST", run+"/answer", `{"value": "three"}`), 400, "INVALID_ARGUMENT")
	assert.EqualValues(t, 1, other.OK("POST", run+"/answer", `{"value": 3}`).Get("seq").Int())
	refusedWith(t, owner.Do("POST", run+"/answer", `{"seq": 1, "value": 4}`), 409, "CONFLICT")
	for _, event := range other.Stream(run + "/events") {
		if event.Get("ask.function").Str == "ticket" {
			other.OK("POST", run+"/answer", `{"seq": `+event.Get("seq").Raw+`, "value": true}`)
		} else if event.Get("label").Str == "hang" {
			break
		}
	}
	assert.Equal(t, run, "/v1/runs/"+other.OK("POST", run+"/resume", "").Get("runId").Str, "a live run is left alone")
	refusedWith(t, other.Do("DELETE", run, ""), 409, "CONFLICT")
	other.OK("POST", run+"/cancel", "")
	require.Equal(t, "cancelled", other.Finish(run).Get("state").Str)
	assert.Equal(t, "cancelled", other.OK("POST", run+"/cancel", "").Get("state").Str)

	close(site.gate)
	retry := "/v1/runs/" + other.OK("POST", run+"/resume", "", "Idempotency-Key: again").Get("runId").Str
	assert.Equal(t, `[[3,"opened paid once","hang"],true]`, owner.Finish(retry).Get("[value,calls.1.replayed]").Raw)
	assert.Equal(t, retry, "/v1/runs/"+owner.OK("POST", run+"/resume", "", "Idempotency-Key: again").Get("runId").Str)
	assert.Equal(t, `["cancelled","completed"]`, owner.OK("GET", run+"/attempts", "").Get("#.state").Raw)
}

func TestARunIsResumedWithMoreToSpend(t *testing.T) {
	api := newSite(t).replica()
	run := "/v1/runs/" + api.OK("POST", "/v1/runs", `{"tokenBudget": 5, `+apitest.Script("await agent('a'); return agent('b')")[1:]).Get("runId").Str
	require.Equal(t, "TOKEN_BUDGET", api.Finish(run).Get("code").Str)
	assert.Equal(t, "b", api.Finish("/v1/runs/"+api.OK("POST", run+"/resume", `{"tokenBudget": 50}`).Get("runId").Str).Get("value").Str)
}

func TestRunsAndCallsComeInPages(t *testing.T) {
	api := newSite(t).replica()
	for i := range 5 {
		api.Finish(api.Start(fmt.Sprintf("if (%d %% 2) throw 1", i)))
	}
	pages := func(path, member string) (all []string) {
		for path != "" {
			page := api.OK("GET", path, "")
			all, path = append(all, page.Get(member).Raw), nextPage(path, page)
		}
		return all
	}
	assert.Equal(t, []string{"2", "2", "1"}, pages("/v1/runs?limit=2", "#"))
	assert.Equal(t, []string{`["error"]`, `["error"]`}, pages("/v1/runs?limit=1&state=error,cancelled&search=TES", "#.state"))
	assert.Equal(t, []string{"0"}, pages("/v1/runs?search=%25", "#"))

	small := api.Start("for (let i = 1; i <= 5; i++) await agent('call ' + i)")
	api.Finish(small)
	assert.Equal(t, []string{`["call 1","call 2","call 3"]`, `["call 4","call 5"]`}, pages(small+"?limit=3", "calls.#.answer"))
	assert.Equal(t, []string{"8", "6"}, pages(small+"?limit=3", "records.#"))
	assert.Equal(t, []string{"0"}, pages(small+"?limit=0", "calls.#"))

	large := api.Start("for (let i = 0; i < 3; i++) await agent('x'.repeat(3 << 20), {label: 'large'})")
	api.Finish(large)
	assert.Equal(t, []string{"[1,2]", "[3]"}, pages(large, "calls.#.seq"))
}

func TestUsageIsByTenantAndModel(t *testing.T) {
	api := newSite(t).replica()
	run := api.Start("await agent('a', {model: 'small'}); await agent('b', {model: 'large'}); await agent('fail', {model: 'large'})")
	api.Finish(run)
	api.Finish("/v1/runs/" + api.OK("POST", run+"/resume", "").Get("runId").Str) // which pays only for the failure again
	api.OK("DELETE", run, "")

	const since = "/v1/usage?from=2020-01-01T00:00:00Z"
	assert.Equal(t, `[["acme"],28,1,["large","small"],[9,3]]`,
		api.OK("GET", since, "").Get("[tenants.#.tenant,tenants.0.usage.inputTokens,tenants.0.usage.costUsd,tenants.0.usageByModel.#.model,tenants.0.usageByModel.#.outputTokens]").Raw)
	assert.Equal(t, `[["acme","globex"],[12,0]]`, api.as(operatorToken).OK("GET", since, "").Get("[tenants.#.tenant,tenants.#.usage.outputTokens]").Raw)
	assert.Equal(t, "0", api.OK("GET", since+"&to=2021-01-01T00:00:00Z", "").Get("tenants.0.usage.inputTokens").Raw)
}

func TestAStoreThatIsDownIsNoFaultOfTheRequest(t *testing.T) {
	site := newSite(t)
	api := site.replica()
	api.OK("GET", "/readyz", "")
	require.NoError(t, api.store.Close())
	for _, answer := range []apitest.Answer{api.Do("GET", "/v1/runs", ""), api.Do("GET", "/v1/runs/a", ""), api.Do("POST", "/v1/runs", apitest.Script("return 1"))} {
		refusedWith(t, answer, 503, "UNAVAILABLE")
		assert.Equal(t, "1", answer.Header.Get("Retry-After"))
	}
	assert.Equal(t, []int{503, 200}, []int{api.Do("GET", "/readyz", "").Status, api.Do("GET", "/healthz", "").Status})
}

func TestAnAllowanceHoldsAcrossReplicas(t *testing.T) {
	site := newSite(t)
	limited := func(_ *Config, cfg *runs.Config) {
		cfg.Allowance = func(tenant string) runs.Allowance { return map[string]runs.Allowance{"acme": {Tokens: 25}}[tenant] }
	}
	first, second := site.replica(limited), site.replica(limited)
	run := first.Start("for (let i = 0; i < 100; i++) await agent('call ' + i)")
	assert.Equal(t, `["error","TOKEN_BUDGET",true]`, first.Finish(run).Get("[state,error.code,resumable]").Raw)
	assert.EqualValues(t, 3, site.paid.Load())

	for _, answer := range []apitest.Answer{second.Do("POST", "/v1/runs", apitest.Script("return 1")), second.Do("POST", run+"/resume", "")} {
		refusedWith(t, answer, 429, "ALLOWANCE_SPENT")
		assert.NotEmpty(t, answer.Header.Get("Retry-After"))
	}
	assert.Equal(t, `[[25],[30]]`, second.as(operatorToken).OK("GET", "/v1/usage", "").Get("[tenants.#.allowance.tokens,tenants.#.allowance.used]").Raw)
	globex := second.as(globexToken)
	assert.Equal(t, "a", globex.Finish(globex.Start("return agent('a')")).Get("value").Str)
}
