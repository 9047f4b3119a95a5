package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/wtf8"
)

const maxFields = 32

// An input is a call's arguments, each as the model spelled it. Its readers
// collect what is wrong, so that the model hears of it all at once.
type input struct {
	fields   map[string]gjson.Result
	problems []string
}

func readInput(data json.RawMessage) (*input, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}")
	}
	object := gjson.ParseBytes(data)
	if !validJSON(data) {
		fault := &json.SyntaxError{}
		errors.As(json.Unmarshal(data, new(struct{})), &fault) // only to learn where, and why
		return nil, engine.Errorf(engine.ErrInvalidArgument, "the arguments must be one JSON object, in UTF-8: at byte %d, %v", fault.Offset, fault)
	} else if !object.IsObject() {
		return nil, engine.Errorf(engine.ErrInvalidArgument, "the arguments must be one JSON object")
	}
	in := &input{fields: map[string]gjson.Result{}}
	for key, value := range object.ForEach {
		if in.fields[key.Str] = value; len(in.fields) > maxFields {
			return nil, engine.Errorf(engine.ErrInvalidArgument, "there are more than %d arguments; a script's data goes in args", maxFields)
		}
	}
	return in, nil
}

// validJSON allows the depth that encoding/json does.
func validJSON(data []byte) bool { return jsontext.Valid(data, jsontext.StandardDepth) }

func (in *input) has(name string) bool { return in.fields[name].Type != gjson.Null }

// take removes a field, so that those left at the end are unknown.
func (in *input) take(name string) gjson.Result {
	value := in.fields[name]
	delete(in.fields, name)
	return value
}

// text reads a string; null is as good as absent.
func (in *input) text(name string) string {
	value := in.take(name)
	if value.Type == gjson.String {
		return wtf8.Unquote(value.Raw)
	}
	if value.Type != gjson.Null {
		in.complain("%s must be a string", name)
	}
	return ""
}

// count reads a whole number that is no less than least, or gives 0 if there is none.
func (in *input) count(name string, least int64) (n int64, given bool) {
	const maxSafeInteger = 1<<53 - 1
	value := in.take(name)
	if value.Type == gjson.Number && value.Num >= float64(least) && value.Num <= maxSafeInteger && value.Num == math.Trunc(value.Num) {
		return int64(value.Num), true
	}
	if value.Type != gjson.Null {
		in.complain("%s must be a whole number from %d up, not %.40s", name, least, value.Raw)
	}
	return 0, false
}

// flag reads a boolean, which is false if there is none.
func (in *input) flag(name string) bool {
	value := in.take(name)
	if !value.IsBool() && value.Type != gjson.Null {
		in.complain("%s must be true or false", name)
	}
	return value.Type == gjson.True
}

// data reads any JSON. Models often send a value as its JSON text, so a string
// that is JSON stands for that value.
func (in *input) data(name string) gjson.Result {
	value := in.take(name)
	if value.Type != gjson.String {
		return value
	}
	if text := escapeSurrogates(wtf8.Unquote(value.Raw)); validJSON(text) {
		return gjson.ParseBytes(bytes.TrimSpace(text))
	}
	return value
}

// withoutNulls drops the null members of meta and of its phases, which is how
// some clients leave out what is optional.
func withoutNulls(value gjson.Result, depth int) string {
	if value.Type != gjson.JSON || depth == 0 {
		return value.Raw
	}
	var members []string
	for key, member := range value.ForEach {
		if value.IsArray() {
			members = append(members, withoutNulls(member, depth-1))
		} else if member.Type != gjson.Null {
			members = append(members, key.Raw+":"+withoutNulls(member, depth-1))
		}
	}
	if value.IsArray() {
		return "[" + strings.Join(members, ",") + "]"
	}
	return "{" + strings.Join(members, ",") + "}"
}

// escapeSurrogates makes JSON or JavaScript text UTF-8, by spelling its lone
// surrogates as the escapes that mean the same in a string.
func escapeSurrogates(text string) []byte {
	out := make([]byte, 0, len(text))
	for text != "" {
		r, size := wtf8.DecodeRune(text)
		if utf16.IsSurrogate(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

// unknown lists the fields that nothing has read, or gives "".
func (in *input) unknown() string {
	maps.DeleteFunc(in.fields, func(_ string, value gjson.Result) bool { return value.Type == gjson.Null })
	if len(in.fields) == 0 {
		return ""
	}
	return fmt.Sprintf("%.40q", slices.Sorted(maps.Keys(in.fields)))
}

func (in *input) refuseUnknown() {
	if unknown := in.unknown(); unknown != "" {
		in.complain("unknown arguments %s", unknown)
	}
}

func (in *input) complain(format string, args ...any) {
	in.problems = append(in.problems, fmt.Sprintf(format, args...))
}

func (in *input) err() error {
	if len(in.problems) == 0 {
		return nil
	}
	return engine.Errorf(engine.ErrInvalidArgument, "%s", strings.Join(in.problems, "; "))
}
