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
)

const reportVersion = 2

type report struct {
	Version int         `json:"version"`
	Machine string      `json:"machine"`
	Rows    []reportRow `json:"rows"`
}

type reportRow struct {
	Table  string `json:"table"`
	Name   string `json:"name"`
	Title  string `json:"title"`
	Unit   string `json:"unit"`
	Script string `json:"script,omitzero"` // "new" or "cached"
	Cells  []cell `json:"cells"`           // the others are compared with the first
}

type cell struct {
	Column  string  `json:"column"`
	Samples int     `json:"samples"`
	Value   float64 `json:"value"`        // the median of a trial, or what a Go benchmark reports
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

func quantile(samples []float64, q float64) float64 {
	slices.Sort(samples)
	return samples[int(math.Ceil(q*float64(len(samples))))-1]
}

func summarise(column string, samples []float64, factor float64) cell {
	c := cell{Column: column, Samples: len(samples), Value: rounded(factor*quantile(samples, 0.5), 4)}
	if len(samples) >= 100 {
		c.P99 = rounded(factor*quantile(samples, 0.99), 4)
	}
	return c
}

func rounded(x float64, digits int) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return x
}

func figure(x float64) string { return strconv.FormatFloat(rounded(x, 3), 'f', -1, 64) }

// row is empty if the report has none of that name.
func (r report) row(name string) reportRow {
	for _, row := range r.Rows {
		if row.Name == name {
			return row
		}
	}
	return reportRow{}
}

// value is NaN if the report has no such cell.
func (r report) value(name, column string) float64 {
	if c, ok := r.row(name).cell(column); ok {
		return c.Value
	}
	return math.NaN()
}

func (row reportRow) cell(column string) (c cell, ok bool) {
	for _, c := range row.Cells {
		if c.Column == column {
			return c, true
		}
	}
	return cell{}, false
}

// lead is how many times better the first cell is than that of a column, or NaN if there is none.
func (row reportRow) lead(column string) float64 {
	theirs, ok := row.cell(column)
	if !ok {
		return math.NaN()
	} else if strings.HasSuffix(row.Unit, "/s") {
		return row.Cells[0].Value / theirs.Value
	}
	return theirs.Value / row.Cells[0].Value
}

// tables returns their names, in order.
func (r report) tables() (names []string) {
	for _, row := range r.Rows {
		names = append(names, row.Table)
	}
	return slices.Compact(names)
}

// contents returns a table's rows, and the columns that any of them has.
func (r report) contents(table string) (rows []reportRow, columns []string) {
	for _, row := range r.Rows {
		if row.Table != table {
			continue
		}
		rows = append(rows, row)
		for _, c := range row.Cells {
			if !slices.Contains(columns, c.Column) {
				columns = append(columns, c.Column)
			}
		}
	}
	return rows, columns
}

func (r report) table(name string) string {
	rows, columns := r.contents(name)
	hasScripts := slices.ContainsFunc(rows, func(row reportRow) bool { return row.Script != "" })
	line := func(title, script string, cells []string) []string {
		if hasScripts {
			return append([]string{title, script}, cells...)
		}
		return append([]string{title}, cells...)
	}
	lines := [][]string{line("", "Script", columns)}
	for _, row := range rows {
		cells := make([]string, len(columns))
		for i, c := range row.Cells {
			text := figure(c.Value)
			if c.P99 != 0 {
				text += " (" + figure(c.P99) + ")"
			}
			if i > 0 {
				text += " · " + figure(row.lead(c.Column)) + "x"
			}
			cells[slices.Index(columns, c.Column)] = text
		}
		lines = append(lines, line(row.Title+", "+row.Unit, row.Script, cells))
	}
	return markdownTable(lines)
}

// markdownTable also reads well on a terminal. The first line is the heading.
func markdownTable(lines [][]string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 1, ' ', 0)
	for _, cells := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		fmt.Fprintln(w, "| "+strings.Join(cells, "\t| ")+"\t|")
	}
	_ = w.Flush() // a strings.Builder does not fail
	return out.String()
}

// text is the whole report, for a terminal.
func (r report) text() string {
	var out strings.Builder
	for _, name := range r.tables() {
		fmt.Fprintf(&out, "%s\n", r.table(name))
	}
	return out.String() + r.goalTable() + "\nMedian (p99). Nx is the first column's lead; below 1x it loses. " + r.Machine + ".\n"
}
