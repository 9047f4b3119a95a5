package schema

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/corral-run/corral/internal/wtf8"
)

var errPatternSize = errors.New("the schema's patterns are too large together; use minLength and maxLength for long counts")

// A Pattern is a JavaScript regular expression, compiled by package
// regexp/syntax. It is run here, since package regexp can neither count its
// steps, nor be cancelled, nor look around.
type Pattern struct {
	source string
	Tree   *syntax.Regexp
	prog   *syntax.Prog
	looks  []lookaround // capture group i+1 is empty, and stands for looks[i]
}

type lookaround struct {
	*Pattern
	behind, negated bool
}

func (p *Pattern) String() string { return "/" + Clip(p.source, 200) + "/" }

// compilePattern adds the pattern's size to *total, and refuses it before doing
// the work if that passes maxPatternSize.
func compilePattern(source string, total *int) (*Pattern, error) {
	t := translator{rest: source, total: total}
	if err := t.grow(len(source)); err != nil {
		return nil, err
	}
	p, err := t.pattern(0)
	if err != nil {
		return nil, err
	}
	p.source = source
	return p, nil
}

// Matches reports whether the pattern occurs anywhere in text.
func (p *Pattern) Matches(text string, m *Meter) bool {
	r := search{Pattern: p, Meter: m, text: text}
	return r.run(0, p.prog.StartCond()&syntax.EmptyBeginText != 0, -1)
}

// A search follows every path through a program at once, so it never backtracks.
type search struct {
	*Pattern
	*Meter
	text    string
	visited []int // for each instruction, 1 + the last position it was reached at
	stack   []uint32
	matched bool
}

// run looks for a match that starts at from (or later, unless anchored) and
// ends at to (or anywhere, if that is negative).
func (s *search) run(from int, anchored bool, to int) bool {
	if !s.Spend(4 + len(s.prog.Inst)/32) {
		return false
	}
	s.visited = make([]int, len(s.prog.Inst))
	var waiting []uint32
	for pos := from; ; {
		if pos == from || !anchored {
			s.stack = append(s.stack, uint32(s.prog.Start)) //nolint:gosec // at most maxPatternSize
		}
		waiting = s.advance(waiting[:0], pos)
		switch {
		case s.matched && (to < 0 || pos == to):
			return true
		case pos == to, pos == len(s.text), anchored && len(waiting) == 0, s.Stopped != nil:
			return false
		}
		r, width := wtf8.DecodeRune(s.text[pos:])
		for _, pc := range waiting {
			if inst := &s.prog.Inst[pc]; inst.MatchRune(r) {
				s.stack = append(s.stack, inst.Out)
			}
		}
		pos += width
	}
}

// advance follows the stacked paths at pos until each needs a character.
func (s *search) advance(waiting []uint32, pos int) []uint32 {
	s.matched = false
	steps := 0
	for ; len(s.stack) > 0; steps++ {
		pc := s.stack[len(s.stack)-1]
		s.stack = s.stack[:len(s.stack)-1]
		if s.visited[pc] == pos+1 {
			continue
		}
		s.visited[pc] = pos + 1
		switch inst := &s.prog.Inst[pc]; inst.Op {
		case syntax.InstFail:
		case syntax.InstMatch:
			s.matched = true
		case syntax.InstAlt, syntax.InstAltMatch:
			s.stack = append(s.stack, inst.Out, inst.Arg)
		case syntax.InstNop, syntax.InstEmptyWidth, syntax.InstCapture:
			if s.holds(inst, pos) {
				s.stack = append(s.stack, inst.Out)
			}
		default:
			waiting = append(waiting, pc)
		}
	}
	s.Spend(1 + steps/2)
	return waiting
}

// holds tests an instruction that takes no character.
func (s *search) holds(inst *syntax.Inst, pos int) bool {
	switch {
	case inst.Op == syntax.InstEmptyWidth:
		before, after := rune(-1), rune(-1) // bytes will do: word characters are ASCII
		if pos > 0 {
			before = rune(s.text[pos-1])
		}
		if pos < len(s.text) {
			after = rune(s.text[pos])
		}
		return inst.MatchEmptyWidth(before, after)
	case inst.Op == syntax.InstCapture && inst.Arg%2 == 0:
		look := s.looks[inst.Arg/2-1]
		inner := search{Pattern: look.Pattern, Meter: s.Meter, text: s.text}
		if look.behind {
			return inner.run(s.backUp(pos, look.prog), false, pos) != look.negated
		}
		return inner.run(pos, true, -1) != look.negated
	}
	return true
}

// backUp returns a position no later than the start of any match of prog that ends at pos.
func (s *search) backUp(pos int, prog *syntax.Prog) int {
	s.Spend(len(prog.Inst) / 8)
	if slices.ContainsFunc(prog.Inst, func(inst syntax.Inst) bool { return inst.Op == syntax.InstAlt }) {
		return 0
	}
	pos = max(pos-utf8.UTFMax*len(prog.Inst), 0)
	for pos > 0 && !utf8.RuneStart(s.text[pos]) {
		pos--
	}
	return pos
}

// expandedSize estimates the instructions that re compiles to.
func expandedSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += expandedSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		return int(min(int64(size)*int64(max(re.Min, re.Max, 1)), maxPatternSize+1))
	}
	return min(size, maxPatternSize+1)
}

func parseCount(digits string) int {
	n, _ := strconv.Atoi(digits) // too large is the largest int
	return min(n, maxPatternSize+1)
}
