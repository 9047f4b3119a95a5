package schematest

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var someName = rapid.SampledFrom([]string{"a", "b", "ab"})

// SomeValue draws values that often meet the rules of [SomeSchema].
func SomeValue(depth int) *rapid.Generator[any] {
	scalar := rapid.SampledFrom([]any{nil, true, 0.0, 1.0, 2.0, 2.5, "", "a", "ab"})
	if depth == 0 {
		return scalar
	}
	inner := SomeValue(depth - 1)
	return rapid.OneOf(scalar, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(someName, inner, 0, 3).AsAny())
}

// SomeSchema draws schemas with most of the keywords.
func SomeSchema(depth int) *rapid.Generator[any] {
	if depth == 0 {
		return rapid.SampledFrom([]any{true, false, map[string]any{"type": "string"}, map[string]any{"minimum": 1}})
	}
	inner, count := SomeSchema(depth-1), rapid.IntRange(1, 2).AsAny()
	list, named := rapid.SliceOfN(inner, 1, 3).AsAny(), rapid.MapOfN(someName, inner, 1, 2).AsAny()
	keywords := []struct {
		names []string
		value *rapid.Generator[any]
	}{
		{[]string{"type"}, rapid.SampledFrom([]any{"object", "array", "string", "number", "integer", []string{"null", "boolean"}})},
		{[]string{"enum"}, rapid.SliceOfN(SomeValue(1), 1, 3).AsAny()},
		{[]string{"required"}, rapid.SliceOfNDistinct(someName, 1, 2, rapid.ID).AsAny()},
		{[]string{"uniqueItems"}, rapid.Bool().AsAny()},
		{[]string{"pattern"}, rapid.SampledFrom([]any{"^a", "b$"})},
		{[]string{"minimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems", "maxContains", "minProperties"}, count},
		{[]string{"allOf", "anyOf", "oneOf", "prefixItems"}, list},
		{[]string{"properties", "patternProperties", "dependentSchemas"}, named},
		{[]string{"not", "if", "then", "else", "items", "contains", "additionalProperties", "propertyNames"}, inner},
		{[]string{"unevaluatedItems", "unevaluatedProperties"}, inner},
	}
	return rapid.Custom(func(t *rapid.T) any {
		schema := map[string]any{}
		for range rapid.IntRange(1, 3).Draw(t, "keywords") {
			k := rapid.SampledFrom(keywords).Draw(t, "kind")
			schema[rapid.SampledFrom(k.names).Draw(t, "keyword")] = k.value.Draw(t, "value")
		}
		return schema
	})
}

// Oracle returns a general validator's verdicts under a schema.
func Oracle(t *rapid.T, schema []byte) func(value []byte) error {
	var parsed jsonschema.Schema
	require.NoError(t, json.Unmarshal(schema, &parsed))
	resolved, err := parsed.Resolve(nil)
	require.NoError(t, err)
	return func(value []byte) error {
		var decoded any
		require.NoError(t, json.Unmarshal(value, &decoded))
		return resolved.Validate(decoded)
	}
}
