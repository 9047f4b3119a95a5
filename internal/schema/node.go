package schema

import "math"

// A node is a compiled subschema. Rules that it does not have are nil.
type node struct {
	types   types // none for the schema false
	enums   []enum
	numbers *numberRules
	strings *stringRules
	arrays  *arrayRules
	objects *objectRules

	// These apply to the same value as the node itself.
	allOf              []*node // $ref included
	anyOf, oneOf       []*node
	not                *node
	when, then, orElse *node
	dependents         []property // each applies if the value has the name

	unevaluatedItems, unevaluatedProperties *node
}

// An enum is the keyword enum or const.
type enum struct {
	options   []value
	canonical map[string]bool
}

type numberRules struct {
	min, max     float64 // inclusive
	above, below float64 // exclusive
	multipleOf   float64
}

type stringRules struct {
	length  span
	pattern *pattern
	format  string
}

type arrayRules struct {
	length    span
	prefix    []*node
	rest      *node
	unique    bool
	contains  *node
	contained span
}

type objectRules struct {
	size       span
	properties []property
	byName     map[string]*node
	patterns   []patternProperty
	additional *node
	names      *node
	required   []string
}

type property struct {
	name   string
	schema *node
}

type patternProperty struct {
	pattern *pattern
	schema  *node
}

// A span is an inclusive range of counts.
type span struct{ min, max int }

func anyCount() span { return span{0, math.MaxInt32} }

func (s span) intersect(t span) span { return span{max(s.min, t.min), min(s.max, t.max)} }

func (s span) clamp(n int) int { return max(min(n, s.max), s.min) }

func anyNumber() numberRules {
	return numberRules{min: math.Inf(-1), above: math.Inf(-1), max: math.Inf(1), below: math.Inf(1)}
}

// ensure returns *rules, first setting it to blank if it is nil.
func ensure[T any](rules **T, blank T) *T {
	if *rules == nil {
		*rules = new(blank)
	}
	return *rules
}

func (n *node) forNumbers() *numberRules { return ensure(&n.numbers, anyNumber()) }
func (n *node) forStrings() *stringRules { return ensure(&n.strings, stringRules{length: anyCount()}) }
func (n *node) forObjects() *objectRules { return ensure(&n.objects, objectRules{size: anyCount()}) }

func (n *node) forArrays() *arrayRules {
	return ensure(&n.arrays, arrayRules{length: anyCount(), contained: span{1, math.MaxInt32}})
}

// item returns the schema of the item at index i, if there is one.
func (r *arrayRules) item(i int) *node {
	if i < len(r.prefix) {
		return r.prefix[i]
	}
	return r.rest
}

// member returns the schemas of the named member, appended to dst.
func (r *objectRules) member(dst []*node, name string, m *meter) []*node {
	before := len(dst)
	if n := r.byName[name]; n != nil {
		dst = append(dst, n)
	}
	for _, p := range r.patterns {
		if p.pattern.matches(name, m) {
			dst = append(dst, p.schema)
		}
	}
	if len(dst) == before && r.additional != nil {
		dst = append(dst, r.additional)
	}
	return dst
}
