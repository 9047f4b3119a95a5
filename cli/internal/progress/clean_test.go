package progress

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// nasty has one of each kind of character that must not reach a terminal.
const nasty = "\x00\a\b\r\x1b\x7f\u0085\u009b\u061c\u200f\u2028\u202e\u2066"

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"héllo\t世界 👩‍💻\n":         "héllo\t世界 👩‍💻\n",
		"a\r\nb\rc":               "a\nb\ufffdc",
		"\x1b]0;title\a\x1b[2J":   "\ufffd]0;title\ufffd\ufffd[2J",
		"\x9b31m \xed\xa0\x80 ok": "\ufffd31m \ufffd\ufffd\ufffd ok",
		nasty:                     strings.Repeat("\ufffd", utf8.RuneCountInString(nasty)),
	} {
		assert.Equal(t, want, Clean(text))
	}
}

func TestLineAndBlockCannotForgeALine(t *testing.T) {
	assert.Equal(t, "a corral: b", Line("a\ncorral:\tb\n", 20))
	assert.Equal(t, "世界世…", Line("世界世界", 3))
	assert.Equal(t, "世界世", Line("世界世", 3))
	assert.Equal(t, "a\n    corral: b", Block("a\ncorral: b\n"))
}

func TestCleanJSONKeepsTheValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.StringOf(rapid.OneOf(rapid.RuneFrom([]rune(nasty+`\"u`)), rapid.Rune()))).Draw(t, "strings")
		text, err := json.MarshalIndent(want, "\r", "\t")
		require.NoError(t, err)

		clean := CleanJSON(text)
		assert.False(t, strings.ContainsAny(string(clean), nasty))
		var got []string
		require.NoError(t, json.Unmarshal(clean, &got))
		assert.Equal(t, want, got)
	})
}
