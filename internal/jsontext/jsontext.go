// Package jsontext writes JSON around values that scripts and agents made.
package jsontext

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Marshal is for values of our own types, which always have a JSON form. It
// leaves <, > and & alone, where escaping would take six bytes for each.
func Marshal(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(text.Bytes())
}

// With adds a member to an object that has some. The value goes in as it is
// spelled, or as null if it is empty: encoding/json would respell it, and refuse
// one that is deeply nested.
func With(object json.RawMessage, key string, value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		value = []byte("null")
	}
	return slices.Concat(object[:len(object)-1], []byte(`,"`+key+`":`), value, []byte("}"))
}
