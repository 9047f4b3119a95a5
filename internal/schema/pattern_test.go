package schema

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var patternCases = []struct{ pattern, good, bad string }{
	{`^[0-9a-f]{7,40}$`, "0123abc", "0123ab"},
	{`^[\w-.]+\/[\w\-]+$`, "a-.b/c-d", "a,b/c"},
	{`^\s\S$`, "\u00a0x", "x\ufeff"},
	{`^[^\s]+$`, "é", "a\u2003"},
	{`^.$`, "😀", "\r"},
	{`^a$`, "a", "a\n"},
	{`^[^]\u00e9\u{1F600}\ud83d\ude00\x41\cJ$`, "\né😀😀A\n", "é"},
	{`^\p{Lu}\p{Script=Greek}\P{L}$`, "Aβ1", "aβ1"},
	{`^(?<year>\d{4})-(?:0[1-9]|1[0-2])$`, "2000-12", "2000-13"},
	{`^(?!\s*$).+`, " a", "  "},
	{`^(?=.*[A-Z])(?=.*\d).{8,}$`, "abcdefG1", "abcdefgh1"},
	{`^(?!/)(?:(?!\.\.).)+$`, "a/b.c", "a/../b"},
	{`(?<![a-z])id(?<=\bid)$`, "an id", "valid"},
	{`^[\s\S]{2,3000}?$`, strings.Repeat("a", 3000), strings.Repeat("a", 3001)},
	{`^([a-z]{1,63}\.){1,127}[a-z]{2}$`, "a.b.io", "a..io"},
	{`^{a}[[\]]a{,2}]$`, "{a}[a{,2}]", "a"},
	{`^(a+)+$`, "aaa", strings.Repeat("a", 200) + "!"},
	{`a[]|b`, "b", "a"},
	{`^[\ud800-\udfff]$`, "\xed\xa0\x80", "\ufffd"},
}

func TestPatternsReadAsInJavaScript(t *testing.T) {
	for _, c := range patternCases {
		p, err := compilePattern(c.pattern, new(0))
		require.NoError(t, err, c.pattern)
		m := newMeter(pollOf(t.Context()), 0)
		assert.True(t, p.matches(c.good, m), c.pattern)
		assert.False(t, p.matches(c.bad, m), c.pattern)
		require.NoError(t, m.stopped)
	}
}

func TestPatternsAgreeWithPackageRegexp(t *testing.T) {
	piece := rapid.SampledFrom(strings.Fields(`a b . [ab] [^a] \w \b ^ $ | (a|b) (?:a*b) (a{2}|b{0,2}) a* b+ a? .{1,3} (ab){2,} a*? () (|a)+`))
	rapid.Check(t, func(rt *rapid.T) {
		source := strings.Join(rapid.SliceOfN(piece, 0, 6).Draw(rt, "pattern"), "")
		p, err := compilePattern(source, new(0))
		require.NoError(rt, err)
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[ab é]{0,6}`), 10, 10).Draw(rt, "texts") {
			require.Equal(rt, regexp.MustCompile(source).MatchString(text), p.matches(text, newMeter(pollOf(t.Context()), 0)), text)
		}
	})
}

func FuzzPattern(f *testing.F) {
	for _, c := range patternCases {
		f.Add(c.pattern, c.good)
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		if p, err := compilePattern(source, new(0)); err == nil {
			require.LessOrEqual(t, len(p.prog.Inst), 4*maxPatternSize)
			p.matches(text, newMeter(pollOf(t.Context()), len(text)))
		}
	})
}
