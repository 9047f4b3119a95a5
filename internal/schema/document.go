package schema

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const maxViolations = 20 // that a message spells out

// A document is a schema being read, with what is wrong with it so far.
type document struct {
	*Meter
	root       *place
	nodes      int
	places     int
	violations []string
	unlisted   int
}

// A place is a value in a document.
type place struct {
	value  Value
	parent *place
	step   step
	depth  int

	opened   bool
	children []*place
	object   object
}

func readDocument(raw []byte) (*document, error) {
	if len(raw) > maxBytes {
		return nil, fmt.Errorf("the schema has %d bytes, and the limit is %d", len(raw), maxBytes)
	}
	root, err := parseValue(raw)
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	// The script waits meanwhile, so a schema's bytes earn less work than an answer's.
	return &document{Meter: newMeter(pollOf(context.Background()), len(raw)/4), root: &place{value: root}}, nil
}

// children returns the members or items of p.
func (d *document) children(p *place) []*place {
	if p.opened || !d.scan(p.value) {
		return p.children
	}
	p.opened = true
	add := func(v Value, s step) {
		if d.places++; d.places > maxPlaces {
			d.Stopped = ErrTooCostly
		}
		if d.Spend(numberSteps(v)) {
			p.children = append(p.children, &place{value: v, parent: p, step: s, depth: p.depth + 1})
		}
	}
	switch p.value.kind() {
	case TypeObject:
		p.object = p.value.object(d.Meter)
		for _, m := range p.object.members {
			add(m.value, step{m.name, -1})
		}
	case TypeArray:
		for i, item := range p.value.items() {
			add(item, step{index: i})
		}
	}
	return p.children
}

// member returns nil unless p is an object that has the member.
func (d *document) member(p *place, name string) *place {
	children := d.children(p)
	if i := p.object.find(name); i >= 0 && i < len(children) {
		return children[i]
	}
	return nil
}

// admit counts p as a subschema, and reports whether it is within the bounds.
func (d *document) admit(p *place) bool {
	switch d.nodes++; {
	case d.nodes == maxNodes+1:
		d.refuse(d.root, "has more than %d subschemas", maxNodes)
	case p.depth > maxNesting:
		d.refuse(p, "is nested more than %d levels deep", maxNesting)
	}
	return d.nodes <= maxNodes && p.depth <= maxNesting
}

// expect refuses p unless it has one of the types.
func (d *document) expect(p *place, t Types) bool {
	if !p.value.is(t) {
		d.refuse(p, "must be of type %v, not %v", t, p.value)
		return false
	}
	return true
}

// typeAt returns the type that p names, and refuses p if it names none.
func (d *document) typeAt(p *place) Types {
	t := typeNamed(p.value)
	if t == 0 {
		d.refuse(p, "must be one of object, array, string, number, integer, boolean and null, not %v", p.value)
	}
	return t
}

func (d *document) refuse(p *place, format string, args ...any) {
	if len(d.violations) == maxViolations {
		d.unlisted++
		return
	}
	var path []step
	for ; p.parent != nil; p = p.parent {
		path = append(path, p.step)
	}
	slices.Reverse(path)
	d.violations = append(d.violations, Clip(formatPath("schema", path), 200)+" "+fmt.Sprintf(format, args...))
}

func (d *document) err() error {
	switch {
	case d.Stopped != nil:
		return errors.New("the schema takes too much work to read; shorten its lists, or nest it less deeply")
	case d.unlisted > 0:
		return fmt.Errorf("%s; and %d more", strings.Join(d.violations, "; "), d.unlisted)
	case len(d.violations) > 0:
		return errors.New(strings.Join(d.violations, "; "))
	}
	return nil
}
