package schema

import (
	"fmt"
	"math"
	"slices"
)

const subsetSummary = "a schema may use one type or a oneOf; properties, required and a boolean additionalProperties on objects; " +
	"items on arrays; enum and const on scalars; and title, description, default and examples"

// CheckSubset reports all the ways in which a schema leaves the subset that the
// standard dialect allows. A schema that passes also compiles.
func CheckSubset(raw []byte) error {
	doc, err := readDocument(raw)
	if err != nil {
		return err
	}
	doc.Spend(int(doc.left / 3 * 2)) // so that what passes leaves Compile enough
	if t := doc.member(doc.root, "type"); t == nil || typeNamed(t.value) != TypeObject {
		doc.refuse(doc.root, `must have type "object" at its root`)
	}
	if doc.root.value.is(TypeObject) {
		subset{doc}.check(doc.root)
	}
	if err := doc.err(); err != nil {
		return fmt.Errorf("%w (%s)", err, subsetSummary)
	}
	return nil
}

type subset struct{ *document }

func (s subset) check(p *place) {
	if !s.admit(p) || !s.expect(p, TypeObject) {
		return
	}
	var declared Types
	if t := s.member(p, "type"); t != nil {
		declared = s.typeAt(t)
	}
	for _, k := range s.children(p) {
		switch k.step.name {
		case "type", "default", "examples":
		case "title", "description":
			s.expect(k, TypeString)
		case "oneOf":
			s.checkOneOf(k)
		case "properties":
			if s.needs(k, declared, TypeObject) && s.expect(k, TypeObject) {
				s.checkEach(k)
			}
		case "required":
			if s.needs(k, declared, TypeObject) && s.expect(k, TypeArray) {
				s.checkRequired(k)
			}
		case "additionalProperties":
			if s.needs(k, declared, TypeObject) {
				s.expect(k, TypeBoolean)
			}
		case "items":
			if s.needs(k, declared, TypeArray) {
				s.check(k)
			}
		case "enum":
			if s.needs(k, declared, TypeScalar) && s.expect(k, TypeArray) {
				s.checkEnum(k, declared)
			}
		case "const":
			if s.needs(k, declared, TypeScalar) {
				s.checkLiteral(k, declared)
			}
		default:
			s.refuse(k, "is not a supported keyword")
		}
	}
}

// needs refuses a keyword that does not belong beside the declared type.
func (s subset) needs(keyword *place, declared, wanted Types) bool {
	if declared&wanted == 0 {
		s.refuse(keyword, "needs type %v beside it", wanted)
		return false
	}
	return true
}

func (s subset) checkEach(p *place) {
	for _, child := range s.children(p) {
		s.check(child)
	}
}

func (s subset) checkOneOf(p *place) {
	if s.member(p.parent, "type") != nil {
		s.refuse(p, "cannot stand beside type")
	}
	if !s.expect(p, TypeArray) {
		return
	}
	if len(s.children(p)) < 2 {
		s.refuse(p, "needs two or more schemas")
	}
	s.checkEach(p)
}

func (s subset) checkRequired(p *place) {
	properties := s.member(p.parent, "properties")
	for _, name := range s.children(p) {
		if s.expect(name, TypeString) && (properties == nil || s.member(properties, name.value.text()) == nil) {
			s.refuse(name, "names %v, which is not in properties", name.value)
		}
	}
}

func (s subset) checkEnum(p *place, declared Types) {
	options := s.children(p)
	if len(options) == 0 {
		s.refuse(p, "must not be empty")
	}
	for _, option := range options {
		s.checkLiteral(option, declared)
	}
	if constant := s.member(p.parent, "const"); constant != nil {
		want := constant.value.canonical(s.Meter)
		if !slices.ContainsFunc(options, func(o *place) bool { return o.value.canonical(s.Meter) == want }) {
			s.refuse(constant, "must be one of the values in enum")
		}
	}
}

func (s subset) checkLiteral(p *place, declared Types) {
	if s.expect(p, declared) && p.value.is(TypeNumber) && p.value.number() == 0 && math.Signbit(p.value.number()) {
		s.refuse(p, "must not be -0")
	}
}
