//go:build unix

package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

const (
	continues = `{"status":"continue","summary":"s","evidence":[],"nextSteps":["more"],"blocker":""}`
	completes = `{"status":"complete","summary":"s","evidence":["e"],"nextSteps":[],"blocker":""}`
	isBlocked = `{"status":"blocked","summary":"s","evidence":[],"nextSteps":[],"blocker":"b"}`
)

func echo(text string) string { return fmt.Sprintf("echo '%s'", text) }

func TestRalphClaimsTooEarlyAndEndsVerified(t *testing.T) {
	workspace(t, map[string]string{
		// One file a round. It forgets the third until it is told of it.
		"worker.sh": fmt.Sprintf(`prompt=$(cat); echo "$prompt" >> prompts
			if [ ! -e a.txt ]; then echo one > a.txt; %s; exit; fi
			echo two > b.txt
			case "$prompt" in *"c.txt is missing"*) echo three > c.txt;; esac
			%s`, echo(continues), echo(completes)),
		"judge.sh": `echo >> checks; for f in a b c; do test -s $f.txt || { echo "$f.txt is missing"; exit 1; }; done`,
	})
	args := []string{"ralph", "Write three files", "--exec", "sh worker.sh", "--verify", "sh judge.sh", "--json"}
	r := corral(args...)
	rep := r.report(t, 0)
	assert.JSONEq(t, `{"status":"complete","roundsStarted":3,"verified":true,"report":`+completes+`}`, string(rep.Value))
	assert.Equal(t, "one\ntwo\nthree\n", contents(t, "a.txt")+contents(t, "b.txt")+contents(t, "c.txt"))
	assert.Len(t, contents(t, "checks"), 2)
	assert.NotContains(t, contents(t, "prompts"), "judge.sh")
	assert.Regexp(t, `(?s)The check failed.*The check passed.*verified`, r.stderr)
	assert.NotContains(t, r.stderr, "cannot write")
	assert.Regexp(t, `^ID .*\n`+*rep.RunID+` .* completed +3 .*\n$`, corral("runs").exits(t, 0))

	// The check runs afresh, and passes without another round.
	resumed := corral(append(args, "--resume", *rep.RunID)...).report(t, 0)
	assert.Equal(t, 3, resumed.AgentsReplayed)
	assert.Len(t, contents(t, "checks"), 3)
}

func TestRalphExitStatuses(t *testing.T) {
	workspace(t, nil)
	for _, c := range []struct {
		flags  []string
		status int
		want   string
	}{
		{[]string{"--exec", echo(completes), "--max-rounds", "1"}, exitCompleted, `["complete",1]`},
		{[]string{"--exec", echo(completes), "--max-rounds", "5000"}, exitCompleted, `["complete",1]`},
		{[]string{"--exec", echo(isBlocked)}, exitUnfinished, `["blocked",1]`},
		{[]string{"--exec", "echo >> work; " + echo(continues)}, exitUnfinished, `["budget-limited",64]`},
		{[]string{"--exec", echo(continues)}, exitUnfinished, `["stalled",3]`},
		{[]string{"--exec", echo(continues), "--max-agents", "2"}, exitUnfinished, `["budget-limited",2]`},
		{[]string{"--exec", echo(completes), "--max-rounds", "2", "--verify", "false"}, exitUnfinished, `["budget-limited",2]`},
		{[]string{"--exec", "false"}, exitFailed, `[]`},
		{[]string{"--exec", echo(completes), "--verify", "sleep 60", "--timeout", "100ms"}, exitCancelled, `[]`},
	} {
		r := corral(append([]string{"ralph", "go"}, c.flags...)...)
		assert.Equal(t, c.want, gjson.Get("["+r.exits(t, c.status)+"]", "[0.status,0.roundsStarted]").Raw, c.flags)
		assert.NotContains(t, r.stderr, "verified")
	}
}

func TestRalphRehearses(t *testing.T) {
	workspace(t, nil)
	r := corral("ralph", "go", "--dry-run", "--max-rounds", "2", "--json")
	assert.Contains(t, string(r.report(t, 0).Value), `"summary":"[dry run]`)
	assert.Contains(t, r.stderr, "nothing real ran")
}

func TestRalphRetries(t *testing.T) {
	workspace(t, map[string]string{"none.toml": "[ralph]\nretries = 0", "negative.toml": "[ralph]\nretries = -1"})
	for flags, tries := range map[string]int{"": 3, "--retries 0": 1, "--config none.toml": 1, "--config none.toml --retries 4 --max-rounds 1": 5} {
		rep := corral(append([]string{"ralph", "go", "--exec", "false", "--json"}, strings.Fields(flags)...)...).report(t, exitFailed)
		assert.Len(t, rep.Failures, tries, flags)
	}
	corral("ralph", "go", "--exec", "false", "--retries", "-1").refused(t, "--retries")
	corral("ralph", "go", "--exec", "false", "--config", "negative.toml").refused(t, "ralph.retries")

	r := corral("ralph", "go", "--exec", "test -e tried || { touch tried; exit 1; }; "+echo(completes))
	r.exits(t, 0)
	assert.NotContains(t, r.stderr, "resume", "nothing was lost")
}

func TestALoopResumesWithItsCheck(t *testing.T) {
	workspace(t, nil)
	worker := "echo >> rounds; " + echo(completes)
	id := *corral("ralph", "go", "--exec", worker, "--verify", "test $(wc -l < rounds) -ge 3", "--max-rounds", "2", "--json").report(t, exitUnfinished).RunID
	corral("wait", id).exits(t, exitUnfinished)
	corral("resume", id, "--args", "1").refused(t, "this is a Ralph loop")

	t.Chdir(t.TempDir())
	value := corral("resume", id, "--max-rounds", "5").exits(t, 0)
	assert.Equal(t, `["complete",3,true]`, gjson.Get(value, "[status,roundsStarted,verified]").Raw)
}

func TestTheCheckGetsNoKey(t *testing.T) {
	workspace(t, nil)
	t.Setenv("OPENAI_API_KEY", "the-key-of-this-user")
	corral("ralph", "go", "--exec", echo(completes), "--max-rounds", "1", "--verify", `test -z "$OPENAI_API_KEY"`).exits(t, exitCompleted)
}
