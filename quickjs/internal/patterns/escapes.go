package patterns

import (
	"errors"
	"fmt"
	"strings"
)

// These stand in for escapes where case is ignored in Unicode mode. The long s
// (U+017F) and the Kelvin sign (U+212A) are then word characters, as they fold
// to s and k. QuickJS leaves them in [\W], which therefore matches s and k.
const (
	foldedNonWord     = `\0-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\u017e\u0180-\u2129\u212b-\u{10ffff}`
	foldedBoundary    = `(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))`
	foldedNonBoundary = `(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))`
)

// escape reads an escape, and returns what stands for it.
func (w *rewriter) escape(inClass bool) (string, error) {
	if !w.unicodeSets && !w.foldsCase {
		return w.take(2), nil // what may follow has no syntax in it
	}
	escape := w.unicodeEscape()
	has := func(prefix string) bool { return strings.HasPrefix(escape, prefix) }
	if w.unicodeSets {
		switch {
		case has(`\q`):
			return "", errors.New(`\q{…} is not supported in a regular expression; write (?:a|b)`)
		case has(`\P`) && w.foldsCase:
			return "", errors.New(`\P{…} is not supported with the flags i and v together; write [^\p{…}]`)
		case has(`\p{RGI_`), has(`\p{Basic_Emoji}`), has(`\p{Emoji_Keycap_Sequence}`):
			return "", fmt.Errorf(`%.40s, a property of strings, is not supported; try \p{Extended_Pictographic}`, escape)
		}
	}
	if w.foldsCase {
		switch {
		case has(`\W`) && inClass:
			return foldedNonWord, nil
		case has(`\b`) && !inClass:
			return foldedBoundary, nil
		case has(`\B`) && !inClass:
			return foldedNonBoundary, nil
		case has(`\P`) && !inClass:
			return "[" + escape + "]", nil
		}
	}
	return escape, nil
}

// unicodeEscape takes a whole escape of Unicode mode.
func (w *rewriter) unicodeEscape() string {
	switch has := func(prefix string) bool { return strings.HasPrefix(w.rest, prefix) }; {
	case has(`\p{`), has(`\P{`), has(`\u{`):
		return w.through('}')
	case isSurrogatePair(w.rest):
		return w.take(len(`\ud83d\ude00`))
	case has(`\u`):
		return w.take(len(`\u00e9`))
	case has(`\x`):
		return w.take(len(`\xe9`))
	case has(`\c`):
		return w.take(len(`\cJ`))
	}
	return w.take(2)
}

func isSurrogatePair(text string) bool {
	if len(text) < len(`\ud83d\ude00`) || text[1] != 'u' || text[6:8] != `\u` {
		return false
	}
	lead, trail := strings.ToLower(text[2:4]), strings.ToLower(text[8:10])
	return "d8" <= lead && lead <= "db" && "dc" <= trail && trail <= "df"
}
