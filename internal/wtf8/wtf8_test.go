package wtf8_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/wtf8"
)

func TestSpelling(t *testing.T) {
	for quoted, text := range map[string]string{
		`""`:                     "",
		`"é中😀<\"\\\n\u0000"`:     "é中😀<\"\\\n\x00",
		`"\ud83d"`:               "\xed\xa0\xbd",
		`"a\ude00\ud83db\u001f"`: "a\xed\xb8\x80\xed\xa0\xbdb\x1f",
	} {
		require.Equal(t, text, wtf8.Unquote(quoted))
		require.Equal(t, quoted, string(wtf8.AppendQuote(nil, text)))
	}
	require.Equal(t, "😀/", wtf8.Unquote(`"\uD83D\ude00\/"`))
	require.Equal(t, "\"a\uFFFDb\"", string(wtf8.AppendQuote(nil, "a\xffb")))
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	f.Add("plain")
	f.Add(`"\ud83d\ude00\u12"`)
	f.Add("\xff\x00\"\\")
	f.Fuzz(func(t *testing.T, s string) {
		wtf8.Unquote(s) // anything but a panic
		quoted := wtf8.AppendQuote(nil, s)
		var got string
		require.NoError(t, json.Unmarshal(quoted, &got))
		if !strings.Contains(s, "\xed") {
			require.Equal(t, string([]rune(s)), got)
			require.Equal(t, got, wtf8.Unquote(string(quoted)))
		}
	})
}
