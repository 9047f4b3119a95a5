package dryrun

import (
	"fmt"
	"hash/fnv"
	"strings"
	"unicode"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun/internal/placeholder"
)

// A script that asks the same kind of question round after round may be working
// through a list, or may be in a loop that waits for some answer. As the evidence
// for a loop grows, other answers are tried, each for long enough to end a loop
// that wants it several times running.
var moods = [...]struct {
	until int
	hints placeholder.Hints
}{
	{20, placeholder.Hints{}},
	{52, placeholder.Hints{Nothing: true}},
	{68, placeholder.Hints{Nothing: true, Contrary: true}},
	{84, placeholder.Hints{Contrary: true}},
}

// A round is one point of evidence, and more if it is costly or repeats a prompt.
const (
	repeatPoints   = 3
	agentsPerPoint = 8
)

// loops follows each kind of question: a schema in a phase, whatever its number.
type loops map[uint64]*loop

type loop struct {
	round, seq int // when it was last asked afresh
	rounds     int
	evidence   int
	prompts    map[uint64]bool
}

func hash(texts ...string) uint64 {
	h := fnv.New64a()
	for _, text := range texts {
		_, _ = h.Write([]byte(text)) // never fails
	}
	return h.Sum64()
}

func (l loops) hints(req engine.AgentRequest, round int) placeholder.Hints {
	if req.Schema == nil {
		return placeholder.Hints{}
	}
	kind := hash(string(req.Schema), strings.Join(strings.FieldsFunc(req.Phase, unicode.IsDigit), ""))
	prompt := hash(req.Prompt)
	this := l[kind]
	if this == nil {
		this = &loop{round: round, seq: req.Seq, prompts: make(map[uint64]bool)}
		l[kind] = this
	}
	if round > this.round {
		this.evidence += 1 + (req.Seq-this.seq)/agentsPerPoint
		if this.prompts[prompt] {
			this.evidence += repeatPoints
		}
		this.round, this.seq = round, req.Seq
		this.rounds++
	}
	this.prompts[prompt] = true
	return this.hints()
}

func (l *loop) hints() placeholder.Hints {
	for _, mood := range moods {
		if l.evidence < mood.until {
			mood.hints.Text = marker
			return mood.hints
		}
	}
	// Nothing has worked: try new text, and the other values of enums.
	return placeholder.Hints{Text: fmt.Sprintf("%s round %d", marker, l.rounds+1), Rotate: l.rounds}
}
