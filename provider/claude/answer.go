package claude

import (
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider/internal/answer"
)

const maxAnswerBytes = 64 << 20

// A draft puts together the answer of one turn. Claude Code has the model
// resume a message that was cut off, but its result holds only the last piece.
type draft struct {
	id    string // of the latest message
	stop  string // why that ended, or empty if it broke off
	calls bool   // it calls a tool, so its text is only a remark

	text    []byte
	resumed int    // how much of text came in earlier messages
	json    string // the latest whole message that had a JSON value

	fault gjson.Result // the message in which the program reported an error, if that came last
}

// begin starts a message. What the one before it said is dropped, unless it is being resumed.
func (d *draft) begin(id string) {
	*d = draft{id: id, text: d.text[:d.resumed], resumed: d.resumed, json: d.json}
}

// said takes some finished blocks of a message.
func (d *draft) said(event gjson.Result) error {
	if event.Get("error").Exists() {
		d.fault = event
		return nil
	}
	message := event.Get("message")
	if id := message.Get("id").Str; id != d.id { // it was not streamed
		d.begin(id)
		d.stop = message.Get("stop_reason").Str
	}
	d.calls = d.calls || message.Get(`content.#(type=="tool_use")`).Exists()
	for _, text := range message.Get(`content.#(type=="text")#.text`).Array() {
		d.text = append(d.text, text.Str...)
	}
	if len(d.text) > maxAnswerBytes {
		return process.ErrTooLarge
	}
	return nil
}

// prompted takes what the program tells the model: a tool's result, or words of its own.
func (d *draft) prompted(event gjson.Result) {
	switch {
	case d.calls || d.stop == "refusal" || !event.Get("isSynthetic").Bool():
		d.text, d.resumed, d.json = d.text[:0], 0, ""
	case d.stop != "end_turn":
		d.resumed = len(d.text)
	default: // it asks for the value again, and may then be told only that it has it already
		d.json, d.resumed = d.value(), 0
	}
}

// value is the latest text that holds a JSON value, or else is empty.
func (d *draft) value() string {
	if _, err := answer.JSON(string(d.text)); err == nil {
		return string(d.text)
	}
	return d.json
}
