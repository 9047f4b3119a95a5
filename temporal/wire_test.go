package temporal

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/wtf8"
)

// pin holds a message to its fixture: it reads so in any version, and is written so in this one.
func pin[T any](t *testing.T, version int, name string, message T) {
	data, err := os.ReadFile(filepath.Join("testdata", fmt.Sprint("v", version), name+".json"))
	require.NoError(t, err)
	got, err := decode[T](payloadOf(string(data)))
	require.NoError(t, err)
	assert.Equal(t, message, got)
	if version == wireVersion {
		assert.JSONEq(t, string(data), string(encode(message).Payload().GetData()))
	}
}

func TestFormat(t *testing.T) {
	report := progress{Claim: "claim", Worker: "7@box", ReadOnly: true, Started: true, Usage: oneCall, Notes: []text{"kept"}}
	refusal := &fault{Code: engine.ErrUnsupportedOption, Unusable: true, Message: "no"}
	call := request{
		Host: "host", RunID: "run", Seq: 2, Parent: "cli", Tenant: "acme",
		Prompt: "a\x00\xed\xa0\x80", Label: "label", Phase: "phase", Schema: `{"type":"object"}`, Options: `{"label":"label"}`,
		choice: choice{"openai", "small", "low", "Explore", true, nil, nil}, Promised: promise{true, true},
	}
	fleet := description{capabilities(everything), true, true, 2093056, "hash", refusal, false}
	end := outcome{Fault: refusal, Interrupted: "was shut down", Text: "text", Value: `{"z":1}`, Failure: "error", Message: "why"}
	answer := verdict{GoOn: true}
	pinAll := func(version int) {
		end.Progress = report
		pin(t, version, "request", call)
		pin(t, version, "description", fleet)
		pin(t, version, "progress", report)
		pin(t, version, "verdict", answer)
		pin(t, version, "outcome", end)
	}
	pinAll(1)

	call.DisallowedTools, call.CommandClamp = []string{"Write"}, []string{}
	fleet.Capabilities.DisallowedTools, fleet.Capabilities.ReadOnly, fleet.Capabilities.Web = true, true, true
	call.Key, call.Transcribe, fleet.Confined = "key", true, true
	report.Usage = engine.Usage{}
	report.Models = []engine.Usage{{InputTokens: 90, OutputTokens: 10, CachedTokens: 3, Cost: engine.Dollars(0.25), Model: "small"}}
	report.Transcript = batch{4, []step{{"result", "Read", "no", true}}}
	report.Limit = limit{time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), "slow down"}
	end.Limit = &limit{Message: "no more today"}
	pinAll(2)

	call.Trace = map[string]string{"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}
	report.NotesHeard = 1
	answer.Away, answer.HostWait, answer.Budgeted = true, time.Minute, true
	pinAll(3)
	pin(t, 3, "handle", handle{"corral-run-2-RANDOM", "claim", "7@box", true})
}

func TestUnreadableMessages(t *testing.T) {
	for data, want := range map[string]string{
		`{"corral": 4, "body": {"prompt": {"new": 1}}}`: "in format 4 and its reader knows format 3",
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
