package main

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// A goal is a bound on a figure. The figure is NaN if a row that it needs was not measured.
type goal struct {
	work, aim   string
	figure      float64
	unit        string
	least, most float64
	// cause is where a profile finds the time or the memory. It is shown while the goal is missed.
	cause string
}

func (g goal) met() bool { return g.least <= g.figure && g.figure <= g.most }

// The causes, from CPU profiles. Profile again after a change to the code that one names.
const (
	starting = "The table of parts has the split; a cached script saves only the parsing. A profile of the rest has three main costs: the guest, " +
		"comparing its memory with the snapshot, and allocating and collecting wazero's native stacks."
	keeping      = "The parsed guest is copied for the cache, which is the last row of the table of parts."
	afterWaiting = "A call costs several times as much after a wait as straight after another. The profile is flat, across Go's runtime, the guest " +
		"and the kernel, and includes the sleep itself. Busy runs share the cost of waking threads."
	instantAgents = "About half of the profile is the guest, led by its interpreter. The rest is what the peer's bare hooks do not have: a goroutine, a context " +
		"and a timer for each agent, and a reading of the thread's clock for each turn. In sequence, each call is also handed to a goroutine and back."
	storing = "The engine's row has no store. Writing the args and the result to SQLite is the largest part of the rest, and the " +
		"remainder is spread over checking and copying the JSON."
	smallCall  = "Recording the run in SQLite is the largest part of the profile. The rest is spread over the protocol and waking threads."
	computing  = "Nearly all of the profile is QuickJS's own code."
	commitEach = "Both sides wait for one commit in each call. About half of corral's profile is encoding and committing the call's log " +
		"entries, and the rest is mostly the script's turn and handing over between goroutines, which a Go function does not need."
	commitTogether = "The runs share commits, so the database is a third of corral's profile at most. The larger part is work for each call " +
		"that cannot be shared: the script's turn, and encoding its log entries."
	loading = "Each process loads the guest. Validating the module, which wazero cannot skip, is the largest part of that, then booting QuickJS and reading the compiled code."
)

func (r report) goals() []goal {
	ours := func(name string) float64 { return r.value(name, corral) }
	atLeast := func(work, aim string, times, least float64, cause string) goal {
		return goal{work, fmt.Sprintf(aim, least), times, "x", least, math.Inf(1), cause}
	}
	atMost := func(work, aim string, figure float64, unit string, most float64, cause string) goal {
		return goal{work, fmt.Sprintf(aim, most), figure, unit, math.Inf(-1), most, cause}
	}
	beside := func(work, name, peer string, least float64, cause string) goal {
		return atLeast(work, "%vx "+peer, r.row(name).lead(peer), least, cause)
	}
	holding := func(work, name string) goal {
		return atMost(work, "Within %vx its data", ours(name)/proseKiB, "x", 1.3, "")
	}
	return []goal{
		beside("`return 1`, new", "trivial", stock, 60, starting),
		beside("`return 1`, cached", "trivial-again", stock, 60, starting),
		atLeast("Starting a workflow again", "%vx its first start", ours("start")/ours("start-again"), 5, ""),
		atMost("Starting it the first time", "At most %vx the time with no cache", ours("start")/(ours("start")-ours("keeping")), "x", 1, keeping),
		atMost("A 4 ms agent", "At most %v µs of processor time", ours("slow"), " µs", 50, afterWaiting),
		atMost("The same with 800 KB", "No more, to within %vx", ours("slow-heap")/ours("slow"), "x", 1.1, ""),
		atMost("A 4 ms agent, with 32 runs", "At most %v µs of processor time", ours("slow-32"), " µs", 50, afterWaiting),
		beside("Fan-out", "fanout", emscripten, 2, instantAgents),
		beside("Pipeline", "pipeline", emscripten, 1, instantAgents),
		beside("Sequence", "sequence", emscripten, 1, instantAgents),
		beside("`review.js`", "review", emscripten, 1, instantAgents),
		beside("SQLite, one run", "sqlite-1", dbos, 1, commitEach),
		beside("SQLite, 32 runs", "sqlite-32", dbos, 2, commitTogether),
		beside("PostgreSQL, one run", "postgres-1", dbos, 1, commitEach),
		beside("PostgreSQL, 32 runs", "postgres-32", dbos, 2, commitTogether),
		holding("A parked run with data", "holding"),
		holding("The same after a dropped answer", "holding-answer"),
		holding("The same after a `replace`", "holding-regexp"),
		{"A global `replace` on 3.5 MB", "Completes under the default limits", ours("replace"), " ms", 0, math.Inf(1), ""},
		atMost("`+=` at ten times the size", "Linear: at most %vx the time", ours("append-10")/ours("append"), "x", 12, ""),
		atMost("MCP with 1 MB, over stdio", "Within %vx the engine", r.row("stdio-echo").lead(throughIt), "x", 2, storing),
		atMost("MCP with 1 MB, over HTTP", "Within %vx the engine", r.row("http-echo").lead(throughIt), "x", 2, storing),
		atMost("MCP with `return 1`, over stdio", "At most %v ms above the engine", r.value("stdio", throughIt)-r.value("stdio", engineAlone), " ms", 1, smallCall),
		atMost("`corral run`", "At most %v ms", r.value("command", throughIt), " ms", 60, loading),
		atMost("Cancelling", "At most %v ms", ours("cancel")/1000, " ms", 1, ""),
		atLeast("`return 1`, and runs a second", "%vx the reference, in each", min(r.row("trivial").lead(reference), r.row("throughput").lead(reference)), 300, starting),
		atLeast("Fan-out, pipeline and sequence", "%vx the reference, in each",
			min(r.row("fanout").lead(reference), r.row("pipeline").lead(reference), r.row("sequence").lead(reference)), 5, instantAgents),
		atLeast("1 MB of args", "%vx the reference", r.row("echo").lead(reference), 2, ""),
		atLeast("A parked run", "%vx smaller than the reference", r.row("parked").lead(reference), 50, ""),
		atMost("`cpu.js`", "Within %vx the time of stock qjs", 1/r.row("cpu").lead(stock), "x", 1.15, computing),
		beside("`cpu.js`", "cpu", interruptible, 3, computing),
	}
}

// goalTable leaves out the goals that were not measured.
func (r report) goalTable() string {
	lines := [][]string{{"Work", "Goal", "Today", ""}}
	for _, g := range r.goals() {
		verdict := "**missed**"
		if g.met() {
			verdict = "met"
		}
		if !math.IsNaN(g.figure) {
			lines = append(lines, []string{g.work, g.aim, figure(g.figure) + g.unit, verdict})
		}
	}
	return markdownTable(lines)
}

// misses lists the cause of each missed goal, once for all the goals that share it.
func (r report) misses() string {
	var causes []string
	works := map[string][]string{}
	for _, g := range r.goals() {
		if g.met() || math.IsNaN(g.figure) {
			continue
		}
		cause := cmp.Or(g.cause, "No profile explains this yet.")
		if works[cause] == nil {
			causes = append(causes, cause)
		}
		works[cause] = append(works[cause], g.work)
	}
	var out strings.Builder
	for _, cause := range causes {
		fmt.Fprintf(&out, "- **%s.** %s\n", strings.Join(works[cause], "; "), cause)
	}
	return out.String()
}
