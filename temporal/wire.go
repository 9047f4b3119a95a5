package temporal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/corral-run/corral/internal/wtf8"
)

// wireVersion changes with any message, since neither side accepts a field that
// it would have to ignore. Each has only added fields, so older ones are read as they are.
const wireVersion = 3

// The names of a workflow and of its one activity.
const (
	runAgent      = "corral.agent"    // request, outcome
	describeAgent = "corral.describe" // request, description
)

// takeOverAgent is the workflow with which a host takes an agent over. It has no
// activity, and returns what it gets as an outcomeSignal.
const takeOverAgent, outcomeSignal = "corral.takeover", "corral.outcome"

// takeOverSignal is the start of a signal's name. The rest is the workflow to report to from then on.
const takeOverSignal = "corral.report-to "

// reportQuery is how a worker reaches a host: progress, verdict.
const reportQuery = "corral.report"

// controlQueue is served even by a worker whose slots are all taken, which
// tells a busy fleet from an absent one.
func controlQueue(queue string) string { return queue + "/control" }

type envelope[T any] struct {
	Version int `json:"corral"`
	Body    T   `json:"body"`
}

// encode makes the payload itself. Temporal's JSON converter would spend six
// bytes of the payload limit on each <, > and &.
func encode(message any) converter.RawValue {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(envelope[any]{wireVersion, message}) // no message has a field that can fail
	return payloadOf(data.Bytes())
}

func payloadOf[T string | []byte](data T) converter.RawValue {
	return converter.NewRawValue(&commonpb.Payload{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)},
		Data:     []byte(data),
	})
}

func decode[T any](payload converter.RawValue) (T, error) {
	var message envelope[T]
	decoder := json.NewDecoder(bytes.NewReader(payload.Payload().GetData()))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&message)
	switch {
	case message.Version > wireVersion || message.Version < 0:
		err = fmt.Errorf("a message is in format %d and its reader knows format %d; give hosts and workers the same version of corral", message.Version, wireVersion)
	case err != nil:
		err = fmt.Errorf("a message cannot be read: %.200s", err.Error())
	case message.Version == 0:
		err = errors.New("a message has no format version")
	}
	return message.Body, err
}

func sizeOf(payload converter.RawValue) int { return len(payload.Payload().GetData()) }

// text is a string that keeps its unpaired surrogates. JSON travels as text
// too, so that it arrives as it was written.
type text string

func (t text) MarshalJSON() ([]byte, error) { return wtf8.AppendQuote(nil, string(t)), nil }

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return errors.New("a text is not a string")
	}
	*t = text(wtf8.Unquote(string(data)))
	return nil
}

func (t text) rawJSON() json.RawMessage {
	if t == "" {
		return nil
	}
	return json.RawMessage(t)
}
