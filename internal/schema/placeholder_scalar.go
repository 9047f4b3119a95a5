package schema

import (
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/corral-run/corral/internal/wtf8"
)

// option picks from an enum: the best news first, or if contrary the worst.
func (g *generator) option(options []value, at slot) (value, bool) {
	if len(options) == 0 {
		return "", false
	}
	first, best := 0, math.MinInt
	for i, option := range options {
		g.spend(4 + len(option))
		score := goodness(string(option))
		if g.Contrary {
			score = -score
		}
		if score > best {
			first, best = i, score
		}
	}
	if best <= 0 { // mere categories: let the items of a list differ
		first += at.nth
	}
	return options[(first+g.Rotate+at.attempt)%len(options)], true
}

func (g *generator) number(parts []*node, integer bool, at slot) (value, bool) {
	r := anyNumber()
	for _, n := range parts {
		if s := n.numbers; s != nil {
			r.min, r.above = max(r.min, s.min), max(r.above, s.above)
			r.max, r.below = min(r.max, s.max), min(r.below, s.below)
			if r.multipleOf == 0 {
				r.multipleOf = s.multipleOf
			} else if s.multipleOf != 0 && !isMultiple(r.multipleOf, s.multipleOf) {
				r.multipleOf *= s.multipleOf
			}
		}
	}
	low, high := max(r.min, r.above), min(r.max, r.below)
	unit := r.multipleOf
	switch {
	case unit == 0 && !integer && high-low < 4 && (at.attempt > 0 || low != r.min || high != r.max || high-low < 1):
		return formatNumber(low + (high-low)/float64(2+at.nth+at.attempt))
	case unit == 0:
		unit = 1
	case integer:
		for k := 1.0; k <= 1000 && !isMultiple(unit, 1) && g.spend(1); k++ {
			unit = k * r.multipleOf
		}
	}
	first := max(math.Ceil(r.min/unit), math.Floor(r.above/unit)+1)
	last := min(math.Floor(r.max/unit), math.Ceil(r.below/unit)-1)
	k := max(min(math.Round(g.usualNumber(high, at)/unit), last), first)
	if shift := float64(at.attempt); k+shift <= last {
		k += shift
	} else {
		k = max(last-shift, first)
	}
	if unit == math.Trunc(unit) {
		return formatNumber(k * unit)
	}
	return value(strconv.FormatFloat(k*unit, 'g', 15, 64)), !math.IsInf(k*unit, 0) && !math.IsNaN(k) // 15 digits hide rounding
}

func formatNumber(f float64) (value, bool) {
	format := byte('f')
	if math.Abs(f) >= 1e21 {
		format = 'g'
	}
	return value(strconv.FormatFloat(f+0, format, -1, 64)), !math.IsInf(f, 0) && !math.IsNaN(f)
}

func (g *generator) usualNumber(limit float64, at slot) float64 {
	switch score := soundsLikeScore(at.name); {
	case score && g.Contrary:
		return 0
	case score && !math.IsInf(limit, 0):
		return limit
	case score:
		return 100
	case soundsLikeIndex(at.name):
		return float64(at.nth % usualItems)
	case g.Nothing, soundsBad(at.name) && !g.Contrary:
		return 0
	}
	return float64(1 + at.nth)
}

// formatSamples have a # where a digit may vary.
var formatSamples = [...]struct{ formats, sample string }{
	{"date-time", "2000-01-0#T00:00:00Z"},
	{"date", "2000-01-0#"},
	{"time", "00:00:0#Z"},
	{"duration", "P#D"},
	{"email idn-email", "dry-run-#@example.com"},
	{"hostname idn-hostname", "dry-run-#.example.com"},
	{"ipv4", "192.0.2.#"},
	{"ipv6", "2001:db8::#"},
	{"uri url iri uri-reference iri-reference uri-template", "https://example.com/dry-run/#"},
	{"uuid", "00000000-0000-4000-8000-00000000000#"},
	{"json-pointer", "/dry-run/#"},
}

func (g *generator) text(parts []*node, at slot) (value, bool) {
	text := strings.TrimSpace(g.Text+" "+clip(at.name, 60)) + " " + strconv.Itoa(1+at.nth+at.attempt)
	length := anyCount()
	var patterns []*pattern
	for _, n := range parts {
		r := n.strings
		if r == nil {
			continue
		}
		length = length.intersect(r.length)
		if r.pattern != nil {
			patterns = append(patterns, r.pattern)
		}
		for _, f := range formatSamples {
			if g.spend(4) && slices.Contains(strings.Fields(f.formats), r.format) {
				text = strings.Replace(f.sample, "#", strconv.Itoa(1+(at.nth+at.attempt)%9), 1)
			}
		}
	}
	if !g.spend(length.min) {
		return "", false
	}
	text = fit(text, length)
	if i := slices.IndexFunc(patterns, func(p *pattern) bool { return !p.matches(text, g.meter) }); i >= 0 {
		text = g.sample(patterns[(i+at.attempt)%len(patterns)], length, at)
	}
	return quote(text), true
}

// fit pads text, or keeps its end, where the items of a list differ.
func fit(text string, length span) string {
	runes := []rune(text)
	n := length.clamp(len(runes))
	return string(runes[max(len(runes)-n, 0):]) + strings.Repeat(".", max(n-len(runes), 0))
}

// sample tries for a string of the given length that matches p.
func (g *generator) sample(p *pattern, length span, at slot) string {
	const tries = 64
	var text string
	for try := 0; try < tries && g.stopped == nil; try++ {
		s := sampler{meter: g.meter, seed: at.nth + at.attempt + try*(try+at.attempt), scatter: try > 0}
		s.write(p.tree)
		if short := length.min - countCodePoints(string(s.text)); short > 0 || try > 1 {
			s = sampler{meter: g.meter, seed: at.nth + at.attempt + try, scatter: try > 0, extra: max(short, 0) + try%8}
			s.write(p.tree)
		}
		text = string(s.text)
		if try%2 == 1 { // an unanchored pattern may be padded
			text += strings.Repeat("x", max(length.min-countCodePoints(text), 0))
		}
		if n := countCodePoints(text); n == length.clamp(n) && p.matches(text, g.meter) {
			break
		}
	}
	return text
}

// A sampler writes one string that a pattern matches, lookarounds aside.
type sampler struct {
	*meter
	text    []byte
	seed    int
	scatter bool // make each choice afresh
	extra   int  // repeats to add to the fewest possible
}

func (s *sampler) choose(n int) int {
	if s.scatter {
		s.seed = (s.seed*75 + 74) % 65537
	}
	return s.seed % n
}

func (s *sampler) write(re *syntax.Regexp) {
	if !s.spend(1) {
		return
	}
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			s.text = wtf8.AppendRune(s.text, r)
		}
		s.spend(len(re.Rune))
	case syntax.OpCharClass:
		s.writeClass(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		s.writeClass([]rune{' ', '~'})
	case syntax.OpAlternate:
		s.write(re.Sub[s.choose(len(re.Sub))])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			s.write(sub)
		}
	case syntax.OpStar:
		s.repeat(re.Sub[0], 0, -1)
	case syntax.OpPlus:
		s.repeat(re.Sub[0], 1, -1)
	case syntax.OpQuest:
		s.repeat(re.Sub[0], 0, 1)
	case syntax.OpRepeat:
		s.repeat(re.Sub[0], re.Min, re.Max)
	}
}

func (s *sampler) repeat(re *syntax.Regexp, least, most int) {
	for i := 0; i != most && (i < least || s.extra > 0) && s.stopped == nil; i++ {
		if i >= least {
			s.extra--
		}
		s.write(re)
	}
}

// writeClass prefers a readable character from ranges, which are pairs of bounds.
func (s *sampler) writeClass(ranges []rune) {
	const readable = "abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ-_./:!@#$%&*+= "
	var options []rune
	for _, r := range readable {
		if i, found := slices.BinarySearch(ranges, r); found || i%2 == 1 {
			options = append(options, r)
		}
	}
	if s.spend(16); options == nil {
		options = slices.DeleteFunc(slices.Clone(ranges[:min(len(ranges), 16)]), func(r rune) bool { return r == unicode.MaxRune })
	}
	if len(options) > 0 {
		s.text = wtf8.AppendRune(s.text, options[s.choose(len(options))])
	}
}
