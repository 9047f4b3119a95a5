package runs

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/internal/jsontext"
)

// Fields are found by reflection, so that one that the engine adds is tried too.
func TestAnEntryHasTheSameJSONEitherWay(t *testing.T) {
	texts := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"plain", `"`, `\`, "<\x7f", "\x00", "\xed\xa0\x80", "\u2028"}))
	var fill func(*rapid.T, reflect.Value)
	fill = func(t *rapid.T, v reflect.Value) {
		switch field := v.Addr().Interface().(type) {
		case *time.Time:
			*field = time.Unix(0, rapid.Int64().Draw(t, "time")).In(time.FixedZone("", 1800*rapid.IntRange(-9, 9).Draw(t, "zone")))
		case *json.RawMessage:
			*field = []byte(`{"a": [1, "<"]}`)
		default:
			switch v.Kind() {
			case reflect.Struct:
				for range rapid.IntRange(1, 3).Draw(t, "fields") {
					fill(t, v.Field(rapid.IntRange(0, v.NumField()-1).Draw(t, "field")))
				}
			case reflect.Pointer:
				v.Set(reflect.New(v.Type().Elem()))
			case reflect.Slice:
				v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			case reflect.String:
				v.SetString(texts.Draw(t, "text"))
			case reflect.Bool:
				v.SetBool(true)
			default:
				v.SetInt(-7)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			var e storedEntry
			fill(t, reflect.ValueOf([]any{&e, &e.Entry, &e.Event}[rapid.IntRange(0, 2).Draw(t, "part")]).Elem())
			require.Equal(t, string(jsontext.Marshal(e)), string(e.marshal()))
		}
	})
}
