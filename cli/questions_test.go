//go:build unix

package cli

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const someFunctions = `
[tools.note]
command = "cat >> notes"
input_schema = { type = "object", required = ["text"] }
[tools.deploy]
command = "cat >> deployed"
approval = true
[mcp_servers.idle]
command = "touch started"
tools = ["a"]
`

func projectWithFunctions(t *testing.T, body string) project {
	t.Parallel()
	p := newProject(t, body)
	write(t, p.path("c.toml"), someFunctions)
	return p
}

// asking waits until the latest run has a question open, and returns the run's id.
func (p project) asking() (id string) {
	require.Eventually(p.t, func() bool {
		latest := gjson.Get(p.corral("runs", "--json").stdout, "0")
		id = latest.Get("runId").Str
		return latest.Get("openQuestions").Int() > 0
	}, patience, 10*time.Millisecond)
	return id
}

func TestFunctionsNeedNoAgentsAndADryRunCallsNone(t *testing.T) {
	p := projectWithFunctions(t, `export const meta = {name: 'n', description: 'd'}
		await tools.note({text: args.text.trim()}); return typeof await tools.note({text: 2})`)
	p.corral("run", "a.js", "--config", "c.toml", "--dry-run", "--provider", "openai", "--model", "m", "--base-url", "http://localhost").exits(t, 0)
	assert.NotContains(t, p.corral("check", "a.js", "--config", "c.toml", "--provider", "openai", "--model", "m", "--base-url", "http://localhost").stderr, "stopped early")
	assert.NoFileExists(t, p.path("notes"))
	write(t, p.path("b.js"), "return tools.deploy()")
	assert.Contains(t, p.corral("run", "b.js", "--config", "c.toml", "--dry-run").exits(t, 0), "[dry run]")

	assert.Equal(t, `"string"`+"\n", p.corral("run", "a.js", "--config", "c.toml", "--args", `{"text": "a"}`).exits(t, 0))
	assert.Equal(t, "{\"text\":\"a\"}\n{\"text\":2}\n", contents(t, p.path("notes")))
	assert.NoFileExists(t, p.path("started"), "a server that the script does not name")
	p.corral("ralph", "go", "--config", "c.toml").refused(t, "choose where agents come from")

	write(t, p.path("a.js"), "await agent('x')")
	failed := p.corral("run", "a.js", "--config", "c.toml")
	failed.exits(t, exitFailed)
	assert.Contains(t, failed.stderr, "give --provider")

	declared := p.corral("tools", "--config", "c.toml")
	assert.Contains(t, declared.exits(t, exitFailed), "note(input: Record<string, any>): Promise<string>")
	assert.Contains(t, declared.stderr, "mcp_servers.idle: cannot reach the server")
}

func TestAQuestionIsAnsweredAfterAKill(t *testing.T) {
	p := projectWithFunctions(t, `await tools.note({text: 'once'})
		const count = await ask('How\x1b[2J many?', {schema: {type: 'integer'}})
		return [count, await tools.deploy({count}).catch(e => e.message)]`)
	first := p.child("run", "a.js", "--config", "c.toml").start()
	id := p.asking()
	first.signal(syscall.SIGKILL)
	first.wait()

	assert.Contains(t, p.corral("runs", id).exits(t, 0), "question #2: How\ufffd[2J many?")
	p.corral("answer", id, "three").refused(t, "still open")
	p.corral("answer", id, "7", "3").refused(t, "no such question")
	answered := p.corral("answer", id[:6], "--", "-3")
	answered.exits(t, 0)
	assert.Contains(t, answered.stderr, "corral resume "+id)
	p.corral("answer", id, "4").refused(t, "no such question")

	second := p.child("resume", id).start()
	require.Eventually(t, func() bool {
		return gjson.Get(p.corral("runs", id, "--json").stdout, "questions.0.input").Raw == `{"count":-3}`
	}, patience, 10*time.Millisecond)
	p.corral("answer", id, "no").exits(t, 0)
	assert.Equal(t, `[-3,"tools.deploy: the person refused this call"]`+"\n", second.wait().exits(t, 0))
	assert.Contains(t, second.stderr.String(), "To allow it: corral answer "+id+" 3 yes")
	assert.Equal(t, "{\"text\":\"once\"}\n", contents(t, p.path("notes")))
	assert.NoFileExists(t, p.path("deployed"))
}

func TestARunsAgentsCannotAnswer(t *testing.T) {
	p := projectWithFunctions(t, `tools.deploy(); return agent(args + ' answer "$(cat id)" yes 2>&1; true')`)
	self, err := os.Executable()
	require.NoError(t, err)
	ways := []string{self}
	if runtime.GOOS == "linux" {
		ways = append(ways, "env -u CORRAL_DEPTH -u CORRAL_LINEAGE "+self, "exec 2>&1; exec env -u CORRAL_DEPTH -u CORRAL_LINEAGE "+self)
	}
	write(t, p.path("id"), "any")
	for _, way := range ways {
		res := p.corral("run", "a.js", "--config", "c.toml", "--exec", "exec sh -s | cat", "--args", way, "--allow-failures")
		assert.Contains(t, res.exits(t, 0), "only a person may answer", way)
	}
}

func TestAQuestionThatNobodyCanAnswerEndsTheRun(t *testing.T) {
	p := projectWithFunctions(t, `log(String(await ask('Soon?', {timeout: 50}))); await ask('Ever?')`)
	res := p.corral("run", "a.js", "--exec", "cat", "--no-journal")
	res.exits(t, exitCancelled)
	assert.Regexp(t, "(?s)log: null.*nobody can answer", res.stderr)
}

func TestQuestionsAreAskedOnTheTerminal(t *testing.T) {
	p := projectWithFunctions(t, `const late = await ask('Quick', {timeout: 400}), name = await ask('Name?')
		await tools.deploy({name}); return [late, name, await ask('Elsewhere?')].join()`)
	screen, tty, err := pty.Open()
	if err != nil {
		t.Skip("no terminals here:", err)
	}
	defer screen.Close()
	defer tty.Close()
	c := p.child("run", "a.js", "--config", "c.toml")
	c.Stdin, c.Stderr = tty, tty
	c.start()

	var shown []byte
	exchange := func(await, typed string) {
		for chunk := make([]byte, 4096); !bytes.Contains(shown, []byte(await)); {
			n, err := screen.Read(chunk)
			require.NoError(t, err)
			shown = append(shown, chunk[:n]...)
		}
		_, shown, _ = bytes.Cut(shown, []byte(await))
		_, err := io.WriteString(screen, typed)
		require.NoError(t, err)
	}
	exchange("question #2: Name?", " Ada \ny\n") // the second line comes too soon to approve anything
	exchange(`input: {"name":" Ada "}`, "perhaps\n")
	exchange("must be yes or no", "y\n")
	exchange("question #4", "\x04")
	exchange("To answer: corral answer", "")
	go func() { _, _ = io.Copy(io.Discard, screen) }()
	p.corral("answer", p.asking(), "4").refused(t, "give the answer too")
	p.corral("answer", p.asking(), "there").exits(t, 0)
	assert.Equal(t, `", Ada ,there"`+"\n", c.wait().exits(t, 0))
	assert.FileExists(t, p.path("deployed"))
}

func TestTheExampleReviewsAndAsks(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	example, err := filepath.Abs("../examples/review-changes")
	require.NoError(t, err)
	run := []string{"run", filepath.Join(example, "review.js"), "--config", filepath.Join(example, "config.toml")}
	assert.Contains(t, p.corral(append(run, "--dry-run")...).exits(t, 0), `"saved":true`)
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("the example's function needs git")
	}
	git := exec.Command("sh", "-c", "git init -q && git add a.js && git -c user.name=n -c user.email=e commit -qm first && echo changed > a.js")
	git.Dir = p.dir
	require.NoError(t, git.Run())

	id := p.accepted(p.corral(append(run, "--detach", "--exec", `echo '{"findings": ["odd"]}'`)...))
	p.corral("answer", p.asking(), "yes").exits(t, 0)
	assert.Contains(t, p.corral("wait", id).exits(t, 0), `"saved":true`)
	assert.Equal(t, `{"findings":["a.js: odd"]}`, strings.TrimSpace(contents(t, p.path("review.json"))))
}
