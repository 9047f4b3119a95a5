// Package wtf8 converts between JSON strings and Go strings without losing
// unpaired UTF-16 surrogates, which JavaScript strings may hold. It keeps each
// as the three bytes that UTF-8 would use if it allowed them (WTF-8).
package wtf8

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// DecodeRune is [utf8.DecodeRuneInString], but also decodes surrogates.
func DecodeRune(s string) (r rune, size int) {
	if len(s) >= 3 && s[0] == 0xed && s[1]&0xe0 == 0xa0 && s[2]&0xc0 == 0x80 {
		return 0xd000 | rune(s[1]&0x3f)<<6 | rune(s[2]&0x3f), 3
	}
	return utf8.DecodeRuneInString(s)
}

// AppendRune is [utf8.AppendRune], but also encodes surrogates.
func AppendRune(dst []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(dst, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
	}
	return utf8.AppendRune(dst, r)
}

// AppendQuote appends s as JSON.stringify would spell it. A byte that is not
// part of a character becomes U+FFFD.
func AppendQuote(dst []byte, s string) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := DecodeRune(s[i:])
		if size == 1 || utf16.IsSurrogate(r) {
			dst = appendEscape(append(dst, s[copied:i]...), r)
			copied = i + size
		}
		i += size
	}
	return append(append(dst, s[copied:]...), '"')
}

// The characters with a short escape, and the letter of each.
const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`

func appendEscape(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	if r == utf8.RuneError {
		return utf8.AppendRune(dst, r)
	}
	if i := strings.IndexRune(escaped, r); i >= 0 {
		return append(dst, '\\', letters[i])
	}
	return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// Unquote returns the text of a valid JSON string, given with its quotes.
func Unquote(quoted string) string {
	if len(quoted) < 2 {
		return ""
	}
	s := quoted[1 : len(quoted)-1]
	if !strings.Contains(s, `\`) {
		return s
	}
	text := make([]byte, 0, len(s))
	for {
		at := strings.IndexByte(s, '\\')
		if at < 0 || at == len(s)-1 {
			return string(append(text, s...))
		}
		text, s = append(text, s[:at]...), s[at:]
		r, size := unescape(s)
		text, s = AppendRune(text, r), s[size:]
	}
}

// unescape reads the escape that s starts with, or both halves of a pair.
func unescape(s string) (r rune, size int) {
	r, ok := codeUnit(s)
	if !ok {
		if i := strings.IndexByte(letters, s[1]); i >= 0 {
			return rune(escaped[i]), 2
		}
		return rune(s[1]), 2
	}
	if low, ok := codeUnit(s[6:]); ok {
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func codeUnit(s string) (rune, bool) {
	if len(s) < 6 || s[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(unit), err == nil
}
