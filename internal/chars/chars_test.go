package chars

import (
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestCut(t *testing.T) {
	assert.Equal(t, "a😀b", Cut("a😀b", 4, "…"))
	assert.Equal(t, "a…", Cut("a😀b", 3, "…"))
	assert.Equal(t, "[c", Cut("abcdef", 2, "[cut]"))
	assert.Empty(t, Cut("abc", -1, "…"))
	assert.Equal(t, "b", Tail("a😀b", 2))
}

func TestPiecesAreWholeAndAsLongAsFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.StringOf(rapid.RuneFrom([]rune("aé€😀"))).Draw(t, "s")
		limit := rapid.IntRange(0, 20).Draw(t, "limit")
		assert.Equal(t, len(utf16.Encode([]rune(s))), Len(s))
		assert.True(t, strings.HasPrefix(s, Head(s, limit)) && strings.HasSuffix(s, Tail(s, limit)))
		for _, piece := range []string{Head(s, limit), Tail(s, limit), Cut(s, limit, "…")} {
			assert.True(t, utf8.ValidString(piece))
			assert.LessOrEqual(t, Len(piece), limit)
			assert.GreaterOrEqual(t, Len(piece), min(Len(s), limit-1))
		}
	})
}
