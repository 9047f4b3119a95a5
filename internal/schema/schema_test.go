package schema

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

var keywordCases = []struct{ schema, good, bad, message string }{
	{`{"type":"integer"}`, `1.0`, `1.5`, "value.p must be of type integer, not 1.5"},
	{`{"type":"number"}`, `1e-999999999`, `1e999999999`, "must be of type number"},
	{`{"type":["string","null"]}`, `null`, `1`, "string or null"},
	{`{"type":"string","nullable":true}`, `null`, `1`, "string or null"},
	{`{"enum":["a",1,{"x":[1],"y":2}]}`, `{"y":2.0,"x":[1]}`, `"b"`, `must be one of ["a" 1 {"x":[1],"y":2}], not "b"`},
	{`{"const":0}`, `-0`, `false`, "must be 0, not false"},
	{`{"const":"\ud800\u0000"}`, `"\uD800\u0000"`, `"\ud801\u0000"`, "must be"},
	{`{"minimum":3,"maximum":5}`, `5`, `2`, "at least 3"},
	{`{"exclusiveMinimum":0,"exclusiveMaximum":1}`, `0.5`, `1`, "less than 1"},
	{`{"minimum":0,"exclusiveMinimum":true}`, `1`, `0`, "greater than 0"},
	{`{"multipleOf":0.1,"minimum":0.25}`, `0.3`, `0.35`, "multiple of 0.1"},
	{`{"type":"integer","multipleOf":7,"maximum":-1}`, `-14`, `-15`, "multiple of 7"},
	{`{"minLength":2,"maxLength":2}`, `"😀\ud800"`, `"😀"`, "at least 2 characters, not 1"},
	{`{"pattern":"^v\\d+$"}`, `"v12"`, `"v"`, `must match the pattern /^v\d+$/`},
	{`{"type":"string","format":"date"}`, `"soon"`, `1`, "type string"},
	{`{"items":{"type":"string"},"maxItems":1}`, `["a"]`, `["a",2]`, "value.p[1] must be of type string"},
	{`{"items":[{"const":1}],"additionalItems":false}`, `[1]`, `[1,2]`, "value.p[1] is not allowed"},
	{`{"prefixItems":[{"const":1}],"items":{"const":2},"minItems":3}`, `[1,2,2]`, `[1,2]`, "at least 3 items"},
	{`{"uniqueItems":true,"minItems":3}`, `[1,"1",[1]]`, `[{"a":0,"b":1},2,{"b":1,"a":-0}]`, "[0] and [2] are equal"},
	{`{"contains":{"const":7},"minContains":2}`, `[7,1,7]`, `[7]`, `2 items that match "contains"`},
	{`{"required":["__proto__"]}`, `{"__proto__":1}`, `{}`, `lacks the required property "__proto__"`},
	{`{"properties":{"a":{"const":1}}}`, `{"a":2,"\u0061":1}`, `{"a":1,"a":2}`, "value.p.a must be 1"},
	{`{"properties":{"a":{}},"additionalProperties":false}`, `{"a":1}`, `{"b c":1}`, `value.p["b c"] is not allowed`},
	{`{"patternProperties":{"^x-":{"type":"null"}},"additionalProperties":false,"minProperties":2}`, `{"x-a":null,"x-b":null}`, `{"x-a":1}`, "type null"},
	{`{"propertyNames":{"maxLength":1},"maxProperties":1}`, `{"a":1,"a":2}`, `{"ab":1}`, "propertyNames"},
	{`{"required":["a"],"dependencies":{"a":["b"]}}`, `{"a":1,"b":1}`, `{"a":1}`, `property "b"`},
	{`{"anyOf":[{"type":"null"},{"required":["a"],"type":"object"}]}`, `null`, `{}`, `or value.p lacks the required property "a")`},
	{`{"oneOf":[{"type":"number"},{"type":"integer"},{"type":"string"}]}`, `1.5`, `1`, "matches several"},
	{`{"allOf":[{"minimum":4},{"not":{"const":4}}]}`, `5`, `4`, `under "not"`},
	{`{"type":"integer","if":{"minimum":0},"then":{"const":40},"else":false}`, `40`, `1`, "must be 40"},
	{`{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, `{"a":1}`, `{"b":1}`, "value.p.b is not allowed"},
	{`{"anyOf":[{"prefixItems":[{}]}],"unevaluatedItems":false}`, `[1]`, `[1,2]`, "value.p[1] is not allowed"},
	{`{"$ref":"#/properties/p/definitions/a~1b%20c","definitions":{"a/b c":{"const":1}}}`, `1`, `2`, "must be 1"},
	{`{"$ref":"#it","$defs":{"a":{"$anchor":"it","const":1}}}`, `1`, `2`, "must be 1"},
	{`{"$ref":"https://example.com/a#/$defs/b","$defs":{"a":{"$id":"https://example.com/a","$defs":{"b":{"const":1}}}}}`, `1`, `2`, "must be 1"},
	{`{"anyOf":[{"$ref":"#"},{"type":"null"}]}`, `{"p":{"p":null}}`, `{"p":{}}`, "none of its 2 alternatives"},
	{`{"type":"array","items":{"$ref":"#/properties/p"}}`, `[[],[[]]]`, `[[1]]`, "value.p[0][0] must"},
	{`{"$schema":"http://json-schema.org/draft-07/schema#","x-note":1,"const":1}`, `1`, `2`, "must be 1"},
}

func TestKeywords(t *testing.T) {
	for _, c := range keywordCases {
		t.Run(c.schema, func(t *testing.T) {
			s := compiled(t, holding(c.schema))
			require.NoError(t, validateP(t.Context(), s, c.good))
			require.ErrorContains(t, validateP(t.Context(), s, c.bad), c.message)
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

// doubling has levels definitions, each of which uses the next twice.
func doubling(levels int, wrap string) []byte {
	var defs strings.Builder
	for i := range levels {
		use := fmt.Sprintf(wrap, fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, i+1))
		fmt.Fprintf(&defs, `"%d":{"allOf":[%s,%s]},`, i, use, use)
	}
	return fmt.Appendf(nil, `{"$ref":"#/$defs/0","$defs":{%s"%d":{}}}`, defs.String(), levels)
}

func TestCompileRefuses(t *testing.T) {
	for _, c := range []struct {
		schema []byte
		want   string
	}{
		{holding(`{"$ref":"https://example.com/schema.json"}`), "only local references"},
		{holding(`{"$ref":"file:///schema.json"}`), "only local references"},
		{holding(`{"$ref":"#/$defs/missing"}`), "not in this schema"},
		{holding(`{"$ref":"#/properties/p"}`), "without end"},
		{holding(`{"not":{"anyOf":[{"$ref":"#/properties/p"}]}}`), "without end"},
		{holding(`{"type":"float"}`), `not "float"`},
		{holding(`{"minItems":-1}`), "negative"},
		{holding(`{"multipleOf":0}`), "greater than 0"},
		{holding(`{"maximum":"3"}`), "p.maximum must be of type number"},
		{holding(`{"anyOf":[]}`), "empty"},
		{holding(`{"pattern":"(a"}`), "missing closing )"},
		{holding(`{"pattern":"(a)\\1"}`), "backreferences"},
		{holding(`{"pattern":"((a{1000}){1000}){1000}"}`), "too large"},
		{holding(`{"allOf":[` + repeated(100, `{"pattern":"#a{999}"}`) + `]}`), "too large"},
		{holding(`{"allOf":[` + repeated(maxNodes, `{}`) + `]}`), "more than 10000 subschemas"},
		{holding(strings.Repeat(`{"items":`, 1100) + `{}` + strings.Repeat(`}`, 1100)), "levels deep"},
		{holding(`{"enum":[` + repeated(maxPlaces, `0`) + `]}`), "too much work"},
		{holding(`{"title":"` + strings.Repeat("x", maxBytes) + `"}`), "bytes"},
		{doubling(40, "%s"), "expands to more than"},
	} {
		_, err := Compile(c.schema)
		require.ErrorContains(t, err, c.want, value(c.schema))
		assert.Less(t, len(err.Error()), 1000)
	}
}

func nested(depth int) []byte {
	return []byte(strings.Repeat(`{"a":`, depth) + `{}` + strings.Repeat(`}`, depth))
}

func TestWorkIsBounded(t *testing.T) {
	const twice = `{"allOf":[{"properties":{"a":{"$ref":"#"}}},{"properties":{"a":{"$ref":"#"}}}]}`
	for name, c := range map[string][2][]byte{
		"doubling with the value": {doubling(60, `{"properties":{"a":%s}}`), nested(60)},
		"recursion":               {[]byte(twice), nested(100)},
		"stack":                   {[]byte(`{"additionalProperties":{"allOf":[{"allOf":[{"$ref":"#"}]}]}}`), nested(3000)},
		"pattern":                 {holding(`{"pattern":"(?:a?){5000}b"}`), []byte(`{"p":"` + strings.Repeat("a", 5000) + `"}`)},
		"slow numbers":            {holding(`{"items":{"allOf":[` + repeated(1000, `{"minimum":0}`) + `]}}`), []byte(`{"p":[4.9e-324,4.9e-324]}`)},
		"under not":               {holding(`{"not":{"pattern":"(?=.*b)"}}`), []byte(`{"p":"` + strings.Repeat("a", 5000) + `"}`)},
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
	require.ErrorIs(t, validateP(ctx, compiled(t, holding(`{}`)), `1`), cause)

	s := compiled(t, holding(`{"pattern":"^a*$"}`))
	require.ErrorIs(t, validateP(&cancelsAfter{context.Background(), 3}, s, `"`+strings.Repeat("a", 1<<16)+`"`), context.Canceled)
}

func TestMessagesAreShort(t *testing.T) {
	s := compiled(t, holding(`{"additionalProperties":{"anyOf":[{"enum":[`+repeated(5000, `"option #"`)+`]},{"type":"null"}]}}`))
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
		v := validator{meter: newMeter(pollOf(t.Context()), len(text)), wanted: 1}
		allowance := v.left
		v.check(s.root, value(text), nil)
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
	for _, c := range keywordCases {
		f.Add(holding(c.schema), []byte(`{"p":`+c.bad+`}`))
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
		if made, err := s.Placeholder(t.Context(), Hints{Nothing: len(text)%2 == 0}); err == nil {
			require.NoError(t, s.Validate(t.Context(), made), "%s", made)
		}
	})
}
