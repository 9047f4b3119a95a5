package schema

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/schema/schematest"
)

func compiled(tb testing.TB, raw []byte) *Schema {
	tb.Helper()
	s, err := Compile(raw)
	require.NoError(tb, err)
	return s
}

func validateP(ctx context.Context, s *Schema, p string) error {
	return s.Validate(ctx, []byte(`{"p":`+p+`}`))
}

func TestKeywords(t *testing.T) {
	for _, c := range schematest.Keywords {
		t.Run(c.Schema, func(t *testing.T) {
			s := compiled(t, schematest.Holding(c.Schema))
			require.NoError(t, validateP(t.Context(), s, c.Good))
			require.ErrorContains(t, validateP(t.Context(), s, c.Bad), c.Message)
		})
	}
}

func TestRootIsAnObject(t *testing.T) {
	s := compiled(t, []byte(`{"properties":{"a":{}}}`))
	require.NoError(t, s.Validate(t.Context(), []byte(" {}\n")))
	require.ErrorContains(t, s.Validate(t.Context(), []byte(`[]`)), "type object")
	for _, text := range []string{``, `{`, `{"n":NaN}`, `{}{}`, strings.Repeat("[", 1<<20)} {
		require.ErrorContains(t, s.Validate(t.Context(), []byte(text)), "not JSON")
	}
	for _, root := range []string{`true`, `null`, `{"type":"array"}`, `{"$ref":"#/$defs/a","$defs":{"a":{"type":"array"}}}`} {
		_, err := Compile([]byte(root))
		require.ErrorContains(t, err, "must describe an object", root)
	}
}

func TestCompileRefuses(t *testing.T) {
	for _, c := range []struct {
		schema []byte
		want   string
	}{
		{schematest.Holding(`{"$ref":"https://example.com/schema.json"}`), "only local references"},
		{schematest.Holding(`{"$ref":"file:///schema.json"}`), "only local references"},
		{schematest.Holding(`{"$ref":"#/$defs/missing"}`), "not in this schema"},
		{schematest.Holding(`{"$ref":"#/properties/p"}`), "without end"},
		{schematest.Holding(`{"not":{"anyOf":[{"$ref":"#/properties/p"}]}}`), "without end"},
		{schematest.Holding(`{"type":"float"}`), `not "float"`},
		{schematest.Holding(`{"minItems":-1}`), "negative"},
		{schematest.Holding(`{"multipleOf":0}`), "greater than 0"},
		{schematest.Holding(`{"maximum":"3"}`), "p.maximum must be of type number"},
		{schematest.Holding(`{"anyOf":[]}`), "empty"},
		{schematest.Holding(`{"pattern":"(a"}`), "missing closing )"},
		{schematest.Holding(`{"pattern":"(a)\\1"}`), "backreferences"},
		{schematest.Holding(`{"pattern":"((a{1000}){1000}){1000}"}`), "too large"},
		{schematest.Holding(`{"allOf":[` + repeated(100, `{"pattern":"#a{999}"}`) + `]}`), "too large"},
		{schematest.Holding(`{"allOf":[` + repeated(maxNodes, `{}`) + `]}`), "more than 10000 subschemas"},
		{schematest.Holding(strings.Repeat(`{"items":`, 1100) + `{}` + strings.Repeat(`}`, 1100)), "levels deep"},
		{schematest.Holding(`{"enum":[` + repeated(maxPlaces, `0`) + `]}`), "too much work"},
		{schematest.Holding(`{"title":"` + strings.Repeat("x", maxBytes) + `"}`), "bytes"},
		{schematest.Doubling(40, "%s"), "expands to more than"},
	} {
		_, err := Compile(c.schema)
		require.ErrorContains(t, err, c.want, Value(c.schema))
		assert.Less(t, len(err.Error()), 1000)
	}
}

func nested(depth int) []byte {
	return []byte(strings.Repeat(`{"a":`, depth) + `{}` + strings.Repeat(`}`, depth))
}

func TestWorkIsBounded(t *testing.T) {
	const twice = `{"allOf":[{"properties":{"a":{"$ref":"#"}}},{"properties":{"a":{"$ref":"#"}}}]}`
	for name, c := range map[string][2][]byte{
		"doubling with the value": {schematest.Doubling(60, `{"properties":{"a":%s}}`), nested(60)},
		"recursion":               {[]byte(twice), nested(100)},
		"stack":                   {[]byte(`{"additionalProperties":{"allOf":[{"allOf":[{"$ref":"#"}]}]}}`), nested(3000)},
		"pattern":                 {schematest.Holding(`{"pattern":"(?:a?){5000}b"}`), []byte(`{"p":"` + strings.Repeat("a", 5000) + `"}`)},
		"slow numbers":            {schematest.Holding(`{"items":{"allOf":[` + repeated(1000, `{"minimum":0}`) + `]}}`), []byte(`{"p":[4.9e-324,4.9e-324]}`)},
		"under not":               {schematest.Holding(`{"not":{"pattern":"(?=.*b)"}}`), []byte(`{"p":"` + strings.Repeat("a", 5000) + `"}`)},
	} {
		require.ErrorIs(t, compiled(t, c[0]).Validate(t.Context(), c[1]), ErrTooCostly, name)
	}
}

// cancelsAfter is a context that ends once it has been asked so many times.
type cancelsAfter struct {
	context.Context
	polls int
}

func (c *cancelsAfter) Err() error {
	if c.polls--; c.polls < 0 {
		return context.Canceled
	}
	return nil
}

func TestValidateHonoursContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("enough")
	cancel(cause)
	require.ErrorIs(t, validateP(ctx, compiled(t, schematest.Holding(`{}`)), `1`), cause)

	s := compiled(t, schematest.Holding(`{"pattern":"^a*$"}`))
	require.ErrorIs(t, validateP(&cancelsAfter{context.Background(), 3}, s, `"`+strings.Repeat("a", 1<<16)+`"`), context.Canceled)
}

func TestMessagesAreShort(t *testing.T) {
	s := compiled(t, schematest.Holding(`{"additionalProperties":{"anyOf":[{"enum":[`+repeated(5000, `"option #"`)+`]},{"type":"null"}]}}`))
	long := strings.Repeat("é", 5000)
	err := validateP(t.Context(), s, `{`+repeated(50, `"#`+long+`":"`+long+`"`)+`}`)
	require.Error(t, err)
	assert.Less(t, len(err.Error()), 4096)
}

const findingsSchema = `{"type":"object","required":["findings"],"additionalProperties":false,"properties":{"findings":{
	"type":"array","uniqueItems":true,"items":{"type":"object","required":["id","severity"],"properties":{
		"id":{"type":"string","pattern":"^F-\\d{1,9}$"},"severity":{"enum":["low","high"]},
		"line":{"type":"integer","minimum":0},"note":{"oneOf":[{"type":"null"},{"type":"string","maxLength":200}]}}}}}}`

func findings(n int) []byte {
	return []byte(`{"findings":[` + repeated(n, `{"id":"F-#","severity":"low","line":#,"note":"The handle is not closed on the error path."}`) + `]}`)
}

func TestOrdinaryWorkIsLinearAndWellWithinTheAllowance(t *testing.T) {
	s := compiled(t, []byte(findingsSchema))
	for _, n := range []int{100, 10_000} {
		text := findings(n)
		v := validator{Meter: NewMeter(t.Context(), len(text)), wanted: 1}
		allowance := v.left
		v.check(s.root, Value(text), nil)
		require.NoError(t, v.result())
		assert.Less(t, allowance-v.left, int64(2*len(text)))
	}
}

func BenchmarkValidate(b *testing.B) {
	s := compiled(b, []byte(findingsSchema))
	for _, n := range []int{20, 200, 16_000, 160_000} {
		b.Run(fmt.Sprint("findings=", n), func(b *testing.B) {
			text := findings(n)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				require.NoError(b, s.Validate(b.Context(), text))
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, n := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint("properties=", n), func(b *testing.B) {
			raw := []byte(`{"type":"object","properties":{` + repeated(n, `"p#":{"type":"string","description":"Part #.","enum":["a","b"]}`) + `}}`)
			for b.Loop() {
				require.NoError(b, CheckSubset(raw))
				compiled(b, raw)
			}
		})
	}
}

func FuzzSchema(f *testing.F) {
	for _, c := range schematest.Keywords {
		f.Add(schematest.Holding(c.Schema), []byte(`{"p":`+c.Bad+`}`))
	}
	f.Fuzz(func(t *testing.T, raw, text []byte) {
		s, err := Compile(raw)
		if CheckSubset(raw) == nil {
			require.NoError(t, err)
		}
		if err != nil {
			return
		}
		if err := s.Validate(t.Context(), text); err != nil {
			require.Less(t, len(err.Error()), 8192)
		}
	})
}
