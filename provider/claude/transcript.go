package claude

import (
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider/internal/answer"
)

const maxAnswerBytes = 64 << 20

// A transcript puts together the answer of one turn. Claude Code has the model
// resume a message that was cut off, but its result holds only the last piece.
type transcript struct {
	id    string // of the latest message
	stop  string // why that ended, or empty if it broke off
	calls bool   // it calls a tool, so its text is only a remark

	text    []byte
	resumed int    // how much of text came in earlier messages
	json    string // the latest whole message that had a JSON value

	fault gjson.Result // the message in which the program reported an error, if that came last
}

// begin starts a message. What the one before it said is dropped, unless it is being resumed.
func (t *transcript) begin(id string) {
	*t = transcript{id: id, text: t.text[:t.resumed], resumed: t.resumed, json: t.json}
}

// said takes some finished blocks of a message.
func (t *transcript) said(event gjson.Result) error {
	if event.Get("error").Exists() {
		t.fault = event
		return nil
	}
	message := event.Get("message")
	if id := message.Get("id").Str; id != t.id { // it was not streamed
		t.begin(id)
		t.stop = message.Get("stop_reason").Str
	}
	t.calls = t.calls || message.Get(`content.#(type=="tool_use")`).Exists()
	for _, text := range message.Get(`content.#(type=="text")#.text`).Array() {
		t.text = append(t.text, text.Str...)
	}
	if len(t.text) > maxAnswerBytes {
		return process.ErrTooLarge
	}
	return nil
}

// prompted takes what the program tells the model: a tool's result, or words of its own.
func (t *transcript) prompted(event gjson.Result) {
	switch {
	case t.calls || t.stop == "refusal" || !event.Get("isSynthetic").Bool():
		t.text, t.resumed, t.json = t.text[:0], 0, ""
	case t.stop != "end_turn":
		t.resumed = len(t.text)
	default: // it asks for the value again, and may then be told only that it has it already
		t.json, t.resumed = t.value(), 0
	}
}

// value is the latest text that holds a JSON value, or else is empty.
func (t *transcript) value() string {
	if _, err := answer.JSON(string(t.text)); err == nil {
		return string(t.text)
	}
	return t.json
}
