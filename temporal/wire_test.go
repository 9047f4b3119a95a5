package temporal

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/wtf8"
)

func payloadOf(data string) converter.RawValue {
	return converter.NewRawValue(&commonpb.Payload{Data: []byte(data)})
}

// pin holds a message to its fixture, both ways.
func pin[T any](t *testing.T, name string, message T) {
	data, err := os.ReadFile(filepath.Join("testdata", "v1", name+".json"))
	require.NoError(t, err)
	got, err := decode[T](payloadOf(string(data)))
	require.NoError(t, err)
	assert.Equal(t, message, got)
	assert.JSONEq(t, string(data), string(encode(message).Payload().GetData()))
}

func TestFormat(t *testing.T) {
	report := progress{Claim: "claim", Worker: "7@box", ReadOnly: true, Started: true, Usage: oneCall, Notes: []text{"kept"}}
	refusal := &fault{Code: engine.ErrUnsupportedOption, Unusable: true, Message: "no"}
	pin(t, "request", request{
		Host: "host", RunID: "run", Seq: 2, Parent: "cli", Tenant: "acme",
		Prompt: "a\x00\xed\xa0\x80", Label: "label", Phase: "phase", Schema: `{"type":"object"}`, Options: `{"label":"label"}`,
		choice: choice{"openai", "small", "low", "Explore", true}, Promised: promise{true, true},
	})
	pin(t, "description", description{capabilities(everything), true, true, 2093056, "hash", refusal})
	pin(t, "progress", report)
	pin(t, "verdict", verdict{GoOn: true})
	pin(t, "outcome", outcome{report, refusal, "was shut down", "text", `{"z":1}`, "error", "why"})
}

func TestUnreadableMessages(t *testing.T) {
	for data, want := range map[string]string{
		`{"corral": 2, "body": {"prompt": {"new": 1}}}`: "in format 2 and its reader knows format 1",
		`{"body": {}}`: "no format version",
		`"hello"`:      "cannot be read",
		``:             "cannot be read",
	} {
		_, err := decode[request](payloadOf(data))
		assert.ErrorContains(t, err, want, data)
	}
	_, err := decode[request](converter.RawValue{})
	assert.ErrorContains(t, err, "cannot be read")
}

func TestAnyScriptStringSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var quoted []byte
		for _, unit := range rapid.SliceOf(rapid.OneOf(rapid.Int32Range(0, 0xffff), rapid.Int32Range(0xd800, 0xdfff))).Draw(t, "units") {
			quoted = fmt.Appendf(quoted, `\u%04x`, unit)
		}
		sent := request{Prompt: text(wtf8.Unquote(`"` + string(quoted) + `"`))}
		got, err := decode[request](encode(sent))
		require.NoError(t, err)
		assert.Equal(t, sent, got)
	})
}

func FuzzAdmit(f *testing.F) {
	seed, err := os.ReadFile(filepath.Join("testdata", "v1", "request.json"))
	require.NoError(f, err)
	f.Add(string(seed))
	f.Add(`{"corral": 1, "body": {"prompt": "hi", "schema": "{\"type\":\"object\"}"}}`)
	f.Fuzz(func(t *testing.T, data string) {
		w := newWorker(t, nil, WorkerConfig{Provider: declaring{echo, everything}})
		if _, req, err := w.admit(payloadOf(data)); err == nil {
			assert.Equal(t, "/worker", req.Parent.Dir)
		}
	})
}
