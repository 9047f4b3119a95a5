//go:build unix

package cli

import (
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// gated is an agent that writes its id to the file pid, and answers once the file go exists.
const gated = `agent("echo $PPID > host; echo $$ > pid; until [ -e go ]; do sleep 0.01; done; echo through")`

// A project is a directory with a state folder, in which commands run as processes.
type project struct {
	t   *testing.T
	dir string
}

func newProject(t *testing.T, body string) project { return project{t, scriptDir(t, body)} }

func (p project) child(args ...string) *child { return newChild(p.t, p.dir, args...) }

func (p project) corral(args ...string) result { return p.child(args...).start().wait() }

func (p project) path(name string) string { return filepath.Join(p.dir, name) }

// accepted returns the id that --detach printed, and has the run stopped when the test ends.
func (p project) accepted(r result) string {
	id := strings.TrimSuffix(r.exits(p.t, 0), "\n")
	require.Regexp(p.t, `^\w+$`, id)
	p.t.Cleanup(func() { corral("cancel", id, "--state-dir", p.path("state/corral")) })
	return id
}

// signalHost waits for the gated agent, signals the process that started it, and waits for that to let go.
func (p project) signalHost(id string, s syscall.Signal) {
	p.child().sleeping()
	require.NoError(p.t, syscall.Kill(int(gjson.Parse(contents(p.t, p.path("host"))).Int()), s))
	rep := p.corral("wait", id, "--json").report(p.t, exitFailed)
	require.Equal(p.t, runs.Interrupted, rep.State)
	require.NoError(p.t, os.Remove(p.path("pid")))
}

func TestADetachedRunHoldsNothingOfItsCallers(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	c := p.child("run", "-", "--exec", "exec sh", "--detach", "--args", "@/dev/fd/3")
	args, argsWriter := pipe(t)
	spare, spareWriter := pipe(t)
	c.Stdin, c.ExtraFiles = strings.NewReader(`return [args, await agent("echo $`+detachedVariable+`"), await `+gated+`]`), []*os.File{args, spareWriter}
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err := argsWriter.WriteString("7")
	require.NoError(t, err)
	argsWriter.Close()
	id := p.accepted(c.start().wait()) // which reads both streams to their ends
	spareWriter.Close()
	_, err = io.ReadAll(spare)
	require.NoError(t, err)
	assert.Error(t, syscall.Kill(-c.Process.Pid, 0), "nothing is left in the caller's process group")

	c.sleeping()
	assert.Regexp(t, id+` .* running `, p.corral("runs").exits(t, 0))
	assert.Equal(t, id+"\n", p.corral("resume", id[:6], "--detach").exits(t, 0))
	waiters := []*child{p.child("wait", id[:6]).start(), p.child("resume", id).start()}
	write(t, p.path("go"), "")
	for _, waiter := range waiters {
		assert.Equal(t, `[7,"","through"]`+"\n", waiter.wait().exits(t, 0))
	}
}

func TestDetachRefusesAsRunDoes(t *testing.T) {
	t.Parallel()
	p := newProject(t, "return (")
	for _, line := range []string{"run a.js --exec cat", "run a.js", "run none.js --exec cat --json", "resume none --json"} {
		want := p.corral(strings.Fields(line)...)
		want.exits(t, exitRefused)
		assert.Equal(t, want, p.corral(strings.Fields(line+" --detach")...), line)
	}
	p.corral("run", "a.js", "--dry-run", "--detach").refused(t, "--dry-run")

	for variable, why := range map[string]string{"XDG_STATE_HOME=" + os.DevNull: "state folder", "CORRAL_DEPTH=1": "may not use --detach"} {
		c := p.child("ralph", "go", "--exec", "cat", "--detach")
		c.Env = append(c.Env, variable)
		c.start().wait().refused(t, why)
	}
}

func TestCancelStopsARunInAnotherProcess(t *testing.T) {
	t.Parallel()
	p := newProject(t, "await "+sleeper)
	started := p.corral("run", "a.js", "--exec", "sh", "--detach", "--json").exits(t, 0)
	assert.Equal(t, "running", gjson.Get(started, "state").Str)
	id := p.accepted(result{stdout: gjson.Get(started, "runId").Str})
	gone := p.child().sleeping()

	waiter := p.child("wait", id, "--json")
	r, w := pipe(t)
	waiter.Stderr = w
	waiter.start()
	_, err := r.Read(make([]byte, 1))
	require.NoError(t, err)
	waiter.signal(syscall.SIGINT)
	assert.Equal(t, runs.Running, waiter.wait().report(t, exitCancelled).State)
	assert.Regexp(t, id+` .* running `, p.corral("runs").exits(t, 0))

	assert.JSONEq(t, `{"runId":"`+id+`","state":"cancelled"}`, p.corral("cancel", id, "--json").exits(t, 0))
	gone()
	assert.Equal(t, engine.ErrCancelled, p.corral("wait", id, "--json").report(t, exitCancelled).Error.Code)
	again := p.corral("cancel", id)
	again.exits(t, 0)
	assert.Contains(t, again.stderr, "already ended")
}

func TestResumeRecoversARunFromAnywhere(t *testing.T) {
	t.Parallel()
	p := newProject(t, `return [args, await agent("echo >> calls; echo $NAME"), await `+gated+`]`)
	write(t, p.path("agent.sh"), "export NAME=mine; exec sh")
	write(t, p.path("c.toml"), "default_provider = 'mine'\n[providers.mine]\ntype = 'exec'\ncommand = '. ./agent.sh'")
	id := p.accepted(p.corral("run", "a.js", "--config", "c.toml", "--args", "plain words", "--detach"))
	p.signalHost(id, syscall.SIGKILL)
	assert.Contains(t, p.corral("wait", id).stderr, "corral resume "+id)

	require.NoError(t, os.Remove(p.path("a.js")))
	elsewhere := func(args ...string) result {
		c := p.child(args...)
		c.Dir = t.TempDir()
		return c.start().wait()
	}
	assert.Equal(t, id+"\n", elsewhere("resume", id, "--detach").exits(t, 0))
	p.signalHost(id, syscall.SIGTERM)

	write(t, p.path("go"), "")
	rep := elsewhere("resume", id[:8], "--json").report(t, 0)
	assert.Equal(t, id, *rep.RunID)
	assert.JSONEq(t, `["plain words","mine","through"]`, string(rep.Value))
	assert.Len(t, contents(t, p.path("calls")), 1)
}

func TestAnInterruptedRunCanBeCancelled(t *testing.T) {
	t.Parallel()
	p := newProject(t, "await "+gated)
	id := p.accepted(p.corral("run", "a.js", "--exec", "exec sh", "--detach"))
	p.signalHost(id, syscall.SIGKILL)
	p.corral("cancel", id).exits(t, 0)
	p.corral("wait", id).exits(t, exitCancelled)
}

func TestWaitExitsAsRunDid(t *testing.T) {
	workspace(t, nil)
	for _, c := range []struct {
		body, flag string
		status     int
	}{
		{"return {a: -0}", "", exitCompleted},
		{"throw new Error('no')", "", exitFailed},
		{"return agent('false')", "", exitLost},
		{"return agent('false')", "--allow-failures", exitCompleted},
		{"await agent('sleep 60')", "--timeout=50ms", exitCancelled},
	} {
		ran := script(c.body, strings.Fields("--exec sh --json "+c.flag)...)
		id := *ran.report(t, c.status).RunID
		assert.Equal(t, ran.stdout, corral("wait", id, "--json").exits(t, c.status))
		if c.status == exitLost {
			assert.Equal(t, "null\n", corral("wait", id, "--allow-failures").exits(t, 0))
		}
	}
	unkept := corral("wait", *script("return 1", "--exec", "sh", "--no-journal", "--json").report(t, 0).RunID)
	assert.Empty(t, unkept.exits(t, exitFailed))
	assert.Contains(t, unkept.stderr, "not kept")
}

func TestFlagsOverrideThoseOfAResumedRun(t *testing.T) {
	workspace(t, nil)
	const body = `return [args, await agent("a"), await agent("b"), await agent("c")]`
	first := *script(body, "--exec", "cat", "--max-agents", "1", "--args", "1", "--json").report(t, exitFailed).RunID
	assert.Equal(t, engine.ErrAgentCap, corral("resume", first, "--json").report(t, exitFailed).Error.Code)

	second := corral("resume", first, "--max-agents", "3", "--json").report(t, 0)
	assert.NotEqual(t, first, *second.RunID)
	assert.Equal(t, 1, second.AgentsReplayed)
	assert.Equal(t, `[2,"A","B","C"]`+"\n", corral("resume", *second.RunID, "--exec", "tr a-z A-Z", "--args", "2").exits(t, 0))

	corral("resume", first, "--verify", "true").refused(t, "is for a Ralph loop")
	corral("resume", first, "--dry-run").refused(t, "does not go with resume")
	corral("resume", first, "--model", "m").refused(t, "goes only with --provider")
	corral("resume", first, "--tenant", "other").refused(t, "no such run")

	// A new source leaves the old one's flags behind.
	paid := *script(`return agent("x")`, "--provider", "openai", "--model", "m", "--base-url", modelServer(t), "--allow-write", "--json").report(t, 0).RunID
	assert.Equal(t, 1, corral("resume", paid, "--provider", "openai", "--json").report(t, 0).AgentsReplayed)
	assert.Equal(t, "\"x\"\n", corral("resume", paid, "--exec", "cat").exits(t, 0))
}

func TestHintsNameTheStateFolder(t *testing.T) {
	workspace(t, nil)
	r := script("throw 1", "--exec", "cat", "--state-dir", "my state")
	r.exits(t, exitFailed)
	assert.Regexp(t, `corral resume \w+ --state-dir '/.*/my state'`, r.stderr)
}

func TestRunsShowsWhatWasAskedAndAnswered(t *testing.T) {
	workspace(t, nil)
	deep := strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000) // within an object, more than encoding/json takes
	r := script(`await agent("echo one; echo two", {label: "lines"}); await agent("echo why >&2; false"); return -0`, "--exec", "sh", "--args", deep, "--json")
	id := *r.report(t, exitLost).RunID

	shown := corral("runs", id[:7], "--json").exits(t, 0)
	assert.Equal(t, `["completed",-0,null,{"inputTokens":0,"outputTokens":0}]`, gjson.Get(shown, "[state,value,error,usage]").Raw)
	assert.Equal(t, deep, gjson.Get(shown, "args").Raw)
	assert.Equal(t, `[[1,"agent","","completed","echo one; echo two","one\ntwo"],[2,"agent","","failed","echo why >&2; false",null]]`,
		gjson.Get(shown, "calls.#.[seq,kind,phase,state,prompt,answer]").Raw)
	assert.Regexp(t, `lines\n +asked: +echo one; echo two\n +answered: +one two\n2 .*\n +asked: .*\n +failed: +exit status 1: why\n$`, corral("runs", id).exits(t, 0))

	assert.Contains(t, corral("runs", id, "1").exits(t, 0), "\nAnswered:\n    one\n    two\n")
	assert.Equal(t, "one\ntwo", gjson.Get(corral("runs", id, "1", "--json").exits(t, 0), "answer").Str)
	corral("runs", id, "3").refused(t, "no such call")
	corral("runs", id, "x").refused(t, "not the number")
}

func TestAStoreThatNeedsCareIsNeverPassedOver(t *testing.T) {
	path := filepath.Join(workspace(t, nil), "runs.db")
	script("return 1", "--exec", "cat").exits(t, 0)
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	_, err = db.Exec("PRAGMA user_version = 99")
	require.NoError(t, err)
	require.NoError(t, db.Close())
	script("return 1", "--exec", "cat").refused(t, "later version")

	const rubbish = "this is not a database, though it is long enough to have a header"
	path = filepath.Join(workspace(t, nil), "runs.db")
	write(t, path, rubbish)
	script("return 1", "--exec", "cat").refused(t, "damaged")
	corral("runs").refused(t, path)
	assert.Equal(t, rubbish, contents(t, path))
}

func TestRunsOfAnEarlierVersionStillResume(t *testing.T) {
	legacy, err := filepath.Abs("../runs/testdata/legacy")
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(workspace(t, nil), os.DirFS(legacy)))
	t.Chdir("/") // where they ran
	t.Setenv("AGENT", "false")
	was := gjson.Parse(contents(t, filepath.Join(legacy, "want", "chain-3.json")))
	id := was.Get("runId").Str

	assert.Contains(t, corral("runs").exits(t, 0), id)
	corral("resume", id).refused(t, "earlier version")
	assert.JSONEq(t, was.Get("value").Raw, corral("run", filepath.Join(legacy, "steps.js"), "--exec", `eval "$AGENT"`, "--resume", id).exits(t, 0))
}

func TestTheConfigurationBoundsWhatIsKept(t *testing.T) {
	workspace(t, map[string]string{"c.toml": "audit = {max_runs = 2, max_age = '1d'}\nlimits.max_calls = 1"})
	const twoTimers = header + "for (const _ of [1, 2]) await new Promise(done => setTimeout(done))"
	for range 5 {
		assert.Equal(t, engine.ErrAgentCap, script(twoTimers, "--exec", "cat", "--config", "c.toml", "--json").report(t, exitFailed).Error.Code)
	}
	assert.LessOrEqual(t, gjson.Get(corral("runs", "--json").exits(t, 0), "#").Int(), int64(3), "two, and the one that ended last")
}
