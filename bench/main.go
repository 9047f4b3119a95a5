// Command bench measures corral beside other ways to run the same scripts, and
// prints one table. Run it from the repository's root, through `make bench` or
// `make bench-peers`. docs/performance.md gives the method.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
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

// A contender is an engine, as the command that takes a trial of it.
type contender struct {
	name    string
	command []string
}

func contenders(tools string) ([]contender, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	peers := filepath.Join(tools, "peers")
	all := []contender{{"corral", []string{self, "-serve"}}, {"stock qjs", []string{peers, "qjs"}}}
	if *node != "" {
		script := filepath.Join("bench", "peers", "node", "trial.mjs")
		all = append(all,
			contender{"qjs, interruptible", []string{peers, "qjs-interruptible"}},
			contender{"reference", []string{*node, script, "reference"}},
			contender{"quickjs-emscripten", []string{*node, script, "emscripten"}},
			contender{"isolated-vm", []string{*node, "--no-node-snapshot", script, "isolated-vm"}},
			contender{"goja (no sandbox)", []string{peers, "goja"}})
	}
	return all, build(filepath.Join("bench", "peers"), peers)
}

func build(dir, output string) error {
	cmd := exec.Command("go", "build", "-o", output, ".")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	return cmd.Run()
}

func (c contender) take(t trial.Trial) (samples []float64, err error) {
	t.Seconds = *seconds
	input, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(c.command[0], c.command[1:]...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	return samples, json.Unmarshal(output, &samples)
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
		line := reportRow{Name: w.name, Title: w.title, Kind: w.Kind, Cells: map[string]cell{}}
		for _, c := range engines {
			samples, err := c.take(w.Trial)
			if err != nil {
				return r, fmt.Errorf("%s on %s: %w", w.name, c.name, err)
			}
			if len(samples) > 0 {
				line.Cells[c.name] = summarise(samples)
			}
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
