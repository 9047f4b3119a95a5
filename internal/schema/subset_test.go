package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/schema/schematest"
)

// repeated joins n texts, in which # is the index.
func repeated(n int, text string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, ",")
}

func TestSubsetAccepts(t *testing.T) {
	for _, p := range []string{
		`{}`, `{"description":"any"}`, `{"examples":"x"}`, `{"type":"array"}`, `{"type":"string","default":5}`,
		`{"type":"null","const":null}`, `{"type":"string","enum":["a","a"],"const":"\u0061"}`,
		`{"type":"number","enum":[1,1.5]}`, `{"type":"integer","const":1e21}`,
		`{"oneOf":[{"type":"string"},{}],"description":"d"}`, `{"default":{"$ref":"https://example.com"}}`,
		`{"type":"object","properties":{"a":{}},"required":["a","a"],"additionalProperties":false}`,
		`{"type":"object","properties":{"__proto__":{},"\ud800":{},"$id":{},"\u0000":{}},"required":["__proto__","\ud800","\u0000"]}`,
		`{"type":"string","enum":[` + repeated(50_000, `"v#"`) + `]}`,
	} {
		require.NoError(t, CheckSubset(schematest.Holding(p)), Value(p))
		_, err := Compile(schematest.Holding(p))
		require.NoError(t, err, Value(p))
	}
}

func TestSubsetRefuses(t *testing.T) {
	for p, want := range map[string]string{
		`true`:                                        "schema.properties.p must be of type object",
		`{"$schema":"x"}`:                             "p.$schema is not a supported keyword",
		`{"anyOf":[{},{}]}`:                           "p.anyOf is not",
		`{"type":["string","null"]}`:                  "p.type must be one of",
		`{"type":"String"}`:                           `not "String"`,
		`{"enum":["a"]}`:                              "p.enum needs type",
		`{"type":"object","const":{}}`:                "p.const needs type",
		`{"type":"string","items":{}}`:                "p.items needs type array",
		`{"type":"array","items":[{}]}`:               "p.items must be of type object",
		`{"type":"string","enum":[]}`:                 "p.enum must not be empty",
		`{"type":"string","enum":["a",1]}`:            "p.enum[1] must be of type string",
		`{"type":"integer","const":1.5}`:              "p.const must be of type integer",
		`{"type":"number","const":-0}`:                "must not be -0",
		`{"type":"string","enum":["a"],"const":"b"}`:  "one of the values in enum",
		`{"oneOf":[{}]}`:                              "two or more",
		`{"type":"string","oneOf":[{},{}]}`:           "beside type",
		`{"oneOf":[{},{"type":"x"}]}`:                 "p.oneOf[1].type",
		`{"type":"object","required":["toString"]}`:   `"toString", which is not in properties`,
		`{"type":"object","required":true}`:           "must be of type array",
		`{"type":"object","properties":[]}`:           "must be of type object",
		`{"type":"object","additionalProperties":{}}`: "must be of type boolean",
		`{"title":1}`:                                 "p.title must be of type string",
		`{"type":"object","properties":{"\ud800":{}},"required":["\ud801"]}`: "not in properties",
	} {
		assert.ErrorContains(t, CheckSubset(schematest.Holding(p)), want, p)
	}
	for _, root := range []string{`{}`, `null`, `true`, `"object"`, `[]`, `{"type":"array"}`, `{"oneOf":[{"type":"object"},{"type":"object"}]}`} {
		assert.ErrorContains(t, CheckSubset([]byte(root)), `must have type "object"`, root)
	}
}

func TestSubsetReportsViolationsTogetherAndBriefly(t *testing.T) {
	err := CheckSubset([]byte(`{"type":"object","required":["ghost"],"properties":{"id":{"type":"string","pattern":"a"},"a b":{"minimum":0}}}`))
	for _, want := range []string{`"ghost"`, "schema.properties.id.pattern", `schema.properties["a b"].minimum`} {
		require.ErrorContains(t, err, want)
	}

	err = CheckSubset(schematest.Holding(`{` + repeated(1000, `"#`+strings.Repeat("é", 200)+`":1`) + `}`))
	require.ErrorContains(t, err, "and 980 more")
	assert.Less(t, len(err.Error()), 4096)
}
