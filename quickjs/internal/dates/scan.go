package dates

import (
	"strconv"
	"strings"
	"unicode"
)

// A token is a run of digits, a word, or one other character. Any run of space
// is " ", a remark in parentheses is "(", and the end of the text is "".
type token string

func (t token) isNumber() bool { return t != "" && isDigit(rune(t[0])) }
func (t token) isWord() bool   { return t != "" && t[0] >= 'A' }
func (t token) isSign() bool   { return t == "+" || t == "-" }

func (t token) hasDigits(n int) bool { return t.isNumber() && len(t) == n }

// value reads the first nine significant digits of a number.
func (t token) value() int {
	digits := strings.TrimLeft(string(t), "0")
	n, _ := strconv.Atoi(digits[:min(len(digits), 9)])
	return n
}

// milliseconds reads a number as the fraction of a second.
func (t token) milliseconds() int {
	n := t.value()
	for digits := min(len(t), 9); digits > 3; digits-- {
		n /= 10
	}
	for digits := len(t); digits < 3; digits++ {
		n *= 10
	}
	return n
}

func (t token) sign() int {
	if t == "-" {
		return -1
	}
	return 1
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isSpace(r rune) bool {
	return unicode.Is(unicode.Zs, r) || r == '\t' || r == '\v' || r == '\f' || r == '\ufeff'
}

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029' }

func isLetter(r rune) bool { return r >= 'A' && !isSpace(r) }

// tokens is what is left to parse, with its words in lower case.
type tokens []token

func scan(text string) (all tokens) {
	text, _, _ = strings.Cut(text, "\x00")
	for rest := []rune(text); len(rest) > 0; {
		n := 1
		run := func(of func(rune) bool) string {
			for n < len(rest) && of(rest[n]) {
				n++
			}
			return string(rest[:n])
		}
		next := string(rest[0])
		switch r := rest[0]; {
		case isDigit(r):
			next = run(isDigit)
		case isLetter(r):
			next = strings.Map(lowerASCII, run(isLetter))
		case isSpace(r) || isLineBreak(r):
			next = " "
		case r == '(':
			for depth := 1; depth > 0 && n < len(rest); n++ {
				switch rest[n] {
				case '(':
					depth++
				case ')':
					depth--
				}
			}
		}
		all, rest = append(all, token(next)), rest[n:]
	}
	return all
}

func lowerASCII(r rune) rune {
	if r > unicode.MaxASCII {
		return r
	}
	return unicode.ToLower(r)
}

func (ts *tokens) peek() token {
	if len(*ts) == 0 {
		return ""
	}
	return (*ts)[0]
}

func (ts *tokens) next() token {
	t := ts.peek()
	if t != "" {
		*ts = (*ts)[1:]
	}
	return t
}

// skip takes the next token if it is t.
func (ts *tokens) skip(t token) bool { return ts.peek() == t && ts.next() != "" }

// pair takes the next token if it has two digits, and is within a range.
func (ts *tokens) pair(least, most int) (int, bool) {
	if t := ts.peek(); t.hasDigits(2) && least <= t.value() && t.value() <= most {
		return ts.next().value(), true
	}
	return 0, false
}
