package schema

import "math"

// A Node is a compiled subschema. Rules that it does not have are nil. Other
// packages may read it and build on it, but must not change it.
type Node struct {
	Types   Types // none for the schema false
	Enums   []Enum
	Numbers *NumberRules
	Strings *StringRules
	Arrays  *ArrayRules
	Objects *ObjectRules

	// These apply to the same value as the node itself.
	AllOf            []*Node // $ref included
	AnyOf, OneOf     []*Node
	not              *Node
	When, Then, Else *Node
	Dependents       []Property // each applies if the value has the name

	unevaluatedItems, unevaluatedProperties *Node
}

// An Enum is the keyword enum or const.
type Enum struct {
	Options   []Value
	canonical map[string]bool
}

// NumberRules are the keywords for numbers.
type NumberRules struct {
	Min, Max     float64 // inclusive
	Above, Below float64 // exclusive
	MultipleOf   float64
}

// StringRules are the keywords for strings.
type StringRules struct {
	Length  Span
	Pattern *Pattern
	Format  string
}

// ArrayRules are the keywords for arrays.
type ArrayRules struct {
	Length    Span
	Prefix    []*Node
	rest      *Node
	Unique    bool
	Contains  *Node
	Contained Span
}

// ObjectRules are the keywords for objects.
type ObjectRules struct {
	Size       Span
	Properties []Property
	byName     map[string]*Node
	Patterns   []PatternProperty
	Additional *Node
	Names      *Node
	Required   []string
}

// A Property is a name with its schema.
type Property struct {
	Name   string
	Schema *Node
}

// A PatternProperty is the schema of the names that match a pattern.
type PatternProperty struct {
	Pattern *Pattern
	schema  *Node
}

// A Span is an inclusive range of counts.
type Span struct{ Min, Max int }

// AnyCount is the span with no bounds.
func AnyCount() Span { return Span{0, math.MaxInt32} }

// Intersect returns the counts that are in both spans.
func (s Span) Intersect(t Span) Span { return Span{max(s.Min, t.Min), min(s.Max, t.Max)} }

// Clamp returns the count in the span that is nearest to n.
func (s Span) Clamp(n int) int { return max(min(n, s.Max), s.Min) }

// AnyNumber returns the rules that every number keeps.
func AnyNumber() NumberRules {
	return NumberRules{Min: math.Inf(-1), Above: math.Inf(-1), Max: math.Inf(1), Below: math.Inf(1)}
}

// ensure returns *rules, first setting it to blank if it is nil.
func ensure[T any](rules **T, blank T) *T {
	if *rules == nil {
		*rules = new(blank)
	}
	return *rules
}

func (n *Node) forNumbers() *NumberRules { return ensure(&n.Numbers, AnyNumber()) }
func (n *Node) forStrings() *StringRules { return ensure(&n.Strings, StringRules{Length: AnyCount()}) }
func (n *Node) forObjects() *ObjectRules { return ensure(&n.Objects, ObjectRules{Size: AnyCount()}) }

func (n *Node) forArrays() *ArrayRules {
	return ensure(&n.Arrays, ArrayRules{Length: AnyCount(), Contained: Span{1, math.MaxInt32}})
}

// Item returns the schema of the item at index i, if there is one.
func (r *ArrayRules) Item(i int) *Node {
	if i < len(r.Prefix) {
		return r.Prefix[i]
	}
	return r.rest
}

// Member returns the schemas of the named member, appended to dst.
func (r *ObjectRules) Member(dst []*Node, name string, m *Meter) []*Node {
	before := len(dst)
	if n := r.byName[name]; n != nil {
		dst = append(dst, n)
	}
	for _, p := range r.Patterns {
		if p.Pattern.Matches(name, m) {
			dst = append(dst, p.schema)
		}
	}
	if len(dst) == before && r.Additional != nil {
		dst = append(dst, r.Additional)
	}
	return dst
}
