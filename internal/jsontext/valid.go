package jsontext

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// StandardDepth is how deep encoding/json lets values nest.
const StandardDepth = 10_000

// Valid reports whether text is one JSON value, whose arrays and objects nest no
// deeper than maxDepth. It is several times quicker than encoding/json.
func Valid(text []byte, maxDepth int) bool {
	return !deeperThan(text, maxDepth) && gjson.ValidBytes(text) // gjson recurses without a limit
}

func deeperThan(text []byte, maxDepth int) bool {
	for at, depth := 0, 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = endOfString(text, at)
		case '[', '{':
			if depth++; depth > maxDepth {
				return true
			}
		case ']', '}':
			depth--
		}
	}
	return false
}

// endOfString returns the index of the quote that closes the one at an index, or the length of text.
func endOfString(text []byte, at int) int {
	for {
		inside := text[at+1:]
		quote := bytes.IndexByte(inside, '"')
		if quote < 0 {
			return len(text)
		}
		at += 1 + quote
		if backslashes := quote - len(bytes.TrimRight(inside[:quote], `\`)); backslashes%2 == 0 {
			return at
		}
	}
}
