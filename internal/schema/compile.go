package schema

import "math"

// A compiler turns a document into nodes.
type compiler struct {
	*document
	compiled    map[*place]*Node
	order       []*place // the keys of compiled, so that messages repeat
	patterns    map[string]*Pattern
	patternSize int
	links
}

func newCompiler(doc *document) *compiler {
	return &compiler{document: doc, compiled: make(map[*place]*Node)}
}

func (c *compiler) compileRoot() *Node {
	const notObject = `must describe an object: give it type "object" at its root, and put the rest under properties`
	if !c.root.value.is(TypeObject) {
		c.refuse(c.root, notObject)
		return nil
	}
	root := c.compile(c.root)
	c.resolveReferences()
	if c.err() != nil {
		return nil
	}
	if c.measureAll()[root].types&TypeObject == 0 {
		c.refuse(c.root, notObject)
	}
	// The root may be referred to from within, where it need not be an object.
	if root.Types != TypeObject {
		return &Node{Types: TypeObject, AllOf: []*Node{root}}
	}
	return root
}

func (c *compiler) compileAnyRoot() *Node {
	root := c.compile(c.root)
	if c.resolveReferences(); c.err() == nil {
		c.measureAll()
	}
	return root
}

func (c *compiler) compile(p *place) *Node {
	if n := c.compiled[p]; n != nil {
		return n
	}
	n := &Node{Types: TypeAny}
	if !c.admit(p) || !c.expect(p, TypeObject|TypeBoolean) {
		return n
	}
	c.compiled[p] = n
	c.order = append(c.order, p)
	if p.value == "false" {
		n.Types = 0
	}
	c.identify(p)
	for _, k := range c.children(p) {
		c.generalKeyword(n, k)
		c.scalarKeyword(n, k)
		c.arrayKeyword(n, k)
		c.objectKeyword(n, k)
	}
	return n
}

func (c *compiler) generalKeyword(n *Node, k *place) {
	switch k.step.name {
	case "type":
		n.Types = c.types(k)
		if c.flag(k.parent, "nullable") {
			n.Types |= TypeNull
		}
	case "enum":
		if c.expect(k, TypeArray) {
			n.Enums = append(n.Enums, c.enum(c.children(k)...))
		}
	case "const":
		n.Enums = append(n.Enums, c.enum(k))
	case "allOf":
		n.AllOf = append(n.AllOf, c.alternatives(k)...)
	case "anyOf":
		n.AnyOf = c.alternatives(k)
	case "oneOf":
		n.OneOf = c.alternatives(k)
	case "not":
		n.not = c.compile(k)
	case "if":
		n.When = c.compile(k)
	case "then":
		n.Then = c.compile(k)
	case "else":
		n.Else = c.compile(k)
	case "$defs", "definitions":
		c.properties(k)
	case "$ref", "$dynamicRef", "$recursiveRef":
		if c.expect(k, TypeString) {
			c.references = append(c.references, k)
		}
	}
}

func (c *compiler) scalarKeyword(n *Node, k *place) {
	switch k.step.name {
	case "minimum":
		if n.forNumbers().Min = c.number(k); c.flag(k.parent, "exclusiveMinimum") { // draft 4
			n.Numbers.Above = n.Numbers.Min
		}
	case "maximum":
		if n.forNumbers().Max = c.number(k); c.flag(k.parent, "exclusiveMaximum") {
			n.Numbers.Below = n.Numbers.Max
		}
	case "exclusiveMinimum":
		if !k.value.is(TypeBoolean) {
			n.forNumbers().Above = c.number(k)
		}
	case "exclusiveMaximum":
		if !k.value.is(TypeBoolean) {
			n.forNumbers().Below = c.number(k)
		}
	case "multipleOf":
		if n.forNumbers().MultipleOf = k.value.number(); c.expect(k, TypeNumber) && n.Numbers.MultipleOf <= 0 {
			c.refuse(k, "must be greater than 0")
		}
	case "minLength":
		n.forStrings().Length.Min = c.count(k)
	case "maxLength":
		n.forStrings().Length.Max = c.count(k)
	case "pattern":
		if c.expect(k, TypeString) {
			n.forStrings().Pattern = c.pattern(k, k.value.text())
		}
	case "format":
		if k.value.is(TypeString) {
			n.forStrings().Format = k.value.text()
		}
	}
}

func (c *compiler) arrayKeyword(n *Node, k *place) {
	switch k.step.name {
	case "items":
		if k.value.is(TypeArray) { // a tuple, before draft 2020-12
			n.forArrays().Prefix = c.list(k)
		} else {
			n.forArrays().rest = c.compile(k)
		}
	case "prefixItems":
		n.forArrays().Prefix = c.list(k)
	case "additionalItems":
		if items := c.member(k.parent, "items"); items != nil && items.value.is(TypeArray) {
			n.forArrays().rest = c.compile(k)
		}
	case "unevaluatedItems":
		n.unevaluatedItems = c.compile(k)
	case "minItems":
		n.forArrays().Length.Min = c.count(k)
	case "maxItems":
		n.forArrays().Length.Max = c.count(k)
	case "uniqueItems":
		n.forArrays().Unique = c.expect(k, TypeBoolean) && k.value == "true"
	case "contains":
		n.forArrays().Contains = c.compile(k)
	case "minContains":
		n.forArrays().Contained.Min = c.count(k)
	case "maxContains":
		n.forArrays().Contained.Max = c.count(k)
	}
}

func (c *compiler) objectKeyword(n *Node, k *place) {
	switch k.step.name {
	case "properties":
		r := n.forObjects()
		r.Properties = c.properties(k)
		r.byName = make(map[string]*Node, len(r.Properties))
		for _, p := range r.Properties {
			r.byName[p.Name] = p.Schema
		}
	case "patternProperties":
		r := n.forObjects()
		for _, p := range c.properties(k) {
			r.Patterns = append(r.Patterns, PatternProperty{c.pattern(k, p.Name), p.Schema})
		}
	case "additionalProperties":
		n.forObjects().Additional = c.compile(k)
	case "unevaluatedProperties":
		n.unevaluatedProperties = c.compile(k)
	case "propertyNames":
		n.forObjects().Names = c.compile(k)
	case "required":
		n.forObjects().Required = c.names(k)
	case "minProperties":
		n.forObjects().Size.Min = c.count(k)
	case "maxProperties":
		n.forObjects().Size.Max = c.count(k)
	case "dependencies", "dependentRequired", "dependentSchemas":
		if c.expect(k, TypeObject) {
			for _, p := range c.children(k) {
				n.Dependents = append(n.Dependents, Property{p.step.name, c.dependent(p)})
			}
		}
	}
}

func (c *compiler) dependent(p *place) *Node {
	if !p.value.is(TypeArray) {
		return c.compile(p)
	}
	n := &Node{Types: TypeAny}
	if c.admit(p) {
		n.forObjects().Required = c.names(p)
	}
	return n
}

func (c *compiler) flag(p *place, name string) bool {
	k := c.member(p, name)
	return k != nil && k.value == "true"
}

func (c *compiler) number(p *place) float64 {
	c.expect(p, TypeNumber)
	return p.value.number()
}

func (c *compiler) count(p *place) int {
	if c.expect(p, TypeInteger) && p.value.number() < 0 {
		c.refuse(p, "must not be negative")
	}
	return int(min(p.value.number(), math.MaxInt32))
}

func (c *compiler) types(p *place) (set Types) {
	names := []*place{p}
	if p.value.is(TypeArray) && len(c.children(p)) > 0 {
		names = c.children(p)
	}
	for _, name := range names {
		set |= c.typeAt(name)
	}
	return set
}

func (c *compiler) enum(options ...*place) Enum {
	e := Enum{canonical: make(map[string]bool)}
	for _, option := range options {
		if key := option.value.canonical(c.Meter); !e.canonical[key] {
			e.canonical[key] = true
			e.Options = append(e.Options, option.value)
		}
	}
	return e
}

// names reads a list of strings, without its duplicates.
func (c *compiler) names(p *place) (names []string) {
	if !c.expect(p, TypeArray) {
		return nil
	}
	listed := make(map[string]bool)
	for _, item := range c.children(p) {
		if !c.expect(item, TypeString) {
			continue
		}
		if name := item.value.text(); !listed[name] {
			listed[name] = true
			names = append(names, name)
		}
	}
	return names
}

func (c *compiler) list(p *place) (nodes []*Node) {
	if c.expect(p, TypeArray) {
		for _, item := range c.children(p) {
			nodes = append(nodes, c.compile(item))
		}
	}
	return nodes
}

func (c *compiler) alternatives(p *place) []*Node {
	nodes := c.list(p)
	if len(nodes) == 0 && p.value.is(TypeArray) {
		c.refuse(p, "must not be empty")
	}
	return nodes
}

func (c *compiler) properties(p *place) (properties []Property) {
	if c.expect(p, TypeObject) {
		for _, member := range c.children(p) {
			properties = append(properties, Property{member.step.name, c.compile(member)})
		}
	}
	return properties
}

func (c *compiler) pattern(p *place, source string) *Pattern {
	if compiled := c.patterns[source]; compiled != nil || c.patternSize > maxPatternSize {
		return compiled
	}
	compiled, err := compilePattern(source, &c.patternSize)
	if err != nil {
		c.refuse(p, "has the pattern %s, which cannot be used: %s", quoted(source), Clip(err.Error(), 120))
	}
	if c.patterns == nil {
		c.patterns = make(map[string]*Pattern)
	}
	c.patterns[source] = compiled
	return compiled
}
