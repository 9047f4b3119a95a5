package schema

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var someName = rapid.SampledFrom([]string{"a", "b", "ab"})

func someValue(depth int) *rapid.Generator[any] {
	scalar := rapid.SampledFrom([]any{nil, true, 0.0, 1.0, 2.0, 2.5, "", "a", "ab"})
	if depth == 0 {
		return scalar
	}
	inner := someValue(depth - 1)
	return rapid.OneOf(scalar, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(someName, inner, 0, 3).AsAny())
}

func someSchema(depth int) *rapid.Generator[any] {
	if depth == 0 {
		return rapid.SampledFrom([]any{true, false, map[string]any{"type": "string"}, map[string]any{"minimum": 1}})
	}
	inner, count := someSchema(depth-1), rapid.IntRange(1, 2).AsAny()
	list, named := rapid.SliceOfN(inner, 1, 3).AsAny(), rapid.MapOfN(someName, inner, 1, 2).AsAny()
	keywords := []struct {
		names []string
		value *rapid.Generator[any]
	}{
		{[]string{"type"}, rapid.SampledFrom([]any{"object", "array", "string", "number", "integer", []string{"null", "boolean"}})},
		{[]string{"enum"}, rapid.SliceOfN(someValue(1), 1, 3).AsAny()},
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

func TestAgreesWithAGeneralValidator(t *testing.T) {
	schemas, values := someSchema(3), rapid.SliceOfN(someValue(2), 20, 20)
	rapid.Check(t, func(rt *rapid.T) {
		p, err := json.Marshal(schemas.Draw(rt, "schema"))
		require.NoError(rt, err)
		ours, err := Compile(holding(string(p)))
		require.NoError(rt, err)
		var parsed jsonschema.Schema
		require.NoError(rt, json.Unmarshal(holding(string(p)), &parsed))
		theirs, err := parsed.Resolve(nil)
		require.NoError(rt, err)

		theirVerdict := func(text []byte) error {
			var decoded any
			require.NoError(rt, json.Unmarshal(text, &decoded))
			return theirs.Validate(decoded)
		}
		for _, val := range values.Draw(rt, "values") {
			text, err := json.Marshal(map[string]any{"p": val})
			require.NoError(rt, err)
			require.Equal(rt, theirVerdict(text) == nil, ours.Validate(t.Context(), text) == nil, "%s against %s", text, p)
		}
		if made, err := ours.Placeholder(t.Context(), Hints{}); err == nil {
			require.NoError(rt, theirVerdict(made), "%s against %s", made, p)
		}
	})
}
