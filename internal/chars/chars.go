// Package chars measures and cuts text in UTF-16 units, as JavaScript counts
// it, never splitting a character.
package chars

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Len returns the length of s.
func Len(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// Head returns the longest start of s that has at most limit units.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for i, r := range s {
		if limit -= utf16.RuneLen(r); limit < 0 {
			return s[:i]
		}
	}
	return s
}

// Tail returns the longest end of s that has at most limit units.
func Tail(s string, limit int) string {
	for i := len(s); i > 0; {
		r, size := utf8.DecodeLastRuneInString(s[:i])
		if limit -= utf16.RuneLen(r); limit < 0 {
			return s[i:]
		}
		i -= size
	}
	return s
}

// Cut returns s if it fits in limit units, and otherwise its start followed by
// notice, which counts towards the limit.
func Cut(s string, limit int, notice string) string {
	if len(Head(s, limit)) == len(s) {
		return s
	}
	return Head(s, limit-Len(notice)) + Head(notice, limit)
}
