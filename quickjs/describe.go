package quickjs

import (
	"cmp"
	"errors"
	"iter"
	"strings"

	"github.com/corral-run/corral/internal/wtf8"
)

// Thrown describes a value that was thrown.
type Thrown struct {
	Message string   // such as "TypeError: not a function"
	At      Position // its Line is 0 unless the value has a stack
}

// How much of a value [VM.Describe] looks at.
const (
	describedBytes      = 1000
	describedProperties = 16
	describedPrototypes = 8
)

// Describe says what a thrown value is. It reads a bounded part of the heap and
// runs no code, so getters and proxies are passed over.
func (vm *VM) Describe(v Value) Thrown {
	heap := vm.heap()
	d := describer{heap, vm, heap.u32(vm.context + contextRuntime)}
	if v.tag() != tagObject {
		return Thrown{Message: shorten(cmp.Or(d.text(v), d.brief(v)))}
	}
	object := v.address()
	at, _ := Locate(d.inherited(object, "stack"))
	name, message := d.inherited(object, "name"), d.inherited(object, "message")
	switch class := d.class(object); {
	case class == classError || name != "" && message != "":
		message = strings.TrimSuffix(cmp.Or(name, "Error")+": "+message, ": ")
	case class == classObject:
		message = d.preview(object)
	default:
		message = "an object of type " + d.className(d.runtime, object)
	}
	return Thrown{shorten(message), at}
}

func shorten(text string) string {
	if len(text) <= describedBytes {
		return text
	}
	return strings.ToValidUTF8(text[:describedBytes], "") + "…"
}

type describer struct {
	heap
	vm      *VM
	runtime uint32
}

// text returns the start of a string, or "" for any other value.
func (d *describer) text(v Value) string {
	if !v.IsString() {
		return ""
	}
	return string(d.appendString(nil, v.address(), describedBytes+1))
}

// brief writes a value without looking inside it.
func (d *describer) brief(v Value) string {
	switch v.tag() {
	case tagString:
		return string(wtf8.AppendQuote(nil, d.text(v)))
	case tagObject:
		return "…"
	}
	json, err := d.vm.ToJSON(v, JSONOptions{Limit: describedBytes, UndefinedDepth: -1})
	if notJSON, ok := errors.AsType[*NotJSONError](err); ok {
		return notJSON.What
	}
	return string(json)
}

func (d *describer) preview(object uint32) string {
	var members []string
	for key, v := range d.fields(object) {
		members = append(members, string(wtf8.AppendQuote(nil, key))+":"+d.brief(v))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// inherited returns the string that an object or one of its prototypes has under a key.
func (d *describer) inherited(object uint32, key string) string {
	for depth := 0; object != 0 && depth < describedPrototypes; depth++ {
		for name, v := range d.fields(object) {
			if name == key {
				return d.text(v)
			}
		}
		object = d.prototype(object)
	}
	return ""
}

// fields yields the first few of an object's named data properties.
func (d *describer) fields(object uint32) iter.Seq2[string, Value] {
	const keyUnits = 40
	return func(yield func(string, Value) bool) {
		shape, values := d.u32(object+objectShape), d.u32(object+objectValues)
		for i := range min(d.u32(shape+shapeCount), describedProperties) {
			at := shape + shapeProperties + i*propertySize
			flags, atom := d.u32(at), d.u32(at+4)
			if atom == 0 || atom&atomIsIndex != 0 || flags&propertyComputed != 0 {
				continue
			}
			if !yield(string(d.appendString(nil, d.atom(d.runtime, atom), keyUnits)), d.value(values+i*valueSize)) {
				return
			}
		}
	}
}
