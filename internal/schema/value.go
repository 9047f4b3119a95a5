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

	"github.com/corral-run/corral/internal/wtf8"
)

// A value is valid JSON text with no space around it. It is read in place:
// decoded, a large answer would take many times its size.
type value string

func parseValue(text []byte) (value, error) {
	if !json.Valid(text) {
		return "", json.Unmarshal(text, new(json.RawMessage))
	}
	return value(bytes.TrimSpace(text)), nil
}

// types is a set of JSON types.
type types uint8

const (
	typeObject types = 1 << iota
	typeArray
	typeString
	typeInteger
	typeFraction
	typeBoolean
	typeNull

	typeNumber = typeInteger | typeFraction
	typeScalar = typeString | typeNumber | typeBoolean | typeNull
	typeAny    = typeObject | typeArray | typeScalar
)

var typeNames = [...]struct {
	name  string
	types types
}{
	{"object", typeObject}, {"array", typeArray}, {"string", typeString}, {"number", typeNumber},
	{"integer", typeInteger}, {"boolean", typeBoolean}, {"null", typeNull},
}

// typeNamed returns no types unless name is a string that names one.
func typeNamed(name value) types {
	if name.is(typeString) {
		text := name.text()
		for _, t := range typeNames {
			if t.name == text {
				return t.types
			}
		}
	}
	return 0
}

func (t types) String() string {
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
func (v value) kind() types {
	switch v[0] {
	case '{':
		return typeObject
	case '[':
		return typeArray
	case '"':
		return typeString
	case 't', 'f':
		return typeBoolean
	case 'n':
		return typeNull
	}
	switch f := v.number(); {
	case math.IsInf(f, 0):
		return 0
	case f == math.Trunc(f):
		return typeInteger
	}
	return typeFraction
}

func (v value) is(t types) bool { return v.kind()&t != 0 }

func (v value) number() float64 {
	f, _ := strconv.ParseFloat(string(v), 64) // out of range is infinite, as in JavaScript
	return f
}

func (v value) text() string { return wtf8.Unquote(string(v)) }

func quote(text string) value { return value(wtf8.AppendQuote(nil, text)) }

func (v value) items() iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		i := -1
		gjson.Parse(string(v)).ForEach(func(_, item gjson.Result) bool {
			i++
			return yield(i, value(item.Raw))
		})
	}
}

type member struct {
	name  string
	value value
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

func (o *object) set(name string, v value) {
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

func (v value) object(m *meter) object {
	o := object{members: make([]member, 0, min(len(v)/8, 8))}
	gjson.Parse(string(v)).ForEach(func(key, item gjson.Result) bool {
		o.set(value(key.Raw).text(), value(item.Raw))
		return m.spend(2)
	})
	return o
}

// appendCanonical appends text that is the same just for equal values.
func (v value) appendCanonical(dst []byte, m *meter) []byte {
	if !m.scan(v) {
		return dst
	}
	switch v.kind() {
	case typeObject:
		members := v.object(m).members
		if !m.spend(4 * len(members)) {
			return dst
		}
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
		dst = append(dst, '{')
		for _, member := range members {
			dst = append(member.value.appendCanonical(wtf8.AppendQuote(dst, member.name), m), ',')
		}
		return append(dst, '}')
	case typeArray:
		dst = append(dst, '[')
		for _, item := range v.items() {
			if dst = append(item.appendCanonical(dst, m), ','); m.stopped != nil {
				break
			}
		}
		return append(dst, ']')
	case typeString:
		return wtf8.AppendQuote(dst, v.text())
	case typeBoolean, typeNull:
		return append(dst, v...)
	}
	return strconv.AppendFloat(dst, v.number()+0, 'g', -1, 64) // -0 + 0 is 0
}

func (v value) canonical(m *meter) string { return string(v.appendCanonical(nil, m)) }
