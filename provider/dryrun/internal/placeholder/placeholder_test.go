package placeholder

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/internal/schema/schematest"
)

func compiled(t require.TestingT, raw []byte) *schema.Schema {
	s, err := schema.Compile(raw)
	require.NoError(t, err)
	return s
}

func TestPlaceholdersValidate(t *testing.T) {
	schemas := []string{
		`{"type":"string","minLength":300}`, `{"type":"string","maxLength":0}`,
		`{"type":"string","pattern":"^[a-z]+(-[a-z]+)*$","minLength":12,"maxLength":14}`,
		`{"type":"string","pattern":"^https://","minLength":20}`,
		`{"type":"number","minimum":0.2,"maximum":0.3}`, `{"type":"integer","minimum":1e21}`,
		`{"type":"number","exclusiveMinimum":0.5,"maximum":0.9}`, `{"type":"number","minimum":0.1,"maximum":0.1}`,
		`{"type":"integer","multipleOf":0.4,"minimum":1}`, `{"allOf":[{"multipleOf":4},{"multipleOf":6}],"minimum":1}`,
		`{"type":"array","minItems":30,"uniqueItems":true,"items":{"type":"integer","minimum":1,"maximum":30}}`,
		`{"type":"array","minItems":3,"uniqueItems":true,"items":{"enum":["pass","fail","skip"]}}`,
		`{"type":"array","minItems":2,"uniqueItems":true,"items":{"type":"boolean"}}`,
		`{"type":"array","items":false}`, `{"type":"string","enum":[1,2,3,4,5,6,7,8,9,10,"x"]}`,
		`{"type":"object","properties":{"a":{},"b":{}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`,
		`{"type":"object","properties":{"a":{},"b":false,"c":{}},"required":["c"],"maxProperties":1}`,
		`{"type":"object","minProperties":2,"additionalProperties":{"type":"integer"}}`,
		`{"type":"object","required":["l","r"],"properties":{"l":{"type":"array","items":{"$ref":"#"}},"r":{"anyOf":[{"$ref":"#"},{"type":"null"}]}}}`,
		`{"type":"object","properties":{"k":{"enum":["a"]},"n":{"type":"integer"}},"required":["k","n"],
		  "if":{"properties":{"k":{"const":"a"}}},"then":{"properties":{"n":{"minimum":50}},"required":["why"]}}`,
	}
	for _, c := range schematest.Keywords {
		schemas = append(schemas, c.Schema)
	}
	for _, c := range schematest.Patterns {
		schemas = append(schemas, `{"type":"string","pattern":`+string(schema.Quote(c.Pattern))+`}`)
	}
	for _, p := range schemas {
		s := compiled(t, schematest.Holding(p))
		for _, hints := range []Hints{{Text: "[dry run]"}, {Nothing: true}, {Contrary: true, Rotate: 5}} {
			if made, err := For(t.Context(), s, hints); assert.NoError(t, err, "%s with %+v", p, hints) {
				assert.NoError(t, s.Validate(t.Context(), made), p)
			}
		}
	}
}

func TestPlaceholderFollowsHints(t *testing.T) {
	s := compiled(t, []byte(`{"type":"object","properties":{
		"files":{"type":"array","items":{"type":"string"}}, "link":{"type":"string","format":"uri"},
		"approved":{"type":"boolean"}, "hasMore":{"type":"boolean"}, "noErrors":{"type":"boolean"},
		"verdict":{"enum":["NOT_READY","unsure","READY"]}, "score":{"type":"integer","minimum":1,"maximum":10},
		"error":{"type":"string"}}}`))
	for hints, want := range map[Hints]string{
		{Text: "x"}: `{"files":["x files 1","x files 2"],"link":"https://example.com/dry-run/1",
			"approved":true,"hasMore":false,"noErrors":true,"verdict":"READY","score":10}`,
		{Nothing: true, Contrary: true}: `{"files":[],"link":"https://example.com/dry-run/1",
			"approved":false,"hasMore":true,"noErrors":false,"verdict":"NOT_READY","score":1,"error":"error 1"}`,
	} {
		made, err := For(t.Context(), s, hints)
		require.NoError(t, err)
		assert.JSONEq(t, want, string(made))
	}
}

func TestPlaceholderLeavesOutWhatWouldBeTooLarge(t *testing.T) {
	made, err := For(t.Context(), compiled(t, schematest.Doubling(40, `{"properties":{"a":%[1]s,"b":%[1]s}}`)), Hints{})
	require.NoError(t, err)
	assert.JSONEq(t, `{}`, string(made))
}

func TestPlaceholderGivesUp(t *testing.T) {
	for _, p := range []string{
		`false`, `{"$ref":"#"}`, `{"type":"integer","minimum":2,"maximum":1}`, `{"type":"string","minLength":1e12}`,
		`{"type":"array","minItems":1e9,"items":{"type":"array","minItems":1e9}}`,
	} {
		_, err := For(t.Context(), compiled(t, schematest.Holding(p)), Hints{})
		assert.ErrorContains(t, err, "found no value", p)
	}
}

func TestAGeneralValidatorAcceptsPlaceholders(t *testing.T) {
	schemas := schematest.SomeSchema(3)
	rapid.Check(t, func(rt *rapid.T) {
		p, err := json.Marshal(schemas.Draw(rt, "schema"))
		require.NoError(rt, err)
		raw := schematest.Holding(string(p))
		if made, err := For(t.Context(), compiled(rt, raw), Hints{}); err == nil {
			require.NoError(rt, schematest.Oracle(rt, raw)(made), "%s against %s", made, p)
		}
	})
}

func FuzzPlaceholder(f *testing.F) {
	for i, c := range schematest.Keywords {
		f.Add(schematest.Holding(c.Schema), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, raw []byte, nothing bool) {
		s, err := schema.Compile(raw)
		if err != nil {
			return
		}
		if made, err := For(t.Context(), s, Hints{Nothing: nothing}); err == nil {
			require.NoError(t, s.Validate(t.Context(), made), "%s", made)
		}
	})
}
