package schema

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/corral-run/corral/internal/wtf8"
)

// Where JavaScript's classes differ from Go's.
const (
	spaces    = `\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
	dot        = `[^\n\r\x{2028}\x{2029}]`
	everything = `\x00-\x{10ffff}`
)

const (
	maxLookDepth = 8
	propertySize = 200 // what a \p{…} counts for: its table is copied
)

type tokenPatterns struct{ group, count, code, property *regexp.Regexp }

var tokens = sync.OnceValue(func() tokenPatterns {
	return tokenPatterns{
		group:    regexp.MustCompile(`^\?(?:(<?)([=!])|:|P?<[\w$]+>)`),
		count:    regexp.MustCompile(`^(\d+)(,?)(\d*)}`),
		code:     regexp.MustCompile(`(?i)^(?:u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})|u([\da-f]{4})|u{([\da-f]{1,6})}|x([\da-f]{2}))`),
		property: regexp.MustCompile(`^([pP]){(?:\w+=)?(\w+)}`),
	}
})

// A translator rewrites a JavaScript pattern in Go's syntax. It reads code
// points, as the u flag does, but forgives needless escapes, as its absence does.
type translator struct {
	rest  string
	total *int
}

// A translation is one pattern or lookaround in Go's syntax.
type translation struct {
	strings.Builder
	looks  []lookaround
	counts []Span // Go refuses counts above 1000, so they are set after parsing
}

func (t *translator) grow(size int) error {
	if *t.total += size; *t.total > maxPatternSize {
		return errPatternSize
	}
	return nil
}

func (t *translator) take(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translator) takeMatch(re *regexp.Regexp) []string {
	m := re.FindStringSubmatch(t.rest)
	if m != nil {
		t.rest = t.rest[len(m[0]):]
	}
	return m
}

func (t *translator) next() rune {
	r, width := wtf8.DecodeRune(t.rest)
	t.rest = t.rest[width:]
	return r
}

// pattern reads to the end, or at a depth above 0 to the end of the lookaround.
func (t *translator) pattern(depth int) (*Pattern, error) {
	var out translation
	for open := 0; t.rest != ""; {
		var err error
		switch r := t.next(); r {
		case '(':
			var opened bool
			if opened, err = t.group(&out, depth); opened {
				open++
			}
		case ')':
			if open--; open < 0 && depth > 0 {
				return t.finish(&out)
			}
			out.WriteByte(')')
		default:
			err = t.term(&out, r)
		}
		if err != nil {
			return nil, err
		}
	}
	if depth > 0 {
		return nil, errors.New(string(syntax.ErrMissingParen))
	}
	return t.finish(&out)
}

// group reads what follows "(", and reports whether a group is now open.
func (t *translator) group(out *translation, depth int) (bool, error) {
	m := t.takeMatch(tokens().group)
	switch {
	case m == nil && t.take("?"):
		return false, errors.New("flags and other (?…) groups are not supported")
	case m == nil || m[2] == "":
		out.WriteString("(?:")
		return true, nil
	case depth == maxLookDepth:
		return false, errors.New("its lookarounds nest too deeply")
	}
	inner, err := t.pattern(depth + 1)
	out.looks = append(out.looks, lookaround{inner, m[1] == "<", m[2] == "!"})
	out.WriteString("()")
	return false, err
}

func (t *translator) term(out *translation, r rune) error {
	switch r {
	case '^', '$', '|', '*', '+', '?':
		out.WriteRune(r)
	case '.':
		out.WriteString(dot)
	case '[':
		return t.class(out)
	case '{':
		return t.count(out)
	case '\\':
		if t.rest != "" && (t.rest[0] == 'b' || t.rest[0] == 'B') {
			out.WriteString(`\` + string(t.next()))
			return nil
		}
		atom, _, err := t.escape()
		out.WriteString("[" + atom + "]")
		return err
	default:
		out.WriteString(literal(r))
	}
	return nil
}

func (t *translator) count(out *translation) error {
	m := t.takeMatch(tokens().count)
	if m == nil {
		out.WriteString(literal('{'))
		return nil
	}
	count := Span{parseCount(m[1]), -1}
	if m[2] == "" {
		count.Max = count.Min
	} else if m[3] != "" {
		if count.Max = parseCount(m[3]); count.Max < count.Min {
			return errors.New(string(syntax.ErrInvalidRepeatSize))
		}
	}
	out.counts = append(out.counts, count)
	out.WriteString("{0,1}")
	return nil
}

func (t *translator) class(out *translation) error {
	switch {
	case t.take("]"):
		out.WriteString("[^" + everything + "]")
		return nil
	case t.take("^]"):
		out.WriteString("[" + everything + "]")
		return nil
	}
	out.WriteByte('[')
	if t.take("^") {
		out.WriteByte('^')
	}
	for !t.take("]") {
		low, single, err := t.classAtom()
		if err != nil {
			return err
		}
		out.WriteString(low)
		if strings.HasPrefix(t.rest, "-]") || !t.take("-") {
			continue
		}
		high, alsoSingle, err := t.classAtom()
		if err != nil {
			return err
		}
		if !single || !alsoSingle { // as in [\w-.], which is no range
			out.WriteByte('\\')
		}
		out.WriteString("-" + high)
	}
	out.WriteByte(']')
	return nil
}

func (t *translator) classAtom() (atom string, single bool, err error) {
	switch {
	case t.rest == "":
		return "", false, errors.New(string(syntax.ErrMissingBracket))
	case t.take(`\`):
		return t.escape()
	}
	return literal(t.next()), true, nil
}

// escape reads what follows a backslash, as the inside of a class.
func (t *translator) escape() (atom string, single bool, err error) {
	if t.rest == "" {
		return "", false, errors.New(string(syntax.ErrTrailingBackslash))
	}
	if t.rest[0] == 'u' || t.rest[0] == 'x' {
		if m := t.takeMatch(tokens().code); m != nil {
			if m[1] != "" {
				return literal(utf16.DecodeRune(hexRune(m[1]), hexRune(m[2]))), true, nil
			}
			return literal(hexRune(m[3] + m[4] + m[5])), true, nil
		}
	}
	if m := t.takeMatch(tokens().property); m != nil {
		return `\` + m[1] + "{" + m[2] + "}", false, t.grow(propertySize)
	}
	r := t.next()
	switch {
	case r == 's':
		return spaces, false, nil
	case r == 'S':
		return nonSpaces, false, nil
	case strings.ContainsRune("dDwW", r):
		return `\` + string(r), false, nil
	case r == 'k' && strings.HasPrefix(t.rest, "<"), '1' <= r && r <= '9':
		return "", false, errors.New("backreferences cannot be checked in bounded time")
	case r == 'c' && t.rest != "":
		r = t.next() % 32
	case strings.ContainsRune("0bfnrtv", r):
		r = rune("\x00\b\f\n\r\t\v"[strings.IndexRune("0bfnrtv", r)])
	}
	return literal(r), true, nil
}

func hexRune(digits string) rune {
	n, _ := strconv.ParseInt(digits, 16, 32) // at most six hex digits
	return rune(n)
}

func literal(r rune) string { return fmt.Sprintf(`\x{%x}`, r) }

func (t *translator) finish(out *translation) (*Pattern, error) {
	tree, err := syntax.Parse(out.String(), syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, errors.New(string(bad.Code)) // its text would quote the translation
	}
	restoreCounts(tree, out.counts)
	if err := t.grow(expandedSize(tree)); err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(tree.Simplify())
	return &Pattern{Tree: tree, prog: prog, looks: out.looks}, err
}

// restoreCounts gives each repeat its count, in source order, and returns those left.
func restoreCounts(re *syntax.Regexp, counts []Span) []Span {
	for _, sub := range re.Sub {
		counts = restoreCounts(sub, counts)
	}
	if re.Op == syntax.OpRepeat {
		re.Min, re.Max = counts[0].Min, counts[0].Max
		return counts[1:]
	}
	return counts
}
