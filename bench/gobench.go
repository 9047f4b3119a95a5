package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// A goBenchmark is one of the benchmarks that live beside the tests of a package.
type goBenchmark struct {
	pkg, pattern string
	benchtime    string
}

// A reading is a cell that is read from a Go benchmark's output.
type reading struct {
	column string
	goBenchmark
	sub    string  // the name of a sub-benchmark, or ""
	metric string  // as the benchmark reports it
	factor float64 // to the row's unit
}

func benchmarkRows() []row {
	const msPerNs, briefly = 1e-6, "300ms"
	one := func(name, title, unit string, b goBenchmark, metric string, factor float64) row {
		return row{name: name, title: title, unit: unit, readings: []reading{{corral, b, "", metric, factor}}}
	}
	tenfold := func(name, title string, b goBenchmark, usual, large string) row {
		return row{name: name, title: title, unit: "ms", readings: []reading{
			{"usual", b, usual, "ns/op", msPerNs}, {"ten times the size", b, large, "ns/op", msPerNs},
		}}
	}
	var (
		noisy    = goBenchmark{"bench", "NoisyNeighbour", "1s"}
		rounds   = goBenchmark{"ralph", "Rounds", briefly}
		validate = goBenchmark{"internal/schema", "Validate", briefly}
	)
	return slices.Concat(inTable("store",
		one("waking", "An answer wakes an unloaded run of 100 calls, which then ends", "ms", goBenchmark{"runs", "WakingOnAnAnswer", "20x"}, "ns/op", msPerNs),
		one("unloaded", "Heap for each of 10,000 unloaded runs that wait on a question", "bytes", goBenchmark{"runs", "WaitingRuns", "10000x"}, "B/run", 1),
		one("listing", "Listing the latest 50 of a million runs", "ms", goBenchmark{"runs/sqlite", "AMillionRuns/latest", briefly}, "ns/op", msPerNs),
		one("pruning", "Pruning runs of three agents", "runs/s", goBenchmark{"runs/sqlite", "Prune", "1x"}, "runs/s", 1),
	), inTable("load",
		one("noisy", "`return 1` beside another tenant's 50 spinning scripts, p99", "ms", noisy, "p99-ms", 1),
		one("pause", "The collector's longest pause meanwhile", "ms", noisy, "max-pause-ms", 1),
	), inTable("scale",
		tenfold("ralph", "Ralph, 64 rounds", rounds, "continuing/64", "continuing/640"),
		tenfold("disproved", "The same with every claim disproved", rounds, "disproved/64", "disproved/640"),
		tenfold("retry", "A retry that reuses 100 answers", goBenchmark{"runs", "Retry", "5x"}, "agents=100", "agents=1000"),
		tenfold("schema", "Compiling a schema of 10 properties", goBenchmark{"internal/schema", "Compile", briefly}, "properties=10", "properties=100"),
		tenfold("answer", "Checking an answer of 20 findings", validate, "findings=20", "findings=200"),
		tenfold("large-answer", "Checking an answer of 1.6 MB", validate, "findings=16000", "findings=160000"),
		tenfold("progress", "The progress view of 1,000 agents", goBenchmark{"cli/internal/progress", "Progress", briefly}, "1000", "10000"),
	))
}

func (s *session) read(readings []reading) (cells []cell, err error) {
	for _, r := range readings {
		output, done := s.benchmarks[r.goBenchmark]
		if !done {
			output, err = s.output(nil, "go", "test", "-vet=off", "-run=^$", "-bench=^Benchmark"+r.pattern+"$", "-benchtime="+r.benchtime, "./"+r.pkg)
			if err != nil {
				return nil, fmt.Errorf("%w: %s", err, output)
			}
			s.benchmarks[r.goBenchmark] = output
		}
		c, err := r.from(output)
		if err != nil {
			return nil, err
		}
		cells = append(cells, c)
	}
	return cells, nil
}

func (r reading) from(output []byte) (cell, error) {
	line := fmt.Sprintf(`(?m)^Benchmark\S*%s(?:-\d+)?\s+(\d+)\s.*?([\d.]+) %s`, regexp.QuoteMeta(r.sub), regexp.QuoteMeta(r.metric))
	found := regexp.MustCompile(line).FindSubmatch(output)
	if found == nil {
		return cell{}, fmt.Errorf("no %s %s in: %s", r.sub, r.metric, output)
	}
	samples, _ := strconv.Atoi(string(found[1]))
	value, err := strconv.ParseFloat(string(found[2]), 64)
	return cell{Column: r.column, Samples: samples, Value: rounded(value*r.factor, 4)}, err
}
