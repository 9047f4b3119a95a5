package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/corral-run/corral/bench/internal/trial"
)

const reportVersion = 1

type report struct {
	Version int         `json:"version"`
	Machine string      `json:"machine"`
	Engines []string    `json:"engines"` // corral first
	Rows    []reportRow `json:"rows"`
}

type reportRow struct {
	Name  string          `json:"name"`
	Title string          `json:"title"`
	Kind  string          `json:"kind"` // of trial, which gives the unit
	Cells map[string]cell `json:"cells"`
}

type cell struct {
	Samples int     `json:"samples"`
	Median  float64 `json:"median"`
	P99     float64 `json:"p99,omitzero"` // given 100 samples
}

func newReport() report {
	machine := fmt.Sprintf("%d cores, %s/%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux names its processor
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		machine = string(model[1]) + ", " + machine
	}
	return report{Version: reportVersion, Machine: machine}
}

// addOwn adds a timed row that only corral has.
func (r *report) addOwn(name, title string, ms []float64) {
	r.Rows = append(r.Rows, reportRow{name, title, trial.Time, map[string]cell{r.Engines[0]: summarise(ms)}})
}

func quantile(samples []float64, q float64) float64 {
	slices.Sort(samples)
	return samples[int(math.Ceil(q*float64(len(samples))))-1]
}

func summarise(samples []float64) cell {
	c := cell{Samples: len(samples), Median: rounded(quantile(samples, 0.5), 4)}
	if len(samples) >= 100 {
		c.P99 = rounded(quantile(samples, 0.99), 4)
	}
	return c
}

func rounded(x float64, digits int) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return x
}

func figure(x float64) string { return strconv.FormatFloat(rounded(x, 3), 'f', -1, 64) }

func (row reportRow) unit() string {
	switch row.Kind {
	case trial.Throughput:
		return "runs/s"
	case trial.Parked:
		return "KiB"
	}
	return "ms"
}

// lead is how many times better than another engine corral is.
func (row reportRow) lead(ours, theirs cell) float64 {
	if row.Kind == trial.Throughput {
		return ours.Median / theirs.Median
	}
	return theirs.Median / ours.Median
}

// table is Markdown that also reads well on a terminal.
func (r report) table() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 1, ' ', 0)
	line := func(cells ...string) { fmt.Fprintln(w, "| "+strings.Join(cells, "\t| ")+"\t|") }
	line(append([]string{"Median (p99)"}, r.Engines...)...)
	line(slices.Repeat([]string{"---"}, 1+len(r.Engines))...)
	for _, row := range r.Rows {
		cells := []string{row.Title + ", " + row.unit()}
		for i, name := range r.Engines {
			text := ""
			if c, ok := row.Cells[name]; ok {
				if text = figure(c.Median); c.P99 != 0 {
					text += " (" + figure(c.P99) + ")"
				}
				if i > 0 {
					text += " · " + figure(row.lead(row.Cells[r.Engines[0]], c)) + "x"
				}
			}
			cells = append(cells, text)
		}
		line(cells...)
	}
	_ = w.Flush() // a strings.Builder does not fail
	return out.String() + "\nNx is corral's lead; below 1x the peer wins. " + r.Machine + ".\n"
}
