//go:build soak && linux

package soak

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
)

var (
	kills    = flag.Int("kills", 200, "how many times to kill the command in the middle of a run")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of the scripts, and of the times of the kills")
)

// loggingAgent reads "NAME SECONDS INPUT" and logs its name. It fails if that starts with x.
const loggingAgent = `read -r name seconds input; echo "$name" >> calls; sleep "$seconds"
case $name in x*) exit 1;; esac; printf '%s(%s)' "$name" "$input"`

// A program makes a random script, in which every call has a name of its own.
type program struct {
	*rand.Rand
	names int
}

// A step is a JavaScript function from a string to a promise of one, and the same in Go.
type step struct {
	source string
	value  func(input string) string
}

func (p *program) step(depth int) step {
	switch kind := p.IntN(4); {
	case depth == 0:
		return p.agent()
	case kind == 0:
		inner := p.step(depth - 1)
		return step{fmt.Sprintf("async v => { await new Promise(done => setTimeout(done, %d)); return (%s)(v) }", p.IntN(30), inner.source), inner.value}
	case kind == 1:
		first, second := p.step(depth-1), p.step(depth-1)
		return step{
			fmt.Sprintf("async v => (%s)(await (%s)(v))", second.source, first.source),
			func(v string) string { return second.value(first.value(v)) },
		}
	case kind == 2:
		return p.fanOut(depth-1, "async v => (await parallel([%s].map(([f]) => () => f(v)))).join('+')", 1)
	}
	return p.fanOut(depth-1, "async v => (await pipeline([%s], ([f]) => f(v), (v, [, g]) => g(v))).join('+')", 2)
}

// fanOut fills a format with items, each of which is a list of stages.
func (p *program) fanOut(depth int, format string, stages int) step {
	items, sources := make([][]step, 2+p.IntN(2)), []string{}
	for i := range items {
		var parts []string
		for range stages {
			next := p.step(depth)
			items[i], parts = append(items[i], next), append(parts, next.source)
		}
		sources = append(sources, "["+strings.Join(parts, ", ")+"]")
	}
	return step{fmt.Sprintf(format, strings.Join(sources, ", ")), func(input string) string {
		var values []string
		for _, item := range items {
			v := input
			for _, stage := range item {
				v = stage.value(v)
			}
			values = append(values, v)
		}
		return strings.Join(values, "+")
	}}
}

func (p *program) agent() step {
	p.names++
	name, fails := fmt.Sprint("a", p.names), p.IntN(6) == 0
	if fails {
		name = "x" + name
	}
	source := fmt.Sprintf("async v => await agent('%s 0.0%02d ' + v.slice(-40), {label: '%[1]s'}) ?? 'lost'", name, p.IntN(40))
	return step{source, func(v string) string {
		if fails {
			return "lost"
		}
		return name + "(" + v[max(len(v)-40, 0):] + ")"
	}}
}

// A victim is the command, in a directory with one script and a state folder.
type victim struct {
	*testing.T
	binary, home, dir string
}

func (v victim) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(v.Context(), v.binary, append(args, "--state-dir", filepath.Join(v.dir, "state"))...)
	cmd.Dir, cmd.Env = v.dir, []string{"HOME=" + v.home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (v victim) read(into any, args ...string) {
	out, err := v.command(append(args, "--json")...).Output()
	require.NoError(v, err, "%s", out)
	require.NoError(v, json.Unmarshal(out, into))
}

type shownRun struct {
	RunID string
	State runs.State
	Value string
	Error json.RawMessage
	Calls []struct {
		Kind, Label string
		State       runs.CallState
	}
}

// latest is zero if the command was killed before it had stored its run.
func (v victim) latest() (run shownRun) {
	var all []shownRun
	if v.read(&all, "runs"); len(all) > 0 {
		require.Len(v, all, 1, "a recovered run keeps its id")
		v.read(&run, "runs", all[0].RunID)
	}
	return run
}

// started counts the starts of each agent.
func (v victim) started() map[string]int {
	log, _ := os.ReadFile(filepath.Join(v.dir, "calls")) // the first agent makes it
	counts := map[string]int{}
	for name := range strings.FieldsSeq(string(log)) {
		counts[name]++
	}
	return counts
}

// attempt runs a command, and kills it at a random time unless it is spared.
func (v victim) attempt(cmd *exec.Cmd, random *rand.Rand, spared bool) {
	stderr, err := cmd.StderrPipe()
	require.NoError(v, err)
	require.NoError(v, cmd.Start())
	said := bufio.NewReader(stderr)
	// Most kills wait for the run's id. On a slow machine they would otherwise all come before it.
	if random.IntN(5) > 0 {
		_, _ = said.Peek(1)
	}
	if !spared {
		defer time.AfterFunc(time.Duration(random.IntN(100_000))*time.Microsecond, func() { _ = cmd.Process.Kill() }).Stop()
	}
	text, _ := io.ReadAll(said)
	_ = cmd.Wait()
	require.Contains(v, []int{0, -1}, cmd.ProcessState.ExitCode(), "%s", text)
}

// survive kills a run until it has ended, and returns it and how many kills interrupted it.
func (v victim) survive(random *rand.Rand) (run shownRun, killed int) {
	recorded := map[string]int{} // how often an agent had been started when its outcome was first seen
	for fruitless := 0; run.State == "" || run.State == runs.Interrupted; {
		cmd := v.command("resume", run.RunID)
		if run.RunID == "" {
			cmd = v.command("run", "script.js", "--exec", loggingAgent, "--concurrency", "4", "--allow-failures")
		}
		// A run that is killed five times with no progress is given up, so it is spared before that.
		v.attempt(cmd, random, fruitless == 3)
		if run, fruitless = v.latest(), fruitless+1; run.State == runs.Interrupted {
			killed++
		}
		started := v.started()
		for _, c := range run.Calls {
			if _, seen := recorded[c.Label]; c.Kind == "agent" && !seen && (c.State == runs.CallCompleted || c.State == runs.CallFailed) {
				recorded[c.Label], fruitless = started[c.Label], 0
			}
		}
		for name, then := range recorded {
			require.Positive(v, then, "%s has an outcome, but never ran", name)
			require.Equal(v, then, started[name], "%s ran again after its outcome was recorded", name)
		}
	}
	return run, killed
}

func TestTheCommandSurvivesKills(t *testing.T) {
	home := t.TempDir()
	binary := filepath.Join(home, "corral")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, "../../cmd/corral").CombinedOutput()
	require.NoError(t, err, "%s", out)
	// The guest is compiled once, which takes longer than any kill waits.
	warm := victim{t, binary, home, t.TempDir()}.command("run", "-", "--dry-run")
	require.NoError(t, warm.Run())

	scripts, agents, killed := uint64(0), 0, 0
	for ; killed < *kills; scripts++ {
		p := &program{Rand: rand.New(rand.NewPCG(*killSeed, scripts))}
		root, v := p.step(3), victim{t, binary, home, t.TempDir()}
		script := "export const meta = {name: 'victim', description: 'Is killed'}\nreturn (" + root.source + ")('in')"
		require.NoError(t, os.WriteFile(filepath.Join(v.dir, "script.js"), []byte(script), 0o600))

		run, n := v.survive(p.Rand)
		require.Equal(t, runs.Completed, run.State, "script %d: %s\n%s", scripts, run.Error, script)
		require.Equal(t, root.value("in"), run.Value, "script %d:\n%s", scripts, script)
		require.Len(t, v.started(), p.names)
		agents, killed = agents+p.names, killed+n
	}
	t.Logf("%d kills interrupted %d scripts, which had %d agents", killed, scripts, agents)
}
