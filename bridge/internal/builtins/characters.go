package builtins

import (
	"slices"
	"unicode"
)

// unassigned, like any character that is not in the tables of x/text, sorts last.
const unassigned = "\u0378"

// moved has the ranges of characters that Unicode has put elsewhere in the order
// since those tables were made, beside numerals that are not digits. They were
// found by sorting every character both here and on Node.
var moved = [][2]rune{
	{0x403, 0x403}, {0x40c, 0x40c}, {0x453, 0x453}, {0x45c, 0x45c}, {0x476, 0x477}, {0x490, 0x491}, {0x4d0, 0x4d7},
	{0x4da, 0x4df}, {0x4e4, 0x4e7}, {0x4ea, 0x4f9}, {0x5f3, 0x5f4}, {0x675, 0x678}, {0x1086, 0x108d}, {0x166d, 0x166d},
	{0x180e, 0x180e}, {0x1d89, 0x1d98}, {0x1de3, 0x1de3}, {0x20a7, 0x20a8}, {0x2308, 0x230b}, {0x2de2, 0x2de6}, {0x2e80, 0x2fd5},
	{0x301d, 0x301f}, {0x312c, 0x312c}, {0x3190, 0x31bf}, {0x3200, 0x4dbf}, {0xa676, 0xa677}, {0xa75a, 0xa75b}, {0xa9b5, 0xa9b5},
	{0xf900, 0xfad9}, {0xfbdd, 0xfbdd}, {0xfdfc, 0xfdfc},
}

// knows reports whether a character will be put in its right place.
func (c *collator) knows(r rune) bool {
	const endOfLatin, lastInBasicPlane = 0x250, 0xffff
	switch {
	case r < endOfLatin, respelled(r) != "", unicode.Is(unicode.Regional_Indicator, r):
		return true
	case r > lastInBasicPlane, unicode.In(r, unicode.No, unicode.Nl), c.numeric && unicode.IsDigit(r),
		slices.ContainsFunc(moved, func(span [2]rune) bool { return span[0] <= r && r <= span[1] }):
		return false
	}
	return c.letters.CompareString(string(r), unassigned) < 0
}

// respelled returns what x/text must be given in place of a common character
// that it would misplace, or "" for any other character.
func respelled(r rune) string {
	switch {
	case '‘' <= r && r <= '‟': // curly quotes are straight ones with accents
		return string([]rune{[]rune(`'"`)[(r-'‘')/4], []rune("\u0301\u0300\u0306\u0302")[(r-'‘')%4]})
	case r == 'ї':
		return "і\u034f\u0308"
	case r == 'Ї':
		return "І\u034f\u0308"
	case r == unicode.ReplacementChar:
		return unassigned
	case 0x1f300 <= r && r < 0x1f600, 0x1f900 <= r && r < 0x1fa00, 0x1fa70 <= r && r < 0x1fb00:
		return emoji(r)
	case 0x1f600 <= r && r < 0x1f800: // faces, transport and shapes follow the other emoji
		return emoji(r + 0x500)
	}
	return ""
}

// emoji spells an emoji as the first of them all, followed by its place in two symbols.
func emoji(place rune) string {
	const first, boxDrawing = 0x1f300, 0x2500
	return string([]rune{first, boxDrawing + (place-first)/64, boxDrawing + (place-first)%64})
}
