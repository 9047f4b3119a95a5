package schema

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Clip shortens text to about limit bytes of valid UTF-8.
func Clip(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// String is v on one short line, for messages.
func (v Value) String() string {
	return strings.NewReplacer("\n", "", "\r", "", "\t", "").Replace(Clip(string(v), 60))
}

// quoted is text that prints short and in quotes.
type quoted string

func (q quoted) String() string { return strconv.Quote(Clip(string(q), 60)) }

// A step leads from a value to a member, or to an item if index is not negative.
type step struct {
	name  string
	index int
}

func (s step) String() string {
	name := Clip(s.name, 40)
	odd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '$' }
	switch {
	case s.index >= 0:
		return fmt.Sprintf("[%d]", s.index)
	case name == "" || strings.ContainsFunc(name, odd):
		return fmt.Sprintf("[%q]", name)
	}
	return "." + name
}

// formatPath writes a path as JavaScript would, without the middle of a long one.
func formatPath(root string, path []step) string {
	const ends = 6
	if len(path) > 2*ends {
		return formatPath(root, path[:ends]) + formatPath("…", path[len(path)-ends:])
	}
	for _, s := range path {
		root += s.String()
	}
	return root
}
