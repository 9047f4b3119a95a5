package server

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/runs"
)

func TestEventsGoOnFromAnyIdOnAnotherReplica(t *testing.T) {
	site := newSite(t)
	first := site.replica()
	run := first.Start(`log('one\n\ndata: forged\r'); await agent('a'); await agent('hang'); log('two')`)
	var seen []string
	var last string
	for id, event := range first.Stream(run + "/events") {
		if seen, last = append(seen, event.Get("type").Str), id; event.Get("label").Str == "hang" {
			go first.stop() // which closes the stream
		}
	}
	first.stop()
	close(site.gate)
	second := site.replica()
	for id, event := range second.Stream(run+"/events", "Last-Event-ID: "+last) {
		seen, last = append(seen, event.Get("type").Str), id
	}
	assert.Equal(t, "start log agent-start agent-end agent-start agent-end log end", strings.Join(seen, " "))
	assert.Equal(t, 204, second.Do("GET", run+"/events", "", "Last-Event-ID: "+last).Status)
	refusedWith(t, second.Do("GET", run+"/events", "", "Last-Event-ID: -1"), 400, "INVALID_ARGUMENT")
}

func TestChangesAddUpToTheRunThroughAnInterruption(t *testing.T) {
	site := newSite(t)
	owner := site.replica()
	watching := site.replica(func(_ *Config, cfg *runs.Config) { cfg.Prepare = func(*runs.Request) bool { return false } })
	run := owner.Start(`phase('Read'); await agent('a', {model: 'small'}); phase('Fix'); return (await parallel([() => agent('hang'), () => agent('fail')]))[0]`)

	calls, states := map[int64]gjson.Result{}, map[string]bool{}
	var phases, narration, recovered []gjson.Result
	var last, usage gjson.Result
	for _, change := range watching.Stream(run + "/changes") {
		for _, call := range change.Get("calls").Array() {
			calls[call.Get("seq").Int()] = call
		}
		phases, narration = append(phases, change.Get("phases").Array()...), append(narration, change.Get("narration").Array()...)
		if recovered, last = append(recovered, change.Get("recovered").Array()...), change; change.Get("usageByModel").Exists() {
			usage = change.Get("usageByModel")
		}
		switch state := change.Get("run.state").Str; {
		case states[state]:
		case state == "running" && calls[3].Get("state").Str == "failed" && calls[2].Get("doing").Exists():
			states[state] = true
			owner.stop()
		case state == "interrupted":
			states[state] = true
			assert.Equal(t, "queued", calls[2].Get("state").Str)
			close(site.gate)
			site.replica()
		}
	}
	require.Equal(t, `["completed","hang"]`, last.Get("[run.state,result.value]").Raw)
	assert.Equal(t, []int{2, 2, 1}, []int{len(phases), len(narration), len(recovered)})
	assert.Equal(t, `[21,7]`, usage.Get("#.inputTokens").Raw)
	assert.EqualValues(t, 1, calls[2].Get("restarts").Int())
	for _, want := range watching.OK("GET", run, "").Get("calls").Array() {
		const members = "[state,phase,started,ended,reason,usage,tools]"
		assert.Equal(t, want.Get(members).Raw, calls[want.Get("seq").Int()].Get(members).Raw)
	}
}

func TestLongLabelsAndQuestionsComeInSeveralChanges(t *testing.T) {
	api := newSite(t).replica()
	run := api.Start(`const long = 'x'.repeat(3 << 20)
for (let i = 0; i < 5; i++) await agent('a', {label: long + i, phase: long})
await ask(long)`)
	api.Await(run, "question")
	changes, calls := 0, map[int64]gjson.Result{}
	for _, change := range api.Stream(run + "/changes") {
		changes++
		for _, call := range change.Get("calls").Array() {
			calls[call.Get("seq").Int()] = call
		}
		if calls[6].Get("question").Exists() {
			break
		}
	}
	assert.Greater(t, changes, 1)
	assert.Len(t, calls, 6)
	assert.Equal(t, []int{200, 3 << 20}, []int{len([]rune(calls[5].Get("label").Str)), len(calls[6].Get("question.text").Str)})
	page := api.OK("GET", run, "")
	assert.Equal(t, []int{1, 3<<20 + 1}, []int{len(page.Get("calls").Array()), len(page.Get("calls.0.label").Str)})
}
