package main

import (
	"context"
	"embed"
	"fmt"
	"slices"

	"github.com/corral-run/corral/bench/internal/trial"
)

//go:embed workloads
var workloads embed.FS

func workload(name string) string {
	script, err := workloads.ReadFile("workloads/" + name + ".js")
	if err != nil {
		panic(err)
	}
	return string(script)
}

// A row is one line of a table. It has either a trial or readings.
type row struct {
	table, name, title, unit string
	trial.Trial
	readings []reading
}

// perSample converts a trial's samples to each unit that rows are shown in.
var perSample = map[string]float64{"ms": 1, "µs": 1000, "KiB": 1, "runs/s": 1, "calls/s": trial.DurableCalls}

// cacheUse says whether the row's script comes from the engine's cache of parsed scripts.
func (w row) cacheUse() string {
	switch {
	case w.Script == "":
		return ""
	case w.Repeated:
		return "cached"
	}
	return "new"
}

func timed(script, args, want string) trial.Trial {
	return trial.Trial{Kind: trial.Time, Script: workload(script), Args: args, Want: want}
}

// sequence is a run of so many agents, one after another.
func sequence(calls int) trial.Trial {
	return timed("sequence", fmt.Sprintf(`{"calls":%d}`, calls), fmt.Sprint(calls*(calls-1)/2))
}

func as(kind string, t trial.Trial) trial.Trial {
	t.Kind = kind
	return t
}

func again(t trial.Trial) trial.Trial {
	t.Repeated = true
	return t
}

func atOnce(runs int, t trial.Trial) trial.Trial {
	t.Kind, t.AtOnce = trial.Throughput, runs
	return t
}

func stored(store string, t trial.Trial) trial.Trial {
	t.Store = store
	return t
}

// rows returns those that are measured by trials, in the order of the report.
func rows() ([]row, error) {
	h, err := openHost(trial.Trial{}, instant)
	if err != nil {
		return nil, err
	}
	megabyte, err := h.run(context.Background(), workload("echo-input"), nil)
	var (
		trivial  = timed("trivial", "", "1")
		upgrade  = timed("upgrade", `{"modules":[]}`, `{"upgraded":0}`)
		echo     = timed("echo", string(megabyte), string(megabyte))
		fanout   = timed("fanout", "", "499500")
		review   = timed("review", "", `{"real":90,"files":40}`)
		durable  = sequence(trial.DurableCalls)
		slow     = as(slowAgents, timed("slow", `{"notes":0}`, "1225"))
		slowHeap = as(slowAgents, timed("slow", `{"notes":1000}`, "2225"))
	)
	holding := func(after string) trial.Trial {
		return as(suspended, timed("holding", fmt.Sprintf(`{"after":%q}`, after), ""))
	}
	appending := func(bytes int) trial.Trial {
		return timed("append", fmt.Sprintf(`{"bytes":%d}`, bytes), fmt.Sprint(bytes))
	}
	line := func(name, title, unit string, t trial.Trial) row {
		return row{name: name, title: title, unit: unit, Trial: t}
	}
	return slices.Concat(inTable("engines",
		line("trivial", "`return 1`", "µs", trivial),
		line("trivial-again", "`return 1` again", "µs", again(trivial)),
		line("throughput", "`return 1`, two at a time", "runs/s", atOnce(2, trivial)),
		line("start", "Starting a 12 KB workflow", "µs", upgrade),
		line("start-again", "Starting it again", "µs", again(upgrade)),
		line("fanout", "1,000 agents fanned out", "ms", fanout),
		line("pipeline", "300 x 3 pipeline", "ms", timed("pipeline", "", "45750")),
		line("sequence", "1,000 agents in sequence", "ms", sequence(1000)),
		line("review", "`review.js`: 240 schema agents", "ms", review),
		line("echo", "1 MB of args returned", "ms", echo),
		line("cpu", "`cpu.js`", "ms", timed("cpu", "", `{"unique":31607,"groups":500,"checksum":417881}`)),
		line("text", "`text.js`", "ms", timed("text", "", `{"services":41,"first":"| SERVICE-12   | 976 |","length":943}`)),
		line("parked", "Memory per parked run", "KiB", as(trial.Parked, timed("parked", "", ""))),
		line("cancel", "Cancelling a spinning script", "µs", as(trial.Cancel, timed("spin", "", ""))),
	), inTable("starting",
		line("no-spare", "`return 1` when no memory is spare", "µs", as(noSpare, trivial)),
		line("runtime", "Part of `return 1`: the runtime", "µs", as(partRuntime, trivial)),
		line("instance", "Part of `return 1`: the instance", "µs", as(partInstance, trivial)),
		line("parse", "Part of `return 1`: parsing", "µs", as(partParse, trivial)),
		line("execution", "Part of `return 1`: executing", "µs", as(partExecution, trivial)),
		line("teardown", "Part of `return 1`: restoring the memory", "µs", as(partTeardown, trivial)),
		line("engine", "Part of `return 1`: the engine", "µs", as(partEngine, trivial)),
		line("keeping", "Part of starting 12 KB: copying it for the cache", "µs", as(partKeeping, upgrade)),
	), inTable("agents",
		line("sleep", "Processor time for a bare 4 ms sleep in Go", "µs", trial.Trial{Kind: bareSleep}),
		line("slow", "Processor time for a 4 ms agent", "µs", slow),
		line("slow-heap", "The same while the script holds 800 KB", "µs", slowHeap),
		line("slow-32", "Processor time for a 4 ms agent, with 32 runs at once", "µs", as(slowAgents, atOnce(32, slow))),
		line("slow-stored", "Processor time for a 4 ms agent, stored", "µs", stored(onSQLite, slow)),
		line("fanout-stored", "1,000 agents fanned out, stored", "ms", stored(onSQLite, fanout)),
		line("review-stored", "`review.js`, stored", "ms", stored(onSQLite, review)),
	), inTable("durable",
		line("sqlite-1", "SQLite, one run in sequence", "calls/s", stored(onSQLite, atOnce(1, durable))),
		line("sqlite-32", "SQLite, 32 runs at once", "calls/s", stored(onSQLite, atOnce(32, durable))),
		line("postgres-1", "PostgreSQL, one run in sequence", "calls/s", stored(onPostgres, atOnce(1, durable))),
		line("postgres-32", "PostgreSQL, 32 runs at once", "calls/s", stored(onPostgres, atOnce(32, durable))),
	), inTable("data",
		line("awake", "A parked run, until memory is wanted", "KiB", as(awake, timed("parked", "", ""))),
		line("holding", "A parked run with 1,000 KiB of text, once it is", "KiB", holding("nothing")),
		line("holding-answer", "The same after dropping an answer as large", "KiB", holding("answer")),
		line("holding-regexp", "The same after a global `replace` on the text", "KiB", holding("regexp")),
		line("replace", "A global `replace` on 3.5 MB", "ms", timed("replace", "", "3000000")),
		line("append", "A report of 200 KB built with `+=`", "ms", appending(200_000)),
		line("append-10", "A report of 2 MB built with `+=`", "ms", appending(2_000_000)),
	), inTable("interfaces",
		line("command", "`corral run`, the whole process: `return 1`", "ms", as(byCommand, trivial)),
		line("stdio", "MCP over stdio: `return 1`", "ms", as(byStdio, trivial)),
		line("http", "MCP over HTTP: `return 1`", "ms", as(byHTTP, trivial)),
		line("api", "The HTTP API: `return 1`", "ms", as(byAPI, trivial)),
		line("command-echo", "`corral run`, the whole process: 1 MB returned", "ms", as(byCommand, echo)),
		line("stdio-echo", "MCP over stdio: 1 MB returned", "ms", as(byStdio, echo)),
		line("http-echo", "MCP over HTTP: 1 MB returned", "ms", as(byHTTP, echo)),
		line("api-echo", "The HTTP API: 1 MB returned", "ms", as(byAPI, echo)),
	)), err
}

func inTable(table string, rows ...row) []row {
	for i := range rows {
		rows[i].table = table
	}
	return rows
}
