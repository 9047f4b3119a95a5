package main

import (
	"context"
	"embed"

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

// A row is one line of the table.
type row struct {
	name, title string
	trial.Trial
}

// rows returns the work that every engine is given.
func rows() ([]row, error) {
	corral, err := corralSubject()
	if err != nil {
		return nil, err
	}
	megabyte, err := corral.Run(context.Background(), workload("echo-input"), nil)
	timed := func(name, title, want string) row {
		return row{name, title, trial.Trial{Kind: trial.Time, Script: workload(name), Want: want}}
	}
	echo := timed("echo", "1 MB of args returned", string(megabyte))
	echo.Args = echo.Want
	return []row{
		timed("trivial", "return 1", "1"),
		{"throughput", "return 1, two at a time", trial.Trial{Kind: trial.Throughput, Script: workload("trivial"), Want: "1"}},
		timed("fanout", "1,000 agents fanned out", "499500"),
		timed("pipeline", "300 x 3 pipeline", "45750"),
		timed("sequential", "1,000 agents in sequence", "499500"),
		timed("review", "review.js: 240 schema agents", `{"real":90,"files":40}`),
		echo,
		timed("cpu", "cpu.js", `{"unique":31607,"groups":500,"checksum":417881}`),
		timed("text", "text.js", `{"services":41,"first":"| SERVICE-12   | 976 |","length":943}`),
		{"parked", "Memory per parked run", trial.Trial{Kind: trial.Parked, Script: workload("parked")}},
		{"cancel", "Cancel a spinning script", trial.Trial{Kind: trial.Cancel, Script: workload("spin")}},
	}, err
}
