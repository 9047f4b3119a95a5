//go:build integration && linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/isolated"
	"github.com/corral-run/corral/internal/pgtest"
)

func TestFleet(t *testing.T) {
	dir, inside := isolated.Run(t, func(dir string) {
		installCLI(t, filepath.Join(dir, "cli"))
		isolated.CondaInstall(t, filepath.Join(dir, "postgresql"), pgtest.Package)
	})
	if !inside {
		return
	}
	cli := filepath.Join(dir, "cli", "bin", "temporal")
	s := startServer(t, cli, 7233)

	// These are busy or timed, and so run alone.
	t.Run("payloads", func(t *testing.T) { payloads(t, s.rig(t)) })
	t.Run("throughput", func(t *testing.T) { throughput(t, s.rig(t)) })
	t.Run("one_of_three_killed", func(t *testing.T) { oneOfThreeKilled(t, s.rig(t)) })

	// These mostly wait, so more can run at once than there are cores.
	together(t, s, map[string]func(*testing.T, *rig){
		"writer_killed": writerKilled, "cancellation": cancellation, "host_killed": hostKilled,
		"no_worker": noWorker, "backlog": backlog, "children_of_killed_worker": childrenOfKilledWorker, "transcript": transcript,
	})
	together(t, s, map[string]func(*testing.T, *rig){
		"worker_stopped": workerStopped, "budget_and_models": budgetAndModels, "resume": resume, "ralph": ralph, "secrets": secrets,
		"server_lost": func(t *testing.T, _ *rig) { serverLost(t, cli) },
	})
	together(t, s, map[string]func(*testing.T, *rig){
		"host_recovered": hostRecovered, "usage_across_a_kill": usageAcrossAKill, "cancelled_after_recovery": cancelledAfterRecovery,
		"taken_over_through_a_codec": takenOverThroughACodec, "traced": traced, "no_journal": noJournal,
	})

	postgres, err := pgtest.Start(filepath.Join(dir, "postgresql", "bin"))
	require.NoError(t, err)
	defer postgres.Close()
	together(t, s, map[string]func(*testing.T, *rig){
		"served_on_sqlite":        func(t *testing.T, r *rig) { servedAcrossADeployAndAKill(t, r, "") },
		"served_on_postgresql":    func(t *testing.T, r *rig) { servedAcrossADeployAndAKill(t, r, postgres.Database(t)) },
		"cancelled_with_no_owner": func(t *testing.T, r *rig) { cancelledWithNoOwner(t, r, postgres.Database(t)) },
	})
}

func together(t *testing.T, s server, tests map[string]func(*testing.T, *rig)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, s.rig(t)) }) })
	}
	all.Wait()
}

// fanOut is a script of n agents, whose prompt may use ${i}.
func fanOut(n int, prompt string) string {
	return fmt.Sprintf("return parallel(Array.from({length: %d}, (_, i) => () => agent(`%s`)))", n, prompt)
}

// hang is an agent that never ends by itself.
const hang = "echo $$ >> pids; exec sleep 600"

func oneOfThreeKilled(t *testing.T, r *rig) {
	var victim *program
	for range 3 {
		victim = r.shellWorker("--read-only", "--concurrency", "4")
	}
	host := r.run(fanOut(200, "echo $PPID >> starts; if [ -e hold-$PPID ]; then "+hang+"; fi; sleep 0.1; echo $((${i} * ${i}))"))
	r.awaitLines("starts", 80)
	r.touch(fmt.Sprint("hold-", victim.cmd.Process.Pid))
	r.awaitLines("pids", 4) // every slot of the victim is in the middle of an agent
	victim.kill()

	var got, want []string
	require.NoError(t, json.Unmarshal([]byte(host.value()), &got))
	for i := range 200 {
		want = append(want, fmt.Sprint(i*i))
	}
	assert.Equal(t, want, got)
	starts := r.lines("starts")
	assert.Len(t, starts, 204)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(starts))), 3, "workers")
}

func throughput(t *testing.T, r *rig) {
	const agents = 18
	rate := func() float64 {
		// The script times itself, to leave out the start of the process.
		host := r.run("const start = Date.now(); await (async () => {"+fanOut(agents, "sleep 1")+"})(); return Date.now() - start", "--no-journal")
		took, err := time.ParseDuration(host.value() + "ms")
		require.NoError(t, err)
		return agents / took.Seconds()
	}
	r.shellWorker("--concurrency", "2")
	one := rate()
	r.shellWorker("--concurrency", "2")
	r.shellWorker("--concurrency", "2")
	three := rate()
	t.Logf("agents a second: %.2f on one worker, %.2f on three", one, three)
	assert.Greater(t, three, 1.25*one) // about 3 on an idle machine
}

func payloads(t *testing.T, r *rig) {
	r.worker("--exec", `if [ "$CORRAL_MODEL" = twice ]; then sed p; else cat; fi`)
	got := r.run(`
		const fits = '<'.repeat(2e6), odd = 'a\0\u2028"😀'
		const schema = {type: 'object', properties: {z: {type: 'string'}, a: {type: 'number'}}}
		return {
			fits: await agent(fits) === fits,
			odd: await agent(odd) === odd,
			value: await agent('{"z":"\\ud800\\u0000","a":1}', {schema}),
			answer: await agent(fits, {model: 'twice'}),
			prompt: await agent(fits + fits).catch(e => e.code + ' ' + /Temporal's payload limit/.test(e.message)),
		}`, "--lease", "30s").report()
	assert.Equal(t, `{"fits":true,"odd":true,"value":{"z":"\ud800\u0000","a":1},"answer":null,"prompt":"AGENT_START true"}`, string(got.Value))
	require.NotEmpty(t, got.Failures)
	assert.Equal(t, "too-large", got.Failures[0].Reason)
	assert.Contains(t, got.Failures[0].Message, "Temporal's payload limit")
}

func writerKilled(t *testing.T, r *rig) {
	first := r.shellWorker()
	host := r.run("return [await agent('" + hang + "'), await agent('echo >> failed; echo oops >&2; exit 3')]")
	r.awaitLines("pids", 1)
	r.shellWorker()
	first.kill()

	got := host.report()
	assert.JSONEq(t, "[null, null]", string(got.Value))
	require.Len(t, got.Failures, 2)
	assert.Equal(t, "worker-lost", got.Failures[0].Reason)
	assert.Regexp(t, fmt.Sprint("worker ", first.cmd.Process.Pid, "@.* died .* can write"), got.Failures[0].Message)
	assert.Contains(t, got.Failures[1].Message, "oops")
	assert.Len(t, r.lines("pids"), 1)
	assert.Equal(t, "\n", read(filepath.Join(r.dir, "failed")))
}

func childrenOfKilledWorker(t *testing.T, r *rig) {
	w := r.shellWorker()
	r.run(fanOut(1, "sleep 600 & echo $$ $! >> pids; setsid sleep 600 & echo $! >> pids; wait"))
	pids := r.awaitLines("pids", 3)
	require.True(t, alive(pids[0]) && alive(pids[1]) && alive(pids[2]))
	w.kill()
	eventually(t, "the agent, its child and its daemon to end", func() bool { return !slices.ContainsFunc(pids, alive) })
}

func transcript(t *testing.T, r *rig) {
	r.shellWorker()
	got := r.run(fanOut(1, "echo step-one >&2; sleep 2; echo step-two >&2")).report()
	assert.Regexp(t, `(?s)step-one.*step-two.*step-one.*step-two`, r.show(got.RunID, "1"), "in the prompt, and then in the transcript")
}

func cancellation(t *testing.T, r *rig) {
	r.shellWorker("--concurrency", "3")
	host := r.run(fanOut(8, "sleep 600 & echo $$ $! >> pids; wait"))
	pids := r.awaitLines("pids", 6)
	host.signal(os.Interrupt)

	got := host.report()
	assert.Equal(t, 130, got.Status)
	eventually(t, "the agents to stop", func() bool { return !slices.ContainsFunc(pids, alive) })
	r.awaitNoWorkflows(got.RunID)
	assert.Equal(t, `["free"]`, r.run(fanOut(1, "echo free")).value())
	assert.Len(t, r.lines("pids"), 6, "the queued agents never start")
}

func hostKilled(t *testing.T, r *rig) {
	r.shellWorker("--concurrency", "2")
	host := r.run(fanOut(6, hang), "--host-wait", "2s")
	pids := r.awaitLines("pids", 2)
	host.kill()

	eventually(t, "the agents to stop", func() bool { return !slices.ContainsFunc(pids, alive) })
	assert.Equal(t, `["free"]`, r.run(fanOut(1, "echo free")).value())
	assert.Len(t, r.lines("pids"), 2, "the queued agents never start")
}

func noWorker(t *testing.T, r *rig) {
	check := func(got report, status int) {
		assert.Equal(t, status, got.Status)
		assert.Contains(t, got.Error.Message, fmt.Sprintf("no worker is polling the Temporal queue %q", r.queue))
	}
	check(r.run(fanOut(1, "true"), "--worker-wait", "1s", "--lease", "30s").report(), 2)

	only := r.shellWorker("--read-only")
	host := r.run("try { await agent('"+hang+"') } catch {}", "--worker-wait", "5s")
	r.awaitLines("pids", 1)
	only.kill()
	check(host.report(), 1)
}

// backlog waits behind another host's agent for longer than it would wait for a worker.
func backlog(t *testing.T, r *rig) {
	r.shellWorker("--concurrency", "1")
	first := r.run(fanOut(1, "echo $$ >> pids; sleep 15; echo first"))
	r.awaitLines("pids", 1)
	assert.Equal(t, `["second"]`, r.run(fanOut(1, "echo second"), "--worker-wait", "5s").value())
	assert.Equal(t, `["first"]`, first.value())
}

func workerStopped(t *testing.T, r *rig) {
	first := r.shellWorker("--read-only", "--drain", "10m")
	host := r.run(`return parallel([
		() => agent('echo $$ >> pids; until [ -e go ]; do sleep 0.1; done; echo $PPID').finally(() => log('drained')),
		() => agent('if [ -e go ]; then echo $PPID; else ` + hang + `; fi'),
	])`)
	pids := r.awaitLines("pids", 2)
	second := r.shellWorker("--read-only")
	first.signal(syscall.SIGTERM)
	eventually(t, "the drain", func() bool { return strings.Contains(read(first.stderr), "stopping") })
	r.touch("go")
	eventually(t, "the first answer", func() bool { return strings.Contains(read(host.stderr), "drained") })
	first.signal(syscall.SIGTERM)

	assert.Zero(t, first.wait())
	assert.False(t, slices.ContainsFunc(pids, alive))
	assert.Equal(t, fmt.Sprintf(`["%d","%d"]`, first.cmd.Process.Pid, second.cmd.Process.Pid), host.value())
}

func budgetAndModels(t *testing.T, r *rig) {
	var calls atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"usage": {"prompt_tokens": 90, "completion_tokens": 10}, "choices": [{"finish_reason": "tool_calls", "message":
			{"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": {"name": "list", "arguments": "{}"}}]}}]}`)
	}))
	defer model.Close()
	r.env = []string{"OPENAI_API_KEY=dummy"}
	r.worker("--provider", "openai", "--model", "small", "--base-url", model.URL)

	got := r.run("await agent('loop')", "--budget", "500").report()
	assert.Equal(t, engine.ErrTokenBudget, got.Error.Code)
	assert.Equal(t, engine.Usage{InputTokens: 450, OutputTokens: 50, Model: "small"}, got.Usage)
	assert.EqualValues(t, 5, calls.Load(), "no call is made past the budget")

	for _, flags := range [][]string{nil, {"--no-journal"}} { // refused by Identify, and by Start
		got = r.run("await agent('hi', {model: 'huge'})", flags...).report()
		assert.Equal(t, engine.ErrUnsupportedOption, got.Error.Code)
		assert.Contains(t, got.Error.Message, `use one of ["small"]`)
	}
}

func resume(t *testing.T, r *rig) {
	script := fanOut(3, "echo ${i} >> starts; test ${i} != 1 -o -e mended && echo ${i}")
	w := r.shellWorker()
	first := r.run(script).report()
	assert.JSONEq(t, `["0", null, "2"]`, string(first.Value))
	r.touch("mended")
	assert.Equal(t, `["0","1","2"]`, r.run(script, "--resume", first.RunID).value())
	assert.Len(t, r.lines("starts"), 4)

	w.signal(syscall.SIGTERM)
	assert.Zero(t, w.wait())
	r.worker("--exec", "echo other")
	assert.Equal(t, `["other","other","other"]`, r.run(script, "--resume", first.RunID).value())
}

func ralph(t *testing.T, r *rig) {
	r.worker("--exec", `echo x >> rounds; if [ $(wc -l < rounds) -lt 3 ]
		then echo '{"status": "continue", "summary": "more", "evidence": [], "nextSteps": ["again"], "blocker": ""}'
		else echo '{"status": "complete", "summary": "done", "evidence": ["rounds"], "nextSteps": [], "blocker": ""}'; fi`)
	assert.Contains(t, start(t, r.host("ralph", "count to three")).value(), `"status":"complete","roundsStarted":3`)
}

func secrets(t *testing.T, r *rig) {
	const key = "dummy-temporal-key"
	r.env = []string{"TEMPORAL_API_KEY=" + key, "TEMPORAL_TLS=false", "TEMPORAL_GRPC_META_TOKEN=" + key}
	w := r.shellWorker()
	host := r.run(fanOut(1, "env"))
	assert.Contains(t, host.value(), "PWD="+r.dir)
	assert.NotContains(t, host.value()+read(host.stderr)+read(w.stderr), key)
}

func serverLost(t *testing.T, cli string) {
	r := startServer(t, cli, 7333).rig(t)
	r.shellWorker()
	host := r.run(fanOut(1, hang), "--worker-wait", "5s")
	pid := r.awaitLines("pids", 1)[0]
	r.kill()

	got := host.report()
	assert.Equal(t, 1, got.Status)
	assert.Contains(t, got.Error.Message, "the Temporal server")
	eventually(t, "the agent to stop", func() bool { return !alive(pid) })
	assert.Contains(t, r.run("return 1").report().Error.Message, "cannot use the Temporal server at 127.0.0.1:7333")
}
