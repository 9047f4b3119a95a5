//go:build unix

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider/dryrun"
)

// asCommand, set in its environment, makes the test binary the corral command.
const asCommand = "CORRAL_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(Main(Extension{}))
	}
	home, err := os.MkdirTemp("", "corral-cli")
	if err != nil {
		panic(err)
	}
	os.Setenv("HOME", home)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "OPENAI_API_KEY", process.DepthVariable} {
		os.Unsetenv(name)
	}
	// The processes that tests start find the guest compiled.
	if _, err := engine.New(engine.Config{CacheDir: config.CacheDir()}); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		os.RemoveAll(home)
		os.Exit(status)
	}))
}

// workspace moves the test to a new directory with the given files, and gives
// it a state folder of its own, which it returns.
func workspace(t *testing.T, files map[string]string) (stateDir string) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Chdir(folder(t, files))
	return config.DefaultStateDir()
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		write(t, filepath.Join(dir, name), text)
	}
	return dir
}

func write(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func contents(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

type result struct {
	status         int
	stdout, stderr string
}

func extended(ext Extension, stdin string, args ...string) result {
	var stdout, stderr bytes.Buffer
	status := newApp(ext, strings.NewReader(stdin), &stdout, &stderr).run(args)
	return result{status, stdout.String(), stderr.String()}
}

func corral(args ...string) result { return extended(Extension{}, "", args...) }

// script runs a body from standard input.
func script(body string, flags ...string) result {
	return extended(Extension{}, body, append([]string{"run", "-"}, flags...)...)
}

// exits checks the status and returns standard output.
func (r result) exits(t *testing.T, status int) string {
	t.Helper()
	require.Equal(t, status, r.status, r.stderr)
	return r.stdout
}

// refused checks that nothing ran, and why.
func (r result) refused(t *testing.T, why string) {
	t.Helper()
	assert.Empty(t, r.exits(t, exitRefused))
	assert.Contains(t, r.stderr, why)
}

type fullReport struct {
	report
	Value json.RawMessage
}

// report checks the status and reads the one object of --json.
func (r result) report(t *testing.T, status int) (rep fullReport) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(r.exits(t, status)), &rep), r.stdout)
	return rep
}

func TestVersionAndHelp(t *testing.T) {
	assert.Regexp(t, `^corral version \S+\n$`, corral("--version").exits(t, 0))
	assert.Contains(t, corral("run", "--help").exits(t, 0), "--dry-run")
	corral().refused(t, "Available Commands")
}

func TestMisuseIsRefusedInBothForms(t *testing.T) {
	workspace(t, map[string]string{"a.js": "return 1", "exec.toml": "[providers.mine]\ntype = 'exec'\ncommand = 'cat'"})
	cases := map[string]string{
		"rum a.js":                                              "unknown command",
		"run --dry-run":                                         "give one workflow",
		"run a.js a.js --dry-run":                               "give one workflow",
		"run a.js --bogus":                                      "unknown flag",
		"run a.js":                                              "--provider NAME",
		"run a.js --dry-run=false":                              "--exec COMMAND",
		"run a.js --dry-run --exec cat":                         "--dry-run and --exec",
		"run a.js --exec=":                                      "cannot be empty",
		"run a.js --exec cat --model m":                         "--model goes only with --provider",
		"run a.js --dry-run --allow-write":                      "--allow-write goes only with --provider",
		"run a.js --provider nobody":                            "claude, codex, openai",
		"run a.js --provider openai":                            "--model",
		"run a.js --provider openai --model m":                  "OPENAI_API_KEY",
		"run a.js --provider claude --base-url x":               "http",
		"run a.js --config exec.toml --provider mine --model m": "does not apply",
		"run a.js --dry-run --config none.toml":                 "none.toml",
		"run a.js --dry-run --resume abc":                       "keeps no journal",
		"run a.js --exec cat --resume abc --no-journal":         "--no-journal",
		"run a.js --exec cat --resume abc":                      "abc",
		"run a.js --exec cat --resume ../../a":                  "../../a",
		"run a.js --exec cat --budget 5":                        "reports no usage",
		"run a.js --dry-run --state-dir a.js":                   "state folder",
		"run a.js --dry-run --events a.js":                      "would overwrite a.js",
		"run a.js --dry-run --events no/such":                   "no/such",
		"run a.js --dry-run --args {":                           "--args is not JSON",
		"run a.js --dry-run --args @none":                       "none",
		"run a.js --dry-run --cpu 5":                            "unit",
		"run - --dry-run --args @-":                             "only once",
		"run ./b.js --dry-run":                                  "no such file",
		"run b --dry-run":                                       ".claude/workflows",
		"run /dev/zero --dry-run":                               "too large",
		"ralph --dry-run":                                       "give one objective",
		"ralph go --dry-run --verify true":                      "--dry-run",
		"ralph go --exec cat --verify=":                         "cannot be empty",
		"ralph go --exec cat --verify-timeout 1s":               "only with --verify",
		"ralph go --dry-run --max-rounds 1.5":                   "whole number",
		"ralph go --dry-run --max-rounds 5 --max-agents 2":      "only 2 agents",
	}
	for _, flag := range []string{"concurrency", "max-agents", "cpu", "memory", "timeout", "agent-timeout", "budget", "max-rounds"} {
		for _, value := range []string{"0", "-1", "-1s"} {
			cases[fmt.Sprintf("ralph go --dry-run --%s %s", flag, value)] = "--" + flag
		}
	}
	for line, why := range cases {
		t.Run(line, func(t *testing.T) {
			corral(strings.Fields(line)...).refused(t, why)
			rep := corral(strings.Fields(line+" --json")...).report(t, exitRefused)
			assert.Nil(t, rep.RunID)
			assert.Equal(t, engine.Errored, rep.StopReason)
			assert.Equal(t, engine.ErrInvalidArgument, rep.Error.Code)
			assert.Contains(t, rep.Error.Message, why)
		})
	}
	assert.Equal(t, "return 1", contents(t, "a.js"))
	assert.Equal(t, "[]\n", corral("runs", "--json").exits(t, 0))
}

func TestNestingIsBounded(t *testing.T) {
	workspace(t, nil)
	t.Setenv(process.DepthVariable, "1")
	assert.Equal(t, "\"2\"\n", script(`return agent("echo $CORRAL_DEPTH")`, "--exec", "sh").exits(t, 0))
	assert.Equal(t, "[]\n", corral("runs", "--json").exits(t, 0), "only root runs are recorded")

	t.Setenv(process.DepthVariable, "2")
	script("return 1", "--exec", "cat").refused(t, process.DepthVariable)
	corral("ralph", "go", "--exec", "cat").refused(t, process.DepthVariable)
	corral("mcp", "--exec", "cat").refused(t, process.DepthVariable)
}

func TestExamplesRehearse(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for name, want := range map[string]string{"audit": `"confirmed":[{`, "pipeline": `"checked":true`, "until-dry": `"nothing new"`} {
		rep := corral("run", "../examples/"+name+".js", "--dry-run", "--json").report(t, 0)
		assert.Contains(t, string(rep.Value), want)
		assert.Empty(t, rep.Failures)
	}
}

func TestExamplesOwnUpToFailedChildren(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	value := func(name, command string, flags ...string) string {
		return corral(append([]string{"run", "../examples/" + name + ".js", "--exec", command}, flags...)...).exits(t, exitLost)
	}
	const finding = `"file":"a.go","line":1,"severity":"low","claim":"c"`
	assert.JSONEq(t, `{"summary":null,"confirmed":[],"unverified":[{`+finding+`}],"refuted":0,"notAudited":["y"]}`,
		value("audit", `grep -q 'for x\.' && echo '{"findings":[{`+finding+`}]}'`, "--args", `{"topics":["x","y"]}`))
	assert.JSONEq(t, `{"pages":[],"failed":["a"]}`, value("pipeline", "false", "--args", `{"modules":["a"]}`))
	assert.JSONEq(t, `{"stoppedBecause":"out of rounds; there may be more","rounds":3,"failedSearches":6,"hits":[]}`,
		value("until-dry", `grep -q telltale && echo '{"hits":[]}'`, "--args", `{"maxRounds":3}`))
	corral("run", "../examples/audit.js", "--exec", "false").exits(t, exitFailed)
}

func TestDryRunSaysSoAndShowsThePlan(t *testing.T) {
	workspace(t, nil)
	r := script(`phase("Fan"); await parallel([1,2,3,4,5].map(i => () => agent("a" + i))); phase("Sum"); await agent("b")`,
		"--dry-run", "--concurrency", "3", "--json")
	rep := r.report(t, 0)
	assert.True(t, rep.DryRun)
	assert.False(t, rep.Resumable)
	assert.Equal(t, &dryrun.Plan{Agents: 6, Peak: 3, Phases: []dryrun.PhasePlan{{Title: "Fan", Agents: 5, Peak: 3}, {Title: "Sum", Agents: 1, Peak: 1}}}, rep.Plan)
	assert.Contains(t, r.stderr, "nothing real ran")
	assert.Regexp(t, `Fan +5 +3\n +Sum +1 +1\n`, r.stderr)
}
