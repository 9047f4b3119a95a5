package builtins

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/corral-run/corral/internal/wtf8"
	"github.com/corral-run/corral/quickjs"
)

// maxCompared is how many bytes of a string one comparison reads.
const maxCompared = 16 << 10

// A text is a string, or the start of one.
type text struct {
	string
	cut error // why the rest is missing, if it is
}

var errTooAlike = errors.New("comparing strings whose first 16 KiB are alike")

func readText(vm *quickjs.VM, v quickjs.Value) text {
	start, err := vm.String(v, maxCompared)
	if err != nil {
		return text{strings.ToValidUTF8(start, ""), errTooAlike}
	}
	return text{string: start}
}

// A collator compares strings as Intl.Collator does.
//
// The tables of x/text date from Unicode 6.2. So a string is compared only up to
// a character that they would misplace, and it is an error if that does not
// settle the order.
type collator struct {
	full    *collate.Collator
	letters *collate.Collator // ignores accents and case
	numeric bool
	keys    collate.Buffer
}

// newCollator takes a language, a sensitivity, and whether numbers count, such as "en base true".
func newCollator(settings string) *collator {
	var tag, sensitivity string
	c := &collator{}
	_, _ = fmt.Sscan(settings, &tag, &sensitivity, &c.numeric)
	at := func(level string) *collate.Collator { return collate.New(language.Make(tag + "-u-ks-" + level)) }
	c.letters = at("level1")
	c.full = at(cmp.Or(map[string]string{"base": "level1", "accent": "level2"}[sensitivity], "level3"))
	return c
}

func (c *collator) compare(a, b text) (int, error) {
	same := c.commonStart(a.string, b.string)
	a, b = c.prepare(text{a.string[same:], a.cut}), c.prepare(text{b.string[same:], b.cut})
	if a.cut == nil && b.cut == nil {
		return c.full.CompareString(a.string, b.string), nil
	}

	c.keys.Reset()
	keyA, keyB := c.letters.KeyFromString(&c.keys, a.string), c.letters.KeyFromString(&c.keys, b.string)
	switch {
	case a.cut != nil && bytes.HasPrefix(keyB, keyA):
		return 0, a.cut
	case b.cut != nil && bytes.HasPrefix(keyA, keyB):
		return 0, b.cut
	}
	return bytes.Compare(keyA, keyB), nil
}

// commonStart returns how many bytes at the start of both strings cannot affect
// their order. It stops short of a number, or a letter that an accent may follow.
func (c *collator) commonStart(a, b string) (same int) {
	for at := 0; at < len(a); {
		r, size := wtf8.DecodeRune(a[at:])
		if !strings.HasPrefix(b[at:], a[at:at+size]) {
			break
		}
		if r < utf8.RuneSelf && !unicode.IsDigit(r) {
			same = at
		}
		if at += size; !c.knows(r) {
			same = at
		}
	}
	return same
}

// prepare respells numbers and some characters so that x/text puts them in order, and cuts
// the text at a character whose place is not known.
func (c *collator) prepare(t text) text {
	if !strings.ContainsFunc(t.string, func(r rune) bool { return r >= utf8.RuneSelf || c.numeric && unicode.IsDigit(r) }) {
		return t
	}
	var out []byte
	for rest := t.string; rest != ""; {
		r, size := wtf8.DecodeRune(rest)
		switch {
		case c.numeric && '0' <= r && r <= '9':
			// The numeric option of x/text misreads zeros, so each number gets its length in front.
			if size = len(rest) - len(strings.TrimLeft(rest, "0123456789")); size == len(rest) && t.cut != nil {
				return text{string(out), t.cut}
			}
			digits := strings.TrimLeft(rest[:size], "0")
			out = fmt.Appendf(out, "%05d%s", len(digits), digits)
		case !c.knows(r):
			return text{string(out), fmt.Errorf("sorting by the character %U", r)}
		default:
			out = append(out, cmp.Or(respelled(r), rest[:size])...)
		}
		rest = rest[size:]
	}
	return text{string(out), t.cut}
}
