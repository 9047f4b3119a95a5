package schema

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/internal/schema/schematest"
)

func TestPatternsReadAsInJavaScript(t *testing.T) {
	for _, c := range schematest.Patterns {
		p, err := compilePattern(c.Pattern, new(0))
		require.NoError(t, err, c.Pattern)
		m := NewMeter(t.Context(), 0)
		assert.True(t, p.Matches(c.Good, m), c.Pattern)
		assert.False(t, p.Matches(c.Bad, m), c.Pattern)
		require.NoError(t, m.Stopped)
	}
}

func TestPatternsAgreeWithPackageRegexp(t *testing.T) {
	piece := rapid.SampledFrom(strings.Fields(`a b . [ab] [^a] \w \b ^ $ | (a|b) (?:a*b) (a{2}|b{0,2}) a* b+ a? .{1,3} (ab){2,} a*? () (|a)+`))
	rapid.Check(t, func(rt *rapid.T) {
		source := strings.Join(rapid.SliceOfN(piece, 0, 6).Draw(rt, "pattern"), "")
		p, err := compilePattern(source, new(0))
		require.NoError(rt, err)
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[ab é]{0,6}`), 10, 10).Draw(rt, "texts") {
			require.Equal(rt, regexp.MustCompile(source).MatchString(text), p.Matches(text, NewMeter(t.Context(), 0)), text)
		}
	})
}

func FuzzPattern(f *testing.F) {
	for _, c := range schematest.Patterns {
		f.Add(c.Pattern, c.Good)
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		if p, err := compilePattern(source, new(0)); err == nil {
			require.LessOrEqual(t, len(p.prog.Inst), 4*maxPatternSize)
			p.Matches(text, NewMeter(t.Context(), len(text)))
		}
	})
}
