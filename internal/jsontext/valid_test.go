package jsontext

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestValidCountsOnlyBracketsOutsideStrings(t *testing.T) {
	for text, depth := range map[string]int{`[[],[],{}]`: 2, `["[[", "\"[[", "\\", [{"]]\\\"]": []}]]`: 4} {
		require.True(t, Valid([]byte(text), depth), text)
		require.False(t, Valid([]byte(text), depth-1), text)
	}
	require.False(t, Valid([]byte(strings.Repeat("[", 1e7)), 10))
}

func FuzzValid(f *testing.F) {
	for _, seed := range []string{``, `"`, `"\`, `{"a":[1e5,-0,"\ud800\\"]} `, `[01]`, "\"\x01\"", `{} {}`, `]][[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) { require.Equal(t, json.Valid(text), Valid(text, 10_000)) })
}
