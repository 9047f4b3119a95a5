// Command bench measures corral beside other ways to run the same scripts, and
// prints one table. Run it from the repository's root, through `make bench` or
// `make bench-peers`. docs/performance.md gives the method.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"

	"github.com/corral-run/corral/bench/internal/trial"
)

var (
	seconds   = flag.Float64("seconds", 2, "time to spend on each cell")
	only      = flag.String("only", "", "measure only the rows whose names match this `pattern`")
	node      = flag.String("node", "", "`path` of Node 22, to measure every peer and not only stock qjs")
	jsonFile  = flag.String("json", "", "write the report to this `file`")
	chartFile = flag.String("chart", "", "draw the report in this SVG `file`")
	from      = flag.String("from", "", "show the report in this JSON `file` instead of measuring")
	serve     = flag.Bool("serve", false, "take one trial of corral, from standard input")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() error {
	if *serve {
		subject, err := corralSubject()
		if err != nil {
			return err
		}
		return trial.Serve(subject)
	}
	obtain := measure
	if *from != "" {
		obtain = load
	}
	r, err := obtain()
	if err != nil {
		return err
	}
	fmt.Print(r.table())
	data, err := json.MarshalIndent(r, "", "  ")
	if err == nil && *jsonFile != "" {
		err = os.WriteFile(*jsonFile, append(data, '\n'), 0o644)
	}
	if err == nil && *chartFile != "" {
		err = os.WriteFile(*chartFile, []byte(r.chart()), 0o644)
	}
	return err
}

func load() (r report, err error) {
	data, err := os.ReadFile(*from)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err == nil && r.Version != reportVersion {
		err = fmt.Errorf("%s is version %d of the report, and this program reads version %d", *from, r.Version, reportVersion)
	}
	return r, err
}

// measureRow lets the engines take turns, so that a slow spell of the machine's falls on all.
func measureRow(w row, engines []contender) (reportRow, error) {
	line := reportRow{Name: w.name, Title: w.title, Kind: w.Kind, Cells: map[string]cell{}}
	rounds := 1
	if w.Kind == trial.Time || w.Kind == trial.Throughput {
		rounds = 3
	}
	w.Seconds = *seconds / float64(rounds)
	samples := map[string][]float64{}
	for range rounds {
		for _, c := range engines {
			more, err := c.take(w.Trial)
			if err != nil {
				return line, fmt.Errorf("%s on %s: %w", w.name, c.name, err)
			}
			if len(more) > 0 {
				samples[c.name] = append(samples[c.name], more...)
				line.Cells[c.name] = summarise(samples[c.name])
			}
		}
	}
	return line, nil
}

func measure() (report, error) {
	r := newReport()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return r, err
	}
	tools, err := os.MkdirTemp("", "corral-bench")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(tools)
	engines, err := contenders(tools)
	if err != nil {
		return r, err
	}
	for _, c := range engines {
		r.Engines = append(r.Engines, c.name)
	}
	work, err := rows()
	if err != nil {
		return r, err
	}
	for _, w := range work {
		if !wanted.MatchString(w.name) {
			continue
		}
		log.Print(w.title)
		line, err := measureRow(w, engines)
		if err != nil {
			return r, err
		}
		r.Rows = append(r.Rows, line)
	}
	for _, own := range []struct {
		name    string
		measure func(*report, string) error
	}{{"parts", measureParts}, {"interfaces", measureInterfaces}} {
		if err == nil && wanted.MatchString(own.name) {
			err = own.measure(&r, tools)
		}
	}
	return r, err
}
