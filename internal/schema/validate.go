package schema

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

const (
	maxMismatches = 5      // that a message spells out
	maxRecursion  = 10_000 // bounds the goroutine's stack
)

// A validator checks one value.
type validator struct {
	*Meter
	path  []step
	depth int

	found, wanted int // mismatches; checking ends when they are equal
	quiet         bool
	messages      []string
	scratch       []byte
}

// marks holds the positions of the members or items that some keyword has
// evaluated. It is nil unless an unevaluated* keyword wants to know.
type marks map[int]struct{}

func (m marks) add(i int) {
	if m != nil {
		m[i] = struct{}{}
	}
}

// Check reports whether a value satisfies the node, and otherwise gives its first
// mismatch. That is empty if the meter stopped first.
func (n *Node) Check(val Value, m *Meter) (mismatch string, ok bool) {
	v := validator{Meter: m, wanted: 1}
	v.check(n, val, nil)
	return strings.Join(v.messages, ""), !v.done()
}

func (v *validator) result() error {
	if v.Stopped != nil || v.found == 0 {
		return v.Stopped
	}
	return errors.New(strings.Join(v.messages, "; "))
}

func (v *validator) done() bool { return v.found >= v.wanted || v.Stopped != nil }

func (v *validator) fail(format string, args ...any) {
	if !v.quiet && !v.done() {
		v.messages = append(v.messages, Clip(formatPath("value", v.path), 200)+" "+fmt.Sprintf(format, args...))
	}
	v.found++
}

func (v *validator) check(n *Node, val Value, seen marks) {
	if v.depth == maxRecursion {
		v.Stopped = ErrTooCostly
	}
	if v.done() || !v.scan(val) {
		return
	}
	kind := val.kind()
	switch {
	case n.Types == 0:
		v.fail("is not allowed")
		return
	case n.Types&kind == 0 && n.Types != TypeAny:
		v.fail("must be of type %v, not %v", n.Types, val)
		return
	}
	own := seen
	unevaluated := n.unevaluated(kind)
	if unevaluated != nil {
		own = marks{}
	}
	v.depth++
	for i := range n.Enums {
		v.checkEnum(&n.Enums[i], val)
	}
	switch {
	case kind == TypeObject && n.Objects != nil:
		v.checkObject(n.Objects, val, own)
	case kind == TypeArray && n.Arrays != nil:
		v.checkArray(n.Arrays, val, own)
	case kind == TypeString && n.Strings != nil:
		v.checkString(n.Strings, val)
	case kind&^TypeNumber == 0 && n.Numbers != nil:
		v.checkNumber(n.Numbers, val)
	}
	v.checkCombinations(n, val, own)
	if unevaluated != nil {
		v.checkUnevaluated(unevaluated, val, own, seen)
	}
	v.depth--
}

func (n *Node) unevaluated(kind Types) *Node {
	switch kind {
	case TypeObject:
		return n.unevaluatedProperties
	case TypeArray:
		return n.unevaluatedItems
	}
	return nil
}

func (v *validator) checkAt(s step, n *Node, val Value) {
	v.path = append(v.path, s)
	v.check(n, val, nil)
	v.path = v.path[:len(v.path)-1]
}

// matches checks val without reporting. Only a match adds to seen.
func (v *validator) matches(n *Node, val Value, seen marks) bool {
	if v.done() {
		return false
	}
	var own marks
	if seen != nil {
		own = marks{}
	}
	found, wanted, quiet := v.found, v.wanted, v.quiet
	v.found, v.wanted, v.quiet = 0, 1, true
	v.check(n, val, own)
	ok := !v.done()
	v.found, v.wanted, v.quiet = found, wanted, quiet
	if ok && v.Spend(len(own)) {
		for i := range own {
			seen.add(i)
		}
	}
	return ok
}

func (v *validator) checkCombinations(n *Node, val Value, seen marks) {
	v.Spend(len(n.AllOf) + len(n.Dependents))
	for _, part := range n.AllOf {
		v.check(part, val, seen)
	}
	if n.AnyOf != nil {
		enough := 1
		if seen != nil {
			enough = len(n.AnyOf) // every match evaluates
		}
		v.checkAlternatives(n.AnyOf, enough, val, seen)
	}
	if n.OneOf != nil && v.checkAlternatives(n.OneOf, 2, val, seen) > 1 {
		v.fail("must match exactly one alternative of oneOf, and matches several")
	}
	if n.not != nil && v.matches(n.not, val, nil) {
		v.fail(`must not match the schema under "not"`)
	}
	if n.When != nil {
		branch := n.Else
		if v.matches(n.When, val, seen) {
			branch = n.Then
		}
		if branch != nil {
			v.check(branch, val, seen)
		}
	}
	if n.Dependents != nil && val.is(TypeObject) && v.scan(val) {
		o := val.object(v.Meter)
		for _, d := range n.Dependents {
			if v.has(&o, d.Name) {
				v.check(d.Schema, val, seen)
			}
		}
	}
}

// checkAlternatives wants a match, and counts them until it has enough.
func (v *validator) checkAlternatives(alternatives []*Node, enough int, val Value, seen marks) (count int) {
	for _, n := range alternatives {
		if count == enough || v.done() {
			break
		}
		if v.matches(n, val, seen) {
			count++
		}
	}
	if count == 0 {
		v.fail("matches none of its %d alternatives%s", len(alternatives), v.explain(alternatives, val))
	}
	return count
}

// explain gives the first mismatch of the first few alternatives, but not of
// those within them.
func (v *validator) explain(alternatives []*Node, val Value) string {
	if v.wanted == 1 || v.done() {
		return ""
	}
	var reasons []string
	for _, n := range alternatives[:min(len(alternatives), 4)] {
		branch := validator{Meter: v.Meter, path: v.path, depth: v.depth, wanted: 1}
		branch.check(n, val, nil)
		reasons = append(reasons, branch.messages...)
	}
	return " (" + Clip(strings.Join(reasons, ", or "), 400) + ")"
}

func (v *validator) checkUnevaluated(n *Node, val Value, own, seen marks) {
	visit := func(i int, s step, part Value) {
		if _, ok := own[i]; v.Spend(2) && !ok {
			v.checkAt(s, n, part)
		}
		seen.add(i)
	}
	if val.is(TypeObject) {
		for i, m := range val.object(v.Meter).members {
			visit(i, step{m.name, -1}, m.value)
		}
		return
	}
	for i, item := range val.items() {
		if visit(i, step{index: i}, item); v.done() {
			return
		}
	}
}

func (v *validator) checkEnum(e *Enum, val Value) {
	if v.scratch = val.appendCanonical(v.scratch[:0], v.Meter); e.canonical[string(v.scratch)] {
		return
	}
	if len(e.Options) == 1 {
		v.fail("must be %v, not %v", e.Options[0], val)
	} else {
		v.fail("must be one of %v, not %v", e, val)
	}
}

func (e *Enum) String() string {
	return Clip(fmt.Sprint(e.Options[:min(len(e.Options), 100)]), 300)
}

func (v *validator) checkNumber(r *NumberRules, val Value) {
	switch f := val.number(); {
	case f <= r.Above:
		v.fail("must be greater than %v, not %v", r.Above, val)
	case f >= r.Below:
		v.fail("must be less than %v, not %v", r.Below, val)
	case f < r.Min:
		v.fail("must be at least %v, not %v", r.Min, val)
	case f > r.Max:
		v.fail("must be at most %v, not %v", r.Max, val)
	case r.MultipleOf != 0 && !IsMultiple(f, r.MultipleOf):
		v.fail("must be a multiple of %v, not %v", r.MultipleOf, val)
	}
}

// IsMultiple forgives the rounding of decimal fractions: 0.3 is a multiple of 0.1.
func IsMultiple(f, unit float64) bool {
	const rounding = 0x1p-51
	if unit == math.Trunc(unit) && unit >= 1 && max(math.Abs(f), unit) <= 1<<53 {
		return f == math.Trunc(f) && int64(f)%int64(unit) == 0
	}
	quotient := f / unit
	return math.Abs(quotient-math.Round(quotient)) <= rounding*math.Abs(quotient)
}

func (v *validator) checkCount(n int, allowed Span, what string) {
	if n < allowed.Min {
		v.fail("must have at least %d %s, not %d", allowed.Min, what, n)
	} else if n > allowed.Max {
		v.fail("must have at most %d %s, not %d", allowed.Max, what, n)
	}
}

func (v *validator) checkString(r *StringRules, val Value) {
	text := val.text()
	if r.Length != AnyCount() {
		v.checkCount(Length(text), r.Length, "characters")
	}
	if r.Pattern != nil && !r.Pattern.Matches(text, v.Meter) {
		v.fail("must match the pattern %v, which %v does not", r.Pattern, val)
	}
}

// Length counts code points, and a lone surrogate once, which package utf8 would not.
func Length(text string) (n int) {
	for i := range len(text) {
		if text[i]&0xC0 != 0x80 {
			n++
		}
	}
	return n
}

func (v *validator) checkArray(r *ArrayRules, val Value, seen marks) {
	var length, contained int
	var first map[string]int
	if r.Unique {
		first = make(map[string]int)
	}
	for i, item := range val.items() {
		if !v.Spend(1) || v.done() {
			return
		}
		length++
		if n := r.Item(i); n != nil {
			v.checkAt(step{index: i}, n, item)
			seen.add(i)
		}
		if r.Contains != nil && v.matches(r.Contains, item, nil) {
			contained++
			seen.add(i)
		}
		if r.Unique && v.Spend(8) {
			key := item.canonical(v.Meter)
			if j, ok := first[key]; ok {
				v.fail("must have unique items, but [%d] and [%d] are equal", j, i)
			}
			first[key] = i
		}
	}
	v.checkCount(length, r.Length, "items")
	if r.Contains != nil {
		v.checkCount(contained, r.Contained, `items that match "contains"`)
	}
}

func (v *validator) has(o *object, name string) bool {
	return v.Spend(1+len(name)/BytesPerStep) && o.find(name) >= 0
}

func (v *validator) checkObject(r *ObjectRules, val Value, seen marks) {
	o := val.object(v.Meter)
	v.checkCount(len(o.members), r.Size, "properties")
	for _, name := range r.Required {
		if v.done() {
			return
		}
		if !v.has(&o, name) {
			v.fail("lacks the required property %v", quoted(name))
		}
	}
	for i, m := range o.members {
		if v.done() {
			return
		}
		if r.Names != nil && !v.matches(r.Names, Quote(m.name), nil) {
			v.fail("has the property %v, whose name does not match propertyNames", quoted(m.name))
		}
		for _, n := range r.Member(make([]*Node, 0, 2), m.name, v.Meter) {
			v.checkAt(step{m.name, -1}, n, m.value)
			seen.add(i)
		}
	}
}
