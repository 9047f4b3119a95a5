package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/bench/internal/trial"
)

func TestWorkloadsReturnWhatTheRowsExpect(t *testing.T) {
	for _, w := range wholeRuns(t) {
		_, err := w.Cycle(newHost(t, w.Trial, instant).subject())
		assert.NoError(t, err, w.name)
	}
	_, err := take(trial.Trial{Kind: trial.Time, Script: "return 2", Want: "1"})
	require.EqualError(t, err, "got 2, want 1")
}

func TestOnlyRepeatedTrialsFindTheirScriptInTheCache(t *testing.T) {
	first := timed("upgrade", "{}", `{"upgraded":0}`)
	for _, work := range []trial.Trial{first, again(first)} {
		h := newHost(t, work, instant)
		var cached [2]int64
		for i := range cached {
			_, err := work.Cycle(h.subject())
			require.NoError(t, err)
			cached[i] = h.eng.Stats().Cached
		}
		require.Positive(t, cached[0])
		require.Equal(t, work.Repeated, cached[1] == cached[0])
	}
}

func TestGoBenchmarksExist(t *testing.T) {
	for _, w := range benchmarkRows() {
		b := w.readings[0]
		files, err := filepath.Glob(filepath.Join("..", b.pkg, "*_test.go"))
		require.NoError(t, err)
		var source []byte
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			source = append(source, text...)
		}
		name, _, _ := strings.Cut(b.pattern, "/")
		assert.True(t, strings.Contains(string(source), "func Benchmark"+name+"("), "%s has no Benchmark%s", b.pkg, name)
	}
}

func TestReadingAGoBenchmark(t *testing.T) {
	output := []byte("BenchmarkRounds/n=640-2 \t 3\t 9000000 ns/op\t 14.5 µs/round\nBenchmarkRounds/n=64-2 \t 20\t 1250000 ns/op\t 19.5 µs/round\n")
	c, err := reading{column: "usual", sub: "n=64", metric: "µs/round", factor: 2}.from(output)
	require.NoError(t, err)
	require.Equal(t, cell{Column: "usual", Samples: 20, Value: 39}, c)
	_, err = reading{sub: "n=6", metric: "ns/op"}.from(output)
	require.Error(t, err)
}

func TestGoalsFollowTheRows(t *testing.T) {
	versus := func(name, unit string, ours float64, peer string, theirs float64) reportRow {
		return reportRow{Name: name, Unit: unit, Cells: []cell{{Column: corral, Value: ours}, {Column: peer, Value: theirs}}}
	}
	r := report{Rows: []reportRow{versus("trivial", "µs", 10, stock, 599), versus("sqlite-32", "calls/s", 300, dbos, 100)}}
	require.Equal(t, "| Work | Goal | Today | | | --- | --- | --- | --- | "+
		"| `return 1`, new | 60x stock qjs | 59.9x | **missed** | | SQLite, 32 runs | 2x DBOS | 3x | met |",
		strings.Join(strings.Fields(r.goalTable()), " "))
	require.Regexp(t, "^- \\*\\*`return 1`, new.\\*\\* .*\n$", r.misses())
}

func TestPublishedFilesAreTheReport(t *testing.T) {
	r, err := load("../docs")
	require.NoError(t, err)
	files, err := r.files("../docs")
	require.NoError(t, err)
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("../docs", name))
		require.NoError(t, err)
		require.Equal(t, want, string(got), "go run ./bench -publish docs -only none rewrites it, and measures nothing")
	}
	require.NoError(t, xml.Unmarshal([]byte(files[chartFile]), new(struct{})))

	all, err := rows()
	require.NoError(t, err)
	for _, w := range append(all, benchmarkRows()...) {
		assert.NotEmpty(t, r.row(w.name).Cells, "the report lacks %s", w.name)
		assert.True(t, strings.Contains(files[pageFile], w.title), "the page lacks %s", w.name)
	}
}
