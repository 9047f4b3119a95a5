package patterns

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// What the rewritten patterns match is tested on the guest, in package quickjs.

func TestMostPatternsAreLeftAlone(t *testing.T) {
	for _, pattern := range []string{`^\s*(\w+)\B`, `(a|b)+(c)`, `(?:(a)|b)?`, `[(|)]+(\(a\|b\))+(c)`, `(?:(a)b)+|c`} {
		rewritten, marked, err := Rewrite(pattern, "gu")
		require.NoError(t, err)
		require.Equal(t, pattern, rewritten)
		require.False(t, marked)
	}
}

func FuzzRewrite(f *testing.F) {
	for _, pattern := range []string{`[[a-z]--[^\p{L}&&\u{61}]]`, `(?:(a)|(?<n>b))+`, `(?<=[\W\ud83d\ude00-\cJ])\b\P{L}`} {
		for _, flags := range []string{"", "v", "iu", "iv"} {
			f.Add(pattern, flags)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, flags string) {
		rewritten, marked, err := Rewrite(pattern, flags)
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(rewritten), 100+40*len(pattern))
		if !marked && !strings.ContainsAny(flags, "iv") {
			require.Equal(t, pattern, rewritten)
		}
	})
}
