// Package patterns rewrites a regular expression so that QuickJS matches what
// the standard says. It has three faults here.
//
//   - It takes the v flag, but gives it no meaning. Such a pattern is rewritten
//     for the u flag.
//   - It gets some escapes wrong when it ignores case in Unicode mode. Those are
//     spelled out.
//   - When a group repeats, it keeps what an alternative captured in an earlier
//     round. No syntax clears a capture, so such a group gets a marker, for the
//     caller to overwrite in the compiled code.
package patterns

import (
	"errors"
	"fmt"
	"strings"
)

// marker spells the first and the last capture to clear, in assertions, which
// compile to one byte each. After a fixed start, \b is a 0 bit and \B is a 1.
// A pattern that has markers has no other \B, so it cannot forge one.
func marker(first, last int) string {
	return strings.NewReplacer("0", `\b`, "1", `\B`).Replace(fmt.Sprintf("11111110%08b%08b", uint8(first), uint8(last)))
}

// wholeCharacters stops a match from starting inside a surrogate pair. QuickJS
// steps over a pair after an empty match only if it sees the u flag. Looking
// behind from the middle of a pair, it sees the whole character.
const wholeCharacters = `(?!(?=[\udc00-\udfff])(?<=[^\0-\uffff]))`

type group struct {
	opening    int // among the pieces
	firstInner int // the number of the first capture inside it
	backwards  bool
	branches   bool // it has a | at some depth
}

type rewriter struct {
	unicodeSets bool
	foldsCase   bool // it ignores case, in Unicode mode

	rest     string
	pieces   []string
	open     []group // starts with the whole pattern
	captures int

	marked, hasNonBoundary bool
}

// Rewrite returns the pattern to compile, and whether it has markers.
// It checks only the syntax that it changes: the rest is left to the compiler.
func Rewrite(pattern, flags string) (rewritten string, marked bool, err error) {
	w := rewriter{
		unicodeSets: strings.Contains(flags, "v"),
		foldsCase:   strings.Contains(flags, "i") && strings.ContainsAny(flags, "uv"),
	}
	if mayNeedMarkers := strings.Contains(pattern, "|") && strings.Count(pattern, "(") > 1; !w.unicodeSets && !w.foldsCase && !mayNeedMarkers {
		return pattern, false, nil
	}
	w.rest, w.open = pattern, []group{{}}
	for w.rest != "" {
		if err := w.next(); err != nil {
			return "", false, err
		}
	}
	if w.marked && w.hasNonBoundary {
		return "", false, errors.New(`\B is not supported beside a repeated group with both alternatives and captures`)
	}
	if rewritten = strings.Join(w.pieces, ""); w.unicodeSets {
		rewritten = wholeCharacters + "(?:" + rewritten + ")"
	}
	return rewritten, w.marked, nil
}

func (w *rewriter) take(n int) (text string) {
	n = min(n, len(w.rest))
	text, w.rest = w.rest[:n], w.rest[n:]
	return text
}

func (w *rewriter) skip(prefix string) (found bool) {
	w.rest, found = strings.CutPrefix(w.rest, prefix)
	return found
}

// through takes everything up to and including a byte, or else all that is left.
func (w *rewriter) through(last byte) string {
	if at := strings.IndexByte(w.rest, last); at >= 0 {
		return w.take(at + 1)
	}
	return w.take(len(w.rest))
}

func (w *rewriter) next() (err error) {
	var text string
	switch c := w.rest[0]; {
	case c == '(':
		text = w.openGroup()
	case c == ')':
		text, err = w.closeGroup()
	case c == '[' && w.unicodeSets:
		text, err = w.set(0)
	case c == '[':
		text, err = w.plainClass()
	case c == '\\':
		text, err = w.escape(false)
	case c == '|':
		w.open[len(w.open)-1].branches = true
		text = w.take(1)
	default:
		plain := strings.IndexAny(w.rest, `()[\|`)
		if plain < 0 {
			plain = len(w.rest)
		}
		text = w.take(plain)
	}
	w.pieces = append(w.pieces, text)
	w.hasNonBoundary = w.hasNonBoundary || text == `\B`
	return err
}

// plainClass reads a class of a pattern that has no v flag.
func (w *rewriter) plainClass() (string, error) {
	var class strings.Builder
	for w.rest != "" && w.rest[0] != ']' {
		if w.rest[0] != '\\' {
			class.WriteString(w.take(1))
			continue
		}
		escape, err := w.escape(true)
		if err != nil {
			return "", err
		}
		class.WriteString(escape)
	}
	return class.String() + w.take(1), nil
}

func (w *rewriter) openGroup() (text string) {
	g := group{opening: len(w.pieces), backwards: w.open[len(w.open)-1].backwards}
	switch has := func(prefix string) bool { return strings.HasPrefix(w.rest, prefix) }; {
	case has("(?<=") || has("(?<!"):
		text, g.backwards = w.take(4), true
	case has("(?<"):
		text = w.through('>')
		w.captures++
	case has("(?"):
		text = w.take(3)
	default:
		text = w.take(1)
		w.captures++
	}
	g.firstInner = w.captures + 1
	w.open = append(w.open, g)
	return text
}

func (w *rewriter) closeGroup() (string, error) {
	if len(w.open) == 1 {
		return "", errors.New("unmatched ')' in a regular expression")
	}
	w.take(1)
	g := w.open[len(w.open)-1]
	w.open = w.open[:len(w.open)-1]
	if !g.branches {
		return ")", nil
	}
	w.open[len(w.open)-1].branches = true
	if repeats := w.rest != "" && strings.IndexByte("*+{", w.rest[0]) >= 0; !repeats || g.firstInner > w.captures {
		return ")", nil
	}
	if g.backwards { // its terms are compiled in reverse, markers and all
		return "", errors.New("in a lookbehind, a repeated group with both alternatives and captures is not supported")
	}
	w.pieces[g.opening] += marker(g.firstInner, w.captures) + "(?:"
	w.marked = true
	return "))", nil
}
