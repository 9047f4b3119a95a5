package schema

import (
	"bytes"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/wtf8"
)

// A Value is valid JSON text with no space around it. It is read in place:
// decoded, a large answer would take many times its size.
type Value string

func parseValue(text []byte) (Value, error) {
	if !jsontext.Valid(text, jsontext.StandardDepth) {
		return "", json.Unmarshal(text, new(json.RawMessage))
	}
	return Value(bytes.TrimSpace(text)), nil
}

// Types is a set of JSON types.
type Types uint8

// The single types, and the sets of them that have names.
const (
	TypeObject Types = 1 << iota
	TypeArray
	TypeString
	TypeInteger
	TypeFraction
	TypeBoolean
	TypeNull

	TypeNumber = TypeInteger | TypeFraction
	TypeScalar = TypeString | TypeNumber | TypeBoolean | TypeNull
	TypeAny    = TypeObject | TypeArray | TypeScalar
)

var typeNames = [...]struct {
	name  string
	types Types
}{
	{"object", TypeObject}, {"array", TypeArray}, {"string", TypeString}, {"number", TypeNumber},
	{"integer", TypeInteger}, {"boolean", TypeBoolean}, {"null", TypeNull},
}

// typeNamed returns no types unless name is a string that names one.
func typeNamed(name Value) Types {
	if name.is(TypeString) {
		text := name.text()
		for _, t := range typeNames {
			if t.name == text {
				return t.types
			}
		}
	}
	return 0
}

func (t Types) String() string {
	var names []string
	for _, named := range typeNames {
		if t&named.types == named.types {
			names = append(names, named.name)
			t &^= named.types
		}
	}
	return strings.Join(names, " or ")
}

// kind is the one type of v, or none for a number that overflows a double.
func (v Value) kind() Types {
	switch v[0] {
	case '{':
		return TypeObject
	case '[':
		return TypeArray
	case '"':
		return TypeString
	case 't', 'f':
		return TypeBoolean
	case 'n':
		return TypeNull
	}
	switch f := v.number(); {
	case math.IsInf(f, 0):
		return 0
	case f == math.Trunc(f):
		return TypeInteger
	}
	return TypeFraction
}

func (v Value) is(t Types) bool { return v.kind()&t != 0 }

func (v Value) number() float64 {
	f, _ := strconv.ParseFloat(string(v), 64) // out of range is infinite, as in JavaScript
	return f
}

func (v Value) text() string { return wtf8.Unquote(string(v)) }

// Quote returns a string as a value.
func Quote(text string) Value { return Value(wtf8.AppendQuote(nil, text)) }

func (v Value) items() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		i := -1
		gjson.Parse(string(v)).ForEach(func(_, item gjson.Result) bool {
			i++
			return yield(i, Value(item.Raw))
		})
	}
}

type member struct {
	name  string
	value Value
}

// An object is the members of a value. Of duplicates the last counts, as in JSON.parse.
type object struct {
	members []member
	index   map[string]int // only when there are many
}

func (o *object) find(name string) int {
	if o.index == nil {
		return slices.IndexFunc(o.members, func(m member) bool { return m.name == name })
	}
	if i, ok := o.index[name]; ok {
		return i
	}
	return -1
}

func (o *object) set(name string, v Value) {
	const many = 16
	if i := o.find(name); i >= 0 {
		o.members[i].value = v
		return
	}
	if len(o.members) == many {
		o.index = make(map[string]int)
		for i, m := range o.members {
			o.index[m.name] = i
		}
	}
	if o.index != nil {
		o.index[name] = len(o.members)
	}
	o.members = append(o.members, member{name, v})
}

func (v Value) object(m *Meter) object {
	o := object{members: make([]member, 0, min(len(v)/8, 8))}
	gjson.Parse(string(v)).ForEach(func(key, item gjson.Result) bool {
		o.set(Value(key.Raw).text(), Value(item.Raw))
		return m.Spend(2)
	})
	return o
}

// appendCanonical appends text that is the same just for equal values.
func (v Value) appendCanonical(dst []byte, m *Meter) []byte {
	if !m.scan(v) {
		return dst
	}
	switch v.kind() {
	case TypeObject:
		members := v.object(m).members
		if !m.Spend(4 * len(members)) {
			return dst
		}
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
		dst = append(dst, '{')
		for _, member := range members {
			dst = append(member.value.appendCanonical(wtf8.AppendQuote(dst, member.name), m), ',')
		}
		return append(dst, '}')
	case TypeArray:
		dst = append(dst, '[')
		for _, item := range v.items() {
			if dst = append(item.appendCanonical(dst, m), ','); m.Stopped != nil {
				break
			}
		}
		return append(dst, ']')
	case TypeString:
		return wtf8.AppendQuote(dst, v.text())
	case TypeBoolean, TypeNull:
		return append(dst, v...)
	}
	return strconv.AppendFloat(dst, v.number()+0, 'g', -1, 64) // -0 + 0 is 0
}

func (v Value) canonical(m *Meter) string { return string(v.appendCanonical(nil, m)) }
