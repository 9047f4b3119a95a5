package dryrun

import (
	"encoding/json"
	"slices"
	"strings"
)

// A path leads to a part of args. An array's only element is "0".
type path []string

func (p path) equal(other path) bool { return slices.Equal(p, other) }

func (p path) within(outer path) bool { return len(p) >= len(outer) && outer.equal(p[:len(outer)]) }

func (p path) name() string {
	for _, key := range slices.Backward(p) {
		if key != "0" {
			return key
		}
	}
	return "args"
}

type kind int

const (
	aString kind = iota
	someStrings
	someObjects
	anObject
	aNumber
)

// kinds lists what a part might be, the likeliest first.
func (p path) kinds() []kind {
	switch {
	case len(p) == 0:
		return []kind{anObject, aString, someStrings, someObjects}
	case strings.HasSuffix(p.name(), "s"):
		return []kind{someStrings, someObjects, aString, anObject, aNumber}
	}
	return []kind{aString, someStrings, someObjects, anObject, aNumber}
}

// A guess is a value for args, as parts that each come after the one they are in.
type guess []part

type part struct {
	path path
	kind kind
}

func (g guess) without(p path) guess {
	return slices.DeleteFunc(slices.Clone(g), func(other part) bool { return other.path.within(p) })
}

// variations returns g with one more part, or with one of another kind.
func (g guess) variations(missing []path) (all []guess) {
	var paths []path
	for _, p := range g {
		paths = append(paths, p.path)
	}
	for _, p := range slices.Backward(append(paths, missing...)) {
		for _, k := range p.kinds() {
			all = append(all, append(g.without(p), part{p, k}))
		}
	}
	return all
}

func (g guess) json() json.RawMessage {
	if len(g) == 0 {
		return nil
	}
	text, _ := json.Marshal(g.value(g[0])) // always plain data
	return text
}

func (g guess) value(p part) any {
	switch text := marker + " " + p.path.name(); p.kind {
	case aString:
		return text
	case someStrings:
		return []any{text}
	case someObjects:
		return []any{g.value(part{append(slices.Clone(p.path), "0"), anObject})}
	case aNumber:
		return 1
	}
	object := map[string]any{}
	for _, inner := range g {
		if len(inner.path) == len(p.path)+1 && inner.path.within(p.path) {
			object[inner.path[len(p.path)]] = g.value(inner)
		}
	}
	return object
}
