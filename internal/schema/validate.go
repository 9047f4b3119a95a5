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
	*meter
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

func (v *validator) result() error {
	if v.stopped != nil || v.found == 0 {
		return v.stopped
	}
	return errors.New(strings.Join(v.messages, "; "))
}

func (v *validator) done() bool { return v.found >= v.wanted || v.stopped != nil }

func (v *validator) fail(format string, args ...any) {
	if !v.quiet && !v.done() {
		v.messages = append(v.messages, clip(formatPath("value", v.path), 200)+" "+fmt.Sprintf(format, args...))
	}
	v.found++
}

func (v *validator) check(n *node, val value, seen marks) {
	if v.depth == maxRecursion {
		v.stopped = ErrTooCostly
	}
	if v.done() || !v.scan(val) {
		return
	}
	kind := val.kind()
	switch {
	case n.types == 0:
		v.fail("is not allowed")
		return
	case n.types&kind == 0 && n.types != typeAny:
		v.fail("must be of type %v, not %v", n.types, val)
		return
	}
	own := seen
	unevaluated := n.unevaluated(kind)
	if unevaluated != nil {
		own = marks{}
	}
	v.depth++
	for i := range n.enums {
		v.checkEnum(&n.enums[i], val)
	}
	switch {
	case kind == typeObject && n.objects != nil:
		v.checkObject(n.objects, val, own)
	case kind == typeArray && n.arrays != nil:
		v.checkArray(n.arrays, val, own)
	case kind == typeString && n.strings != nil:
		v.checkString(n.strings, val)
	case kind&^typeNumber == 0 && n.numbers != nil:
		v.checkNumber(n.numbers, val)
	}
	v.checkCombinations(n, val, own)
	if unevaluated != nil {
		v.checkUnevaluated(unevaluated, val, own, seen)
	}
	v.depth--
}

func (n *node) unevaluated(kind types) *node {
	switch kind {
	case typeObject:
		return n.unevaluatedProperties
	case typeArray:
		return n.unevaluatedItems
	}
	return nil
}

func (v *validator) checkAt(s step, n *node, val value) {
	v.path = append(v.path, s)
	v.check(n, val, nil)
	v.path = v.path[:len(v.path)-1]
}

// matches checks val without reporting. Only a match adds to seen.
func (v *validator) matches(n *node, val value, seen marks) bool {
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
	if ok && v.spend(len(own)) {
		for i := range own {
			seen.add(i)
		}
	}
	return ok
}

func (v *validator) checkCombinations(n *node, val value, seen marks) {
	v.spend(len(n.allOf) + len(n.dependents))
	for _, part := range n.allOf {
		v.check(part, val, seen)
	}
	if n.anyOf != nil {
		enough := 1
		if seen != nil {
			enough = len(n.anyOf) // every match evaluates
		}
		v.checkAlternatives(n.anyOf, enough, val, seen)
	}
	if n.oneOf != nil && v.checkAlternatives(n.oneOf, 2, val, seen) > 1 {
		v.fail("must match exactly one alternative of oneOf, and matches several")
	}
	if n.not != nil && v.matches(n.not, val, nil) {
		v.fail(`must not match the schema under "not"`)
	}
	if n.when != nil {
		branch := n.orElse
		if v.matches(n.when, val, seen) {
			branch = n.then
		}
		if branch != nil {
			v.check(branch, val, seen)
		}
	}
	if n.dependents != nil && val.is(typeObject) && v.scan(val) {
		o := val.object(v.meter)
		for _, d := range n.dependents {
			if v.has(&o, d.name) {
				v.check(d.schema, val, seen)
			}
		}
	}
}

// checkAlternatives wants a match, and counts them until it has enough.
func (v *validator) checkAlternatives(alternatives []*node, enough int, val value, seen marks) (count int) {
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
func (v *validator) explain(alternatives []*node, val value) string {
	if v.wanted == 1 || v.done() {
		return ""
	}
	var reasons []string
	for _, n := range alternatives[:min(len(alternatives), 4)] {
		branch := validator{meter: v.meter, path: v.path, depth: v.depth, wanted: 1}
		branch.check(n, val, nil)
		reasons = append(reasons, branch.messages...)
	}
	return " (" + clip(strings.Join(reasons, ", or "), 400) + ")"
}

func (v *validator) checkUnevaluated(n *node, val value, own, seen marks) {
	visit := func(i int, s step, part value) {
		if _, ok := own[i]; v.spend(2) && !ok {
			v.checkAt(s, n, part)
		}
		seen.add(i)
	}
	if val.is(typeObject) {
		for i, m := range val.object(v.meter).members {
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

func (v *validator) checkEnum(e *enum, val value) {
	if v.scratch = val.appendCanonical(v.scratch[:0], v.meter); e.canonical[string(v.scratch)] {
		return
	}
	if len(e.options) == 1 {
		v.fail("must be %v, not %v", e.options[0], val)
	} else {
		v.fail("must be one of %v, not %v", e, val)
	}
}

func (e *enum) String() string {
	return clip(fmt.Sprint(e.options[:min(len(e.options), 100)]), 300)
}

func (v *validator) checkNumber(r *numberRules, val value) {
	switch f := val.number(); {
	case f <= r.above:
		v.fail("must be greater than %v, not %v", r.above, val)
	case f >= r.below:
		v.fail("must be less than %v, not %v", r.below, val)
	case f < r.min:
		v.fail("must be at least %v, not %v", r.min, val)
	case f > r.max:
		v.fail("must be at most %v, not %v", r.max, val)
	case r.multipleOf != 0 && !isMultiple(f, r.multipleOf):
		v.fail("must be a multiple of %v, not %v", r.multipleOf, val)
	}
}

// isMultiple forgives the rounding of decimal fractions: 0.3 is a multiple of 0.1.
func isMultiple(f, unit float64) bool {
	const rounding = 0x1p-51
	if unit == math.Trunc(unit) && unit >= 1 && max(math.Abs(f), unit) <= 1<<53 {
		return f == math.Trunc(f) && int64(f)%int64(unit) == 0
	}
	quotient := f / unit
	return math.Abs(quotient-math.Round(quotient)) <= rounding*math.Abs(quotient)
}

func (v *validator) checkCount(n int, allowed span, what string) {
	if n < allowed.min {
		v.fail("must have at least %d %s, not %d", allowed.min, what, n)
	} else if n > allowed.max {
		v.fail("must have at most %d %s, not %d", allowed.max, what, n)
	}
}

func (v *validator) checkString(r *stringRules, val value) {
	text := val.text()
	if r.length != anyCount() {
		v.checkCount(countCodePoints(text), r.length, "characters")
	}
	if r.pattern != nil && !r.pattern.matches(text, v.meter) {
		v.fail("must match the pattern %v, which %v does not", r.pattern, val)
	}
}

// countCodePoints counts a lone surrogate once, which package utf8 would not.
func countCodePoints(text string) (n int) {
	for i := range len(text) {
		if text[i]&0xC0 != 0x80 {
			n++
		}
	}
	return n
}

func (v *validator) checkArray(r *arrayRules, val value, seen marks) {
	var length, contained int
	var first map[string]int
	if r.unique {
		first = make(map[string]int)
	}
	for i, item := range val.items() {
		if !v.spend(1) || v.done() {
			return
		}
		length++
		if n := r.item(i); n != nil {
			v.checkAt(step{index: i}, n, item)
			seen.add(i)
		}
		if r.contains != nil && v.matches(r.contains, item, nil) {
			contained++
			seen.add(i)
		}
		if r.unique && v.spend(8) {
			key := item.canonical(v.meter)
			if j, ok := first[key]; ok {
				v.fail("must have unique items, but [%d] and [%d] are equal", j, i)
			}
			first[key] = i
		}
	}
	v.checkCount(length, r.length, "items")
	if r.contains != nil {
		v.checkCount(contained, r.contained, `items that match "contains"`)
	}
}

func (v *validator) has(o *object, name string) bool {
	return v.spend(1+len(name)/bytesPerStep) && o.find(name) >= 0
}

func (v *validator) checkObject(r *objectRules, val value, seen marks) {
	o := val.object(v.meter)
	v.checkCount(len(o.members), r.size, "properties")
	for _, name := range r.required {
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
		if r.names != nil && !v.matches(r.names, quote(m.name), nil) {
			v.fail("has the property %v, whose name does not match propertyNames", quoted(m.name))
		}
		for _, n := range r.member(make([]*node, 0, 2), m.name, v.meter) {
			v.checkAt(step{m.name, -1}, n, m.value)
			seen.add(i)
		}
	}
}
