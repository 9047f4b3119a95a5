package progress

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// harmful reports whether r can move the cursor, start an escape sequence or
// reorder the text around it.
func harmful(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clean makes text safe for a terminal. Line feeds and tabs stay; other
// control characters and invalid UTF-8 become U+FFFD.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		if harmful(r) && r != '\n' && r != '\t' {
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Line is [Clean] for text that must stay on one line of at most limit
// characters. Its cost depends on limit, not on the text.
func Line(text string, limit int) string {
	count := 0
	for i := range text {
		if count++; count > limit {
			text = text[:i] + "…"
			break
		}
	}
	return strings.Join(strings.Fields(Clean(text)), " ")
}

// Block is [Clean] for text that may have many lines. All but the first are
// indented, so that none can pass for a line of corral's own.
func Block(text string) string {
	return strings.ReplaceAll(strings.TrimRight(Clean(text), "\n"), "\n", "\n    ")
}

// CleanJSON makes JSON text safe for a terminal without changing its value:
// what [Clean] would replace is escaped instead.
func CleanJSON(text []byte) []byte {
	clean := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		switch {
		case r == '\n' || !harmful(r):
			clean = utf8.AppendRune(clean, r)
		case r == '\t' || r == '\r': // valid only between tokens
			clean = append(clean, ' ')
		default:
			clean = fmt.Appendf(clean, `\u%04x`, r)
		}
	}
	return clean
}
