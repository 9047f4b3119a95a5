package header

import (
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/tdewolff/parse/v2/js"

	"github.com/corral-run/corral/internal/wtf8"
)

const maxDepth = 64

// value reads one literal and writes it as JSON.
func (r *reader) value(depth int) error {
	if depth > maxDepth {
		return r.fail("meta is nested more than %d levels deep", maxDepth)
	}
	switch {
	case r.take(js.OpenBraceToken):
		return r.list('{', '}', js.CloseBraceToken, func() error { return r.property(depth + 1) })
	case r.take(js.OpenBracketToken):
		return r.list('[', ']', js.CloseBracketToken, func() error { return r.value(depth + 1) })
	case r.take(js.OpenParenToken):
		err := r.value(depth + 1)
		if err == nil && !r.take(js.CloseParenToken) {
			return r.expected(`")"`)
		}
		return err
	case r.kind == js.StringToken, r.kind == js.TemplateToken:
		return r.concatenation()
	case r.kind == js.TrueToken, r.kind == js.FalseToken, r.kind == js.NullToken:
		r.json = append(r.json, r.text...)
		r.next()
		return nil
	case r.take(js.SubToken):
		r.json = append(r.json, '-')
	}
	number, err := r.number()
	r.json = append(r.json, number...)
	return err
}

func (r *reader) list(open, end byte, endToken js.TokenType, element func() error) error {
	r.json = append(r.json, open)
	for first := true; !r.take(endToken); first = false {
		if !first {
			r.json = append(r.json, ',')
		}
		if err := element(); err != nil {
			return err
		}
		if !r.take(js.CommaToken) && r.kind != endToken {
			return r.expected(`"," or "` + string(end) + `"`)
		}
	}
	r.json = append(r.json, end)
	return nil
}

func (r *reader) property(depth int) (err error) {
	var name string
	switch {
	case r.kind == js.StringToken:
		name, err = r.string()
	case js.IsNumeric(r.kind):
		name, err = r.number()
	case js.IsIdentifierName(r.kind):
		name, err = r.decode(r.text)
	default:
		return r.expected("a property name")
	}
	if err != nil {
		return err
	}
	if !r.take(js.ColonToken) {
		return r.expected(`":"`)
	}
	r.json = append(wtf8.AppendQuote(r.json, name), ':')
	return r.value(depth)
}

func (r *reader) number() (string, error) {
	const longest = 400
	if !js.IsNumeric(r.kind) || len(r.text) > longest {
		return "", r.expected("a string, number, boolean, array or object")
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(r.text, "_", ""), 64)
	if n, ok := new(big.Int).SetString(r.text, 0); ok { // 0x, 0o and 0b
		f, _ = n.Float64()
		err = nil
	}
	text, jsonErr := json.Marshal(f)
	if err != nil || jsonErr != nil {
		return "", r.expected("a number that JSON can hold")
	}
	r.next()
	return string(text), nil
}

// concatenation reads strings joined by +.
func (r *reader) concatenation() error {
	var joined strings.Builder
	for more := true; more; more = r.take(js.AddToken) {
		text, err := r.string()
		if err != nil {
			return err
		}
		joined.WriteString(text)
	}
	r.json = wtf8.AppendQuote(r.json, joined.String())
	return nil
}

func (r *reader) string() (string, error) {
	if r.kind != js.StringToken && r.kind != js.TemplateToken {
		return "", r.expected("a string")
	}
	return r.decode(r.text[1 : len(r.text)-1])
}

// decode takes the current token, and returns raw, its content, without escapes.
func (r *reader) decode(raw string) (string, error) {
	raw = strings.ReplaceAll(strings.ReplaceAll(raw, "\r\n", "\n"), "\r", "\n")
	var text []byte
	for {
		plain, rest, escaped := strings.Cut(raw, `\`)
		if text = append(text, plain...); !escaped {
			r.next()
			return string(text), nil
		}
		c, rest, ok := unescape(rest)
		if !ok {
			return "", r.fail("invalid escape in a string of the meta header")
		}
		if after, found := strings.CutPrefix(rest, `\u`); found && utf16.IsSurrogate(c) {
			if low, after, ok := codePoint(after); ok && utf16.DecodeRune(c, low) != unicode.ReplacementChar {
				c, rest = utf16.DecodeRune(c, low), after
			}
		}
		if raw = rest; c >= 0 {
			text = wtf8.AppendRune(text, c)
		}
	}
}

// unescape reads what follows a backslash. A continued line gives -1.
func unescape(s string) (c rune, rest string, ok bool) {
	c, size := wtf8.DecodeRune(s)
	rest = s[size:]
	switch {
	case c == 'u':
		return codePoint(rest)
	case c == 'x':
		return hex(rest, 2)
	case c == '\n', c == '\u2028', c == '\u2029':
		return -1, rest, true
	case '0' <= c && c <= '9': // octal escapes are not allowed in a module
		return 0, rest, c == '0' && (rest == "" || rest[0] < '0' || rest[0] > '9')
	}
	if i := strings.IndexRune("bfnrtv", c); i >= 0 {
		c = rune("\b\f\n\r\t\v"[i])
	}
	return c, rest, size > 0
}

// codePoint reads what follows \u.
func codePoint(s string) (c rune, rest string, ok bool) {
	braced, found := strings.CutPrefix(s, "{")
	if !found {
		return hex(s, 4)
	}
	digits, rest, closed := strings.Cut(braced, "}")
	c, _, ok = hex(digits, len(digits))
	return c, rest, ok && closed
}

func hex(s string, digits int) (c rune, rest string, ok bool) {
	if len(s) < digits {
		return 0, "", false
	}
	n, err := strconv.ParseUint(s[:digits], 16, 21)
	return rune(n), s[digits:], err == nil && n <= unicode.MaxRune
}
