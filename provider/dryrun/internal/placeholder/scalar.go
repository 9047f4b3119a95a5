package placeholder

import (
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/internal/wtf8"
)

// option picks from an enum: the best news first, or if contrary the worst.
func (g *generator) option(options []schema.Value, at slot) (schema.Value, bool) {
	if len(options) == 0 {
		return "", false
	}
	first, best := 0, math.MinInt
	for i, option := range options {
		g.Spend(4 + len(option))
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

func (g *generator) number(parts []*schema.Node, integer bool, at slot) (schema.Value, bool) {
	r := schema.AnyNumber()
	for _, n := range parts {
		if s := n.Numbers; s != nil {
			r.Min, r.Above = max(r.Min, s.Min), max(r.Above, s.Above)
			r.Max, r.Below = min(r.Max, s.Max), min(r.Below, s.Below)
			if r.MultipleOf == 0 {
				r.MultipleOf = s.MultipleOf
			} else if s.MultipleOf != 0 && !schema.IsMultiple(r.MultipleOf, s.MultipleOf) {
				r.MultipleOf *= s.MultipleOf
			}
		}
	}
	low, high := max(r.Min, r.Above), min(r.Max, r.Below)
	unit := r.MultipleOf
	switch {
	case unit == 0 && !integer && high-low < 4 && (at.attempt > 0 || low != r.Min || high != r.Max || high-low < 1):
		return formatNumber(low + (high-low)/float64(2+at.nth+at.attempt))
	case unit == 0:
		unit = 1
	case integer:
		for k := 1.0; k <= 1000 && !schema.IsMultiple(unit, 1) && g.Spend(1); k++ {
			unit = k * r.MultipleOf
		}
	}
	first := max(math.Ceil(r.Min/unit), math.Floor(r.Above/unit)+1)
	last := min(math.Floor(r.Max/unit), math.Ceil(r.Below/unit)-1)
	k := max(min(math.Round(g.usualNumber(high, at)/unit), last), first)
	if shift := float64(at.attempt); k+shift <= last {
		k += shift
	} else {
		k = max(last-shift, first)
	}
	if unit == math.Trunc(unit) {
		return formatNumber(k * unit)
	}
	return schema.Value(strconv.FormatFloat(k*unit, 'g', 15, 64)), !math.IsInf(k*unit, 0) && !math.IsNaN(k) // 15 digits hide rounding
}

func formatNumber(f float64) (schema.Value, bool) {
	format := byte('f')
	if math.Abs(f) >= 1e21 {
		format = 'g'
	}
	return schema.Value(strconv.FormatFloat(f+0, format, -1, 64)), !math.IsInf(f, 0) && !math.IsNaN(f)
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

func (g *generator) text(parts []*schema.Node, at slot) (schema.Value, bool) {
	text := strings.TrimSpace(g.Text+" "+schema.Clip(at.name, 60)) + " " + strconv.Itoa(1+at.nth+at.attempt)
	length := schema.AnyCount()
	var patterns []*schema.Pattern
	for _, n := range parts {
		r := n.Strings
		if r == nil {
			continue
		}
		length = length.Intersect(r.Length)
		if r.Pattern != nil {
			patterns = append(patterns, r.Pattern)
		}
		for _, f := range formatSamples {
			if g.Spend(4) && slices.Contains(strings.Fields(f.formats), r.Format) {
				text = strings.Replace(f.sample, "#", strconv.Itoa(1+(at.nth+at.attempt)%9), 1)
			}
		}
	}
	if !g.Spend(length.Min) {
		return "", false
	}
	text = fit(text, length)
	if i := slices.IndexFunc(patterns, func(p *schema.Pattern) bool { return !p.Matches(text, g.Meter) }); i >= 0 {
		text = g.sample(patterns[(i+at.attempt)%len(patterns)], length, at)
	}
	return schema.Quote(text), true
}

// fit pads text, or keeps its end, where the items of a list differ.
func fit(text string, length schema.Span) string {
	runes := []rune(text)
	n := length.Clamp(len(runes))
	return string(runes[max(len(runes)-n, 0):]) + strings.Repeat(".", max(n-len(runes), 0))
}

// sample tries for a string of the given length that matches p.
func (g *generator) sample(p *schema.Pattern, length schema.Span, at slot) string {
	const tries = 64
	var text string
	for try := 0; try < tries && g.Stopped == nil; try++ {
		s := sampler{Meter: g.Meter, seed: at.nth + at.attempt + try*(try+at.attempt), scatter: try > 0}
		s.write(p.Tree)
		if short := length.Min - schema.Length(string(s.text)); short > 0 || try > 1 {
			s = sampler{Meter: g.Meter, seed: at.nth + at.attempt + try, scatter: try > 0, extra: max(short, 0) + try%8}
			s.write(p.Tree)
		}
		text = string(s.text)
		if try%2 == 1 { // an unanchored pattern may be padded
			text += strings.Repeat("x", max(length.Min-schema.Length(text), 0))
		}
		if n := schema.Length(text); n == length.Clamp(n) && p.Matches(text, g.Meter) {
			break
		}
	}
	return text
}

// A sampler writes one string that a pattern matches, lookarounds aside.
type sampler struct {
	*schema.Meter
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
	if !s.Spend(1) {
		return
	}
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			s.text = wtf8.AppendRune(s.text, r)
		}
		s.Spend(len(re.Rune))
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
	for i := 0; i != most && (i < least || s.extra > 0) && s.Stopped == nil; i++ {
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
	if s.Spend(16); options == nil {
		options = slices.DeleteFunc(slices.Clone(ranges[:min(len(ranges), 16)]), func(r rune) bool { return r == unicode.MaxRune })
	}
	if len(options) > 0 {
		s.text = wtf8.AppendRune(s.text, options[s.choose(len(options))])
	}
}
