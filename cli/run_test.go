//go:build unix

package cli

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
)

const header = "export const meta = {name: 'greeter', description: 'd'}\n"

func TestTheValueAloneIsOnStandardOutput(t *testing.T) {
	workspace(t, map[string]string{"shout.js": `phase("Go"); log("hi"); return {z: await agent(args.text), a: -0}`})
	r := corral("run", "shout.js", "--exec", "tr a-z A-Z", "--args", `{"text": "<b>"}`)
	assert.Equal(t, `{"z":"<B>","a":-0}`+"\n", r.exits(t, 0))
	assert.Regexp(t, `^run [0-9a-f]+: shout\nphase: Go\n  log: hi\n  #1 started: <b>\n  #1 completed: <b> \(\S+\)\n`+
		`completed in \S+: 1 agent, \S+ CPU, .+ peak memory\n$`, r.stderr)
}

func TestJSONHasEveryKeyHoweverTheRunEnds(t *testing.T) {
	workspace(t, nil)
	for _, c := range []struct {
		body, flag string
		status     int
		stop       engine.StopReason
		code       engine.Code
	}{
		{"return 1", "", exitCompleted, engine.Completed, ""},
		{"throw new Error('no')", "", exitFailed, engine.Errored, engine.ErrScript},
		{"return (", "", exitRefused, engine.Errored, engine.ErrScriptParse},
		{"return 1", "--meta={}", exitRefused, engine.Errored, engine.ErrMetaInvalid},
		{"return 1", "--meta={", exitRefused, engine.Errored, engine.ErrMetaInvalid},
		{"for (;;);", "--cpu=20ms", exitFailed, engine.Errored, engine.ErrCPULimit},
		{"return new Uint8Array(8 << 20).length", "--memory=4MiB", exitFailed, engine.Errored, engine.ErrMemoryLimit},
		{"await agent(':'); await agent(':')", "--max-agents=1", exitFailed, engine.Errored, engine.ErrAgentCap},
		{"await agent('sleep 60')", "--timeout=50ms", exitCancelled, engine.Cancelled, engine.ErrCancelled},
	} {
		t.Run(c.body+c.flag, func(t *testing.T) {
			flags := strings.Fields("--exec sh " + c.flag)
			r := script(c.body, append(flags, "--json")...)
			rep := r.report(t, c.status)
			for _, key := range []string{"runId", "stopReason", "value", "error", "agentsStarted", "usage", "cpuTimeMs", "peakMemoryBytes"} {
				assert.True(t, gjson.Get(r.stdout, key).Exists(), key)
			}
			assert.Equal(t, "[[],[]]", gjson.Get(r.stdout, "[failures,notes]").Raw)
			assert.Equal(t, c.stop, rep.StopReason)
			assert.Equal(t, string(c.code), gjson.Get(r.stdout, "error.code").Str)
			assert.Equal(t, c.status == exitRefused, rep.RunID == nil)
			if c.code != "" {
				assert.Equal(t, "null", string(rep.Value))
				plain := script(c.body, flags...)
				assert.Empty(t, plain.exits(t, c.status))
				assert.Contains(t, plain.stderr, "corral: "+string(c.code))
			}
		})
	}
}

func TestLostChildrenAreReportedAndResumed(t *testing.T) {
	state := workspace(t, nil)
	const body = `return parallel([0,1,2,3,4,5,6,7,8,9].map(i => () =>
		agent("echo >> calls; test " + i + " != 4 -o -e fixed || { echo broken >&2; exit 3; }; echo " + i, {label: "item " + i})))`
	r := script(body, "--exec", "sh", "--json")
	first := r.report(t, exitLost)
	assert.Equal(t, []engine.Failure{{Seq: 5, Label: "item 4", Reason: engine.ReasonError, Message: "exit status 3: broken"}}, first.Failures)
	assert.Contains(t, r.stderr, "10 agents (1 failed)")
	assert.Contains(t, r.stderr, "--resume "+*first.RunID)

	write(t, "fixed", "")
	r = script(body, "--exec", "sh", "--json", "--resume", *first.RunID)
	second := r.report(t, 0)
	assert.JSONEq(t, `["0","1","2","3","4","5","6","7","8","9"]`, string(second.Value))
	assert.Equal(t, 9, second.AgentsReplayed)
	assert.Len(t, contents(t, "calls"), 11)
	assert.NotContains(t, r.stderr, "--resume")

	require.NoError(t, filepath.Walk(state, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		return nil
	}))
}

func TestARunWithNoAnswersResumesAfresh(t *testing.T) {
	workspace(t, nil)
	r := script(`return agent("x")`, "--exec", "false", "--json")
	id := *r.report(t, exitLost).RunID
	assert.Contains(t, r.stderr, "--resume "+id)
	assert.Equal(t, "\"x\"\n", script(`return agent("x")`, "--exec", "cat", "--resume", id).exits(t, 0))
}

func TestNoJournal(t *testing.T) {
	workspace(t, nil)
	r := script(`await agent("private"); throw 1`, "--exec", "cat", "--no-journal", "--json")
	id := *r.report(t, exitFailed).RunID
	assert.NotContains(t, r.stderr, "--resume")
	assert.NotContains(t, corral("runs", id, "--json").exits(t, 0), "private")
	script(`return 1`, "--exec", "cat", "--resume", id).refused(t, id)
}

func TestAnUnusableDefaultStateFolderCostsOnlyTheRecord(t *testing.T) {
	workspace(t, nil)
	t.Setenv("XDG_STATE_HOME", os.DevNull)
	r := script(`return agent("x")`, "--exec", "cat")
	assert.Equal(t, "\"x\"\n", r.exits(t, 0))
	assert.Contains(t, r.stderr, "cannot be resumed")
}

func TestSavedWorkflows(t *testing.T) {
	workspace(t, map[string]string{
		".claude/workflows/hello.js": header + "return 'hello ' + args",
		"hello/a-folder-of-the-same": "",
		"outer.js":                   header + "return workflow('hello', 'nested')",
	})
	assert.Equal(t, "\"hello you\"\n", corral("run", "hello", "--dry-run", "--args", `"you"`).exits(t, 0))
	assert.Equal(t, "\"hello nested\"\n", corral("run", "outer.js", "--dry-run").exits(t, 0))
	corral("run", "helo", "--dry-run").refused(t, "greeter")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"BOM":         func(s string) string { return "\ufeff" + s },
		"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"blank lines": func(s string) string { return "\n\n" + s + "\n\n" },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			workspace(t, map[string]string{
				"a.js":      save(header + "return `${args.who}\n`"),
				"args.json": save("{\n\"who\": \"Zoë\"\n}\n"),
				"meta.json": save("{\"name\": \"renamed\",\n\"description\": \"d\"}"),
			})
			r := corral("run", "a.js", "--dry-run", "--args", "@args.json", "--meta", "@meta.json")
			assert.Equal(t, `"Zoë\n"`+"\n", r.exits(t, 0))
			assert.Contains(t, r.stderr, ": renamed\n")
		})
	}
}

func TestBadArgsNameTheirCause(t *testing.T) {
	workspace(t, map[string]string{"comma.json": "{\n  \"é\": 1,}", "latin1.json": "\"caf\xe9\"", "empty.json": ""})
	script("", "--dry-run", "--args", "@comma.json").refused(t, "comma.json is not JSON: line 2, column 10")
	script("", "--dry-run", "--args", "@latin1.json").refused(t, "not UTF-8")
	script("", "--dry-run", "--args", "@empty.json").refused(t, "not JSON")
}

func TestEventsFile(t *testing.T) {
	workspace(t, map[string]string{"events": "earlier\n"})
	script("(", "--dry-run", "--events", "events").exits(t, exitRefused)
	assert.Equal(t, "earlier\n", contents(t, "events"))

	script(`phase("p"); log("l"); await agent("a")`, "--exec", "cat", "--events", "events").exits(t, 0)
	assert.Equal(t, `["start","phase","log","agent-start","agent-end","end"]`, gjson.Get(contents(t, "events"), "..#.type").Raw)

	if _, err := os.Stat("/dev/full"); err == nil {
		rep := script("return 1", "--dry-run", "--events", "/dev/full", "--json").report(t, 0)
		assert.Contains(t, strings.Join(rep.Notes, ""), "incomplete")
	}
}

func TestCheckReportsEveryFile(t *testing.T) {
	workspace(t, map[string]string{
		"bad.js":    "// one\n" + header + "let x = ;",
		"meta.js":   "export const meta = {name: 'x'}",
		"good.js":   "await agent('touch ran')",
		"header.js": header,
	})
	r := corral("check", "bad.js", "good.js", "meta.js", "./none.js", "header.js")
	assert.Equal(t, "good.js: ok (standard dialect)\nheader.js: ok (claude-code dialect)\n", r.exits(t, exitRefused))
	assert.Regexp(t, `^bad.js: SCRIPT_PARSE: .*line 3, column 9.*\nmeta.js: META_INVALID: .*description.*\n./none.js: .*no such file`, r.stderr)
	corral("check", "good.js").exits(t, 0)
}

func TestControlCharactersReachNoStream(t *testing.T) {
	const nasty = "a\x1b[2J\a\r\x7f\u009b\u202e\u2066b"
	const file = nasty + "\x9b.js"
	workspace(t, nil)
	quoted := string(jsontext.Marshal(nasty))
	const body = `phase(args); log(args); await agent("printf '\\033[2J\\233' >&2; exit 1", {label: args})
		if (await agent("echo $FAIL")) throw new Error(args); return {[args]: args}`
	run := func(flags ...string) result {
		meta := `{"name":` + quoted + `,"description":"d"}`
		return script(body, append(flags, "--args", quoted, "--meta", meta, "--events", "events")...)
	}

	completed := run("--exec", "sh")
	var value map[string]string
	require.NoError(t, json.Unmarshal([]byte(completed.exits(t, exitLost)), &value))
	assert.Equal(t, map[string]string{nasty: nasty}, value)
	failed := run("--exec", "FAIL=1 sh", "--json")
	id := *failed.report(t, exitFailed).RunID

	for _, r := range []result{
		completed, failed, run("--dry-run"), {stdout: contents(t, "events")},
		corral("runs"), corral("runs", id), corral("runs", "--json"), corral("runs", id, "--json"),
		corral("runs", id, "1"), corral("runs", id, "1", "--json"), corral("wait", id), corral("wait", id, "--json"),
		corral("check", file), corral("run", "./"+file, "--dry-run", "--json"), corral("run", "--"+file),
	} {
		text := r.stdout + r.stderr
		assert.Contains(t, text, "[2J")
		assert.True(t, utf8.ValidString(text), text)
		assert.False(t, strings.ContainsAny(text, "\x1b\a\r\x7f\u009b\u202e\u2066"), "%q", text)
	}
}

func TestOnlyShallowValuesAreIndented(t *testing.T) {
	assert.Equal(t, "{\n  \"]\": [\n    1e999\n  ]\n}", string(indent([]byte(`{"]":[1e999]}`))))
	deep := strings.Repeat(`["]",`, 30) + "1" + strings.Repeat("]", 30)
	assert.Equal(t, deep, string(indent([]byte(deep))))
}

func TestRuns(t *testing.T) {
	workspace(t, nil)
	first := *script(`phase("P"); await agent("true", {label: "fine"}); await agent("false", {label: "lost"})`, "--exec", "sh", "--json").report(t, exitLost).RunID
	second := *script(`throw 1`, "--dry-run", "--json").report(t, exitFailed).RunID

	assert.Regexp(t, `^ID .*\n`+second+` .* error \(SCRIPT_ERROR\) .*\n`+first+` .* completed +2 +1 +0 +- +kept +stdin\n$`, corral("runs").exits(t, 0))
	limited := corral("runs", "--limit", "1")
	assert.Equal(t, 2, strings.Count(limited.exits(t, 0), "\n"))
	assert.Contains(t, limited.stderr, "1 of 2 runs")
	assert.Regexp(t, `(?s)\n1 +agent +completed .* P +fine\n.*\n2 +agent +failed \(error\) .* P +lost\n`, corral("runs", first).exits(t, 0))
	corral("runs", first, "--tenant", "other").refused(t, "no such run")
	corral("runs", "--delete").refused(t, "needs the id")

	corral("runs", "--delete", first).exits(t, 0)
	assert.Equal(t, `[false,6]`, gjson.Get(corral("runs", first, "--json").exits(t, 0), "[resumable,records.#]").Raw)
	corral("runs", "--delete", first).refused(t, first)
	script("return 1", "--exec", "sh", "--resume", first).refused(t, first)
}

func TestOnlyADryRunGetsPlaceholderArgs(t *testing.T) {
	workspace(t, map[string]string{"needy.js": header + "return (await agent(args.topic)) !== null"})
	r := corral("run", "needy.js", "--dry-run")
	assert.Equal(t, "true\n", r.exits(t, 0))
	assert.Regexp(t, `a real run needs --args.*line 2.*\{"topic":"\[dry run\] topic"\}`, r.stderr)
	corral("run", "needy.js", "--dry-run", "--args", "{}").exits(t, exitFailed)
	corral("run", "needy.js", "--exec", "cat").exits(t, exitFailed)
}
