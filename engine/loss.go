package engine

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/corral-run/corral/bridge"
)

// A LostError is an error that the script went on from without seeing it. Equal
// ones are listed once.
type LostError struct {
	Kind    LossKind `json:"kind"`
	Message string   `json:"message"`
	// Line is 0 if it is unknown. It is in the script, or else in the saved
	// workflow that Workflow names.
	Line     int    `json:"line,omitzero"`
	Workflow string `json:"workflow,omitzero"`
	Count    int    `json:"count"`
}

// A LossKind says what swallowed an error.
type LossKind string

// The kinds of [LostError].
const (
	LostInParallel LossKind = "parallel"  // an item threw, and became null
	LostInPipeline LossKind = "pipeline"  // likewise
	LostRejection  LossKind = "rejection" // a promise was rejected, and nothing handled that
	LostOthers     LossKind = "others"    // those for which the list had no room
)

var lossKinds = [...]LossKind{bridge.ParallelItem: LostInParallel, bridge.PipelineItem: LostInPipeline, bridge.Rejection: LostRejection}

// String describes the error on one line, if its message has but one.
func (e LostError) String() string {
	items, promises := "an item", "a promise was"
	if e.Count > 1 {
		items, promises = fmt.Sprint(e.Count, " items"), fmt.Sprint(e.Count, " promises were")
	}
	what := fmt.Sprintf("%s of %s() became null", items, e.Kind)
	switch e.Kind {
	case LostOthers:
		return fmt.Sprintf("%d more errors were lost", e.Count)
	case LostRejection:
		what = promises + " rejected and never handled"
	}
	if e.Line > 0 {
		what += ": " + place(e.Line, 0, e.Workflow)
	}
	return what + ": " + e.Message
}

// lostErrors is a bounded list. One mistake often throws a different message for
// each item, so a line keeps only its first few, and counts the rest with the last.
type lostErrors []LostError

func (list *lostErrors) add(e LostError) {
	const most, mostOfALine = 50, 3
	variants := 0
	for i := range *list {
		if old := &(*list)[i]; old.Kind == e.Kind && old.Line == e.Line && old.Workflow == e.Workflow {
			if variants++; old.Message == e.Message || variants > mostOfALine {
				old.Count++
				return
			}
		}
	}
	if variants == mostOfALine {
		e.Message = "other errors, such as " + e.Message
	}
	if len(*list) >= most && e.Kind != LostOthers {
		list.add(LostError{Kind: LostOthers})
		return
	}
	e.Count = 1
	*list = append(*list, e)
}

func (g *guest) lose(loss bridge.Loss) {
	g.lost.add(LostError{Kind: lossKinds[loss.Kind], Message: loss.Message, Line: loss.At.Line, Workflow: g.unitName(loss.At.Unit)})
}

// signs are what a script's text shows of why it may return before its agents do.
var signs = sync.OnceValues(func() (unawaitedLoop, race *regexp.Regexp) {
	return regexp.MustCompile(`\.forEach\(\s*(async\b|[^\n]*\bagent\()`), regexp.MustCompile(`\bPromise\.(race|any)\(`)
})

// reportDropped tells of the calls that a completed script did not wait for.
// Those that lost a race are no loss, since that is what a race is for.
func (r *Run) reportDropped(res *Result) {
	dropped := r.unanswered.all - r.unanswered.timers
	if dropped == 0 {
		return
	}
	unawaitedLoop, race := signs()
	anyUnit := func(sign *regexp.Regexp) bool {
		return slices.ContainsFunc(r.guest.units, func(u unit) bool { return sign.MatchString(u.source) })
	}
	cause := "An await is probably missing, before agent(), parallel(), pipeline(), workflow() or an async function"
	res.Dropped = dropped
	switch {
	case anyUnit(unawaitedLoop):
		cause = "forEach does not wait for what it calls; use await parallel(items.map(item => () => agent(...))), or for...of"
	case anyUnit(race) && r.unanswered.all < r.admitted.all:
		cause, res.Dropped = "They probably lost a Promise.race or Promise.any", 0
	}
	res.Notes = append(res.Notes, fmt.Sprintf("the script returned without waiting for %d of its calls, which were dropped. %s", dropped, cause))
}
