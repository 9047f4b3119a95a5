package schema

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/internal/schema/schematest"
)

func TestAgreesWithAGeneralValidator(t *testing.T) {
	schemas, values := schematest.SomeSchema(3), rapid.SliceOfN(schematest.SomeValue(2), 20, 20)
	rapid.Check(t, func(rt *rapid.T) {
		p, err := json.Marshal(schemas.Draw(rt, "schema"))
		require.NoError(rt, err)
		ours, err := Compile(schematest.Holding(string(p)))
		require.NoError(rt, err)
		theirVerdict := schematest.Oracle(rt, schematest.Holding(string(p)))
		for _, val := range values.Draw(rt, "values") {
			text, err := json.Marshal(map[string]any{"p": val})
			require.NoError(rt, err)
			require.Equal(rt, theirVerdict(text) == nil, ours.Validate(t.Context(), text) == nil, "%s against %s", text, p)
		}
	})
}
