package dates

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The values are Node's.
var examples = map[string]string{
	"2024":                                "2024-01-01T00:00:00Z",
	"2024-02-30":                          "2024-03-01T00:00:00Z",
	"2024-03-05T14:03:09.12345+05:30":     "2024-03-05T08:33:09.123Z",
	"2024-03-05T24:00Z":                   "2024-03-06T00:00:00Z",
	"0050-01-01":                          "0050-01-01T00:00:00Z",
	"2024-03-05 14:03:09 +0000 UTC":       "2024-03-05T14:03:09Z",
	"Tue, 5 Mar 2024 2:03 PM EST":         "2024-03-05T19:03:00Z",
	"Mar 5 2024 14:03:09 GMT-0130 (Some)": "2024-03-05T15:33:09Z",
	" 3/5/24\n":                           "2024-03-05T00:00:00Z",
	"September 2024":                      "2024-09-01T00:00:00Z",

	"": "", "soon": "", "7.825": "", "6/32/75": "", "13/5/2024": "", "March 5th, 2024": "",
	"2024-03-05T14": "", "2024-03-05T14:03 UTC": "", "2024-03-05 13:00 PM": "", "+275761-01-01": "",
}

func TestParse(t *testing.T) {
	for text, want := range examples {
		var got string
		if at, ok := Parse(text); ok {
			got = time.UnixMilli(at).UTC().Format(time.RFC3339Nano)
		}
		assert.Equal(t, want, got, text)
	}
}

// FuzzParse requires that what is parsed comes back the same through the ISO format.
func FuzzParse(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at, ok := Parse(text)
		if date := time.UnixMilli(at).UTC(); ok && 0 <= date.Year() && date.Year() <= 9999 {
			again, _ := Parse(date.Format(time.RFC3339Nano))
			require.Equal(t, at, again)
		}
	})
}
