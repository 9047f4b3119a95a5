package schema

import "math"

// A compiler turns a document into nodes.
type compiler struct {
	*document
	compiled    map[*place]*node
	order       []*place // the keys of compiled, so that messages repeat
	patterns    map[string]*pattern
	patternSize int
	links
}

func newCompiler(doc *document) *compiler {
	return &compiler{document: doc, compiled: make(map[*place]*node)}
}

func (c *compiler) compileRoot() *node {
	const notObject = `must describe an object: give it type "object" at its root, and put the rest under properties`
	if !c.root.value.is(typeObject) {
		c.refuse(c.root, notObject)
		return nil
	}
	root := c.compile(c.root)
	c.resolveReferences()
	if c.err() != nil {
		return nil
	}
	if c.measureAll()[root].types&typeObject == 0 {
		c.refuse(c.root, notObject)
	}
	// The root may be referred to from within, where it need not be an object.
	if root.types != typeObject {
		return &node{types: typeObject, allOf: []*node{root}}
	}
	return root
}

func (c *compiler) compileAnyRoot() *node {
	root := c.compile(c.root)
	if c.resolveReferences(); c.err() == nil {
		c.measureAll()
	}
	return root
}

func (c *compiler) compile(p *place) *node {
	if n := c.compiled[p]; n != nil {
		return n
	}
	n := &node{types: typeAny}
	if !c.admit(p) || !c.expect(p, typeObject|typeBoolean) {
		return n
	}
	c.compiled[p] = n
	c.order = append(c.order, p)
	if p.value == "false" {
		n.types = 0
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

func (c *compiler) generalKeyword(n *node, k *place) {
	switch k.step.name {
	case "type":
		n.types = c.types(k)
		if c.flag(k.parent, "nullable") {
			n.types |= typeNull
		}
	case "enum":
		if c.expect(k, typeArray) {
			n.enums = append(n.enums, c.enum(c.children(k)...))
		}
	case "const":
		n.enums = append(n.enums, c.enum(k))
	case "allOf":
		n.allOf = append(n.allOf, c.alternatives(k)...)
	case "anyOf":
		n.anyOf = c.alternatives(k)
	case "oneOf":
		n.oneOf = c.alternatives(k)
	case "not":
		n.not = c.compile(k)
	case "if":
		n.when = c.compile(k)
	case "then":
		n.then = c.compile(k)
	case "else":
		n.orElse = c.compile(k)
	case "$defs", "definitions":
		c.properties(k)
	case "$ref", "$dynamicRef", "$recursiveRef":
		if c.expect(k, typeString) {
			c.references = append(c.references, k)
		}
	}
}

func (c *compiler) scalarKeyword(n *node, k *place) {
	switch k.step.name {
	case "minimum":
		if n.forNumbers().min = c.number(k); c.flag(k.parent, "exclusiveMinimum") { // draft 4
			n.numbers.above = n.numbers.min
		}
	case "maximum":
		if n.forNumbers().max = c.number(k); c.flag(k.parent, "exclusiveMaximum") {
			n.numbers.below = n.numbers.max
		}
	case "exclusiveMinimum":
		if !k.value.is(typeBoolean) {
			n.forNumbers().above = c.number(k)
		}
	case "exclusiveMaximum":
		if !k.value.is(typeBoolean) {
			n.forNumbers().below = c.number(k)
		}
	case "multipleOf":
		if n.forNumbers().multipleOf = k.value.number(); c.expect(k, typeNumber) && n.numbers.multipleOf <= 0 {
			c.refuse(k, "must be greater than 0")
		}
	case "minLength":
		n.forStrings().length.min = c.count(k)
	case "maxLength":
		n.forStrings().length.max = c.count(k)
	case "pattern":
		if c.expect(k, typeString) {
			n.forStrings().pattern = c.pattern(k, k.value.text())
		}
	case "format":
		if k.value.is(typeString) {
			n.forStrings().format = k.value.text()
		}
	}
}

func (c *compiler) arrayKeyword(n *node, k *place) {
	switch k.step.name {
	case "items":
		if k.value.is(typeArray) { // a tuple, before draft 2020-12
			n.forArrays().prefix = c.list(k)
		} else {
			n.forArrays().rest = c.compile(k)
		}
	case "prefixItems":
		n.forArrays().prefix = c.list(k)
	case "additionalItems":
		if items := c.member(k.parent, "items"); items != nil && items.value.is(typeArray) {
			n.forArrays().rest = c.compile(k)
		}
	case "unevaluatedItems":
		n.unevaluatedItems = c.compile(k)
	case "minItems":
		n.forArrays().length.min = c.count(k)
	case "maxItems":
		n.forArrays().length.max = c.count(k)
	case "uniqueItems":
		n.forArrays().unique = c.expect(k, typeBoolean) && k.value == "true"
	case "contains":
		n.forArrays().contains = c.compile(k)
	case "minContains":
		n.forArrays().contained.min = c.count(k)
	case "maxContains":
		n.forArrays().contained.max = c.count(k)
	}
}

func (c *compiler) objectKeyword(n *node, k *place) {
	switch k.step.name {
	case "properties":
		r := n.forObjects()
		r.properties = c.properties(k)
		r.byName = make(map[string]*node, len(r.properties))
		for _, p := range r.properties {
			r.byName[p.name] = p.schema
		}
	case "patternProperties":
		r := n.forObjects()
		for _, p := range c.properties(k) {
			r.patterns = append(r.patterns, patternProperty{c.pattern(k, p.name), p.schema})
		}
	case "additionalProperties":
		n.forObjects().additional = c.compile(k)
	case "unevaluatedProperties":
		n.unevaluatedProperties = c.compile(k)
	case "propertyNames":
		n.forObjects().names = c.compile(k)
	case "required":
		n.forObjects().required = c.names(k)
	case "minProperties":
		n.forObjects().size.min = c.count(k)
	case "maxProperties":
		n.forObjects().size.max = c.count(k)
	case "dependencies", "dependentRequired", "dependentSchemas":
		if c.expect(k, typeObject) {
			for _, p := range c.children(k) {
				n.dependents = append(n.dependents, property{p.step.name, c.dependent(p)})
			}
		}
	}
}

func (c *compiler) dependent(p *place) *node {
	if !p.value.is(typeArray) {
		return c.compile(p)
	}
	n := &node{types: typeAny}
	if c.admit(p) {
		n.forObjects().required = c.names(p)
	}
	return n
}

func (c *compiler) flag(p *place, name string) bool {
	k := c.member(p, name)
	return k != nil && k.value == "true"
}

func (c *compiler) number(p *place) float64 {
	c.expect(p, typeNumber)
	return p.value.number()
}

func (c *compiler) count(p *place) int {
	if c.expect(p, typeInteger) && p.value.number() < 0 {
		c.refuse(p, "must not be negative")
	}
	return int(min(p.value.number(), math.MaxInt32))
}

func (c *compiler) types(p *place) (set types) {
	names := []*place{p}
	if p.value.is(typeArray) && len(c.children(p)) > 0 {
		names = c.children(p)
	}
	for _, name := range names {
		set |= c.typeAt(name)
	}
	return set
}

func (c *compiler) enum(options ...*place) enum {
	e := enum{canonical: make(map[string]bool)}
	for _, option := range options {
		if key := option.value.canonical(c.meter); !e.canonical[key] {
			e.canonical[key] = true
			e.options = append(e.options, option.value)
		}
	}
	return e
}

// names reads a list of strings, without its duplicates.
func (c *compiler) names(p *place) (names []string) {
	if !c.expect(p, typeArray) {
		return nil
	}
	listed := make(map[string]bool)
	for _, item := range c.children(p) {
		if !c.expect(item, typeString) {
			continue
		}
		if name := item.value.text(); !listed[name] {
			listed[name] = true
			names = append(names, name)
		}
	}
	return names
}

func (c *compiler) list(p *place) (nodes []*node) {
	if c.expect(p, typeArray) {
		for _, item := range c.children(p) {
			nodes = append(nodes, c.compile(item))
		}
	}
	return nodes
}

func (c *compiler) alternatives(p *place) []*node {
	nodes := c.list(p)
	if len(nodes) == 0 && p.value.is(typeArray) {
		c.refuse(p, "must not be empty")
	}
	return nodes
}

func (c *compiler) properties(p *place) (properties []property) {
	if c.expect(p, typeObject) {
		for _, member := range c.children(p) {
			properties = append(properties, property{member.step.name, c.compile(member)})
		}
	}
	return properties
}

func (c *compiler) pattern(p *place, source string) *pattern {
	if compiled := c.patterns[source]; compiled != nil || c.patternSize > maxPatternSize {
		return compiled
	}
	compiled, err := compilePattern(source, &c.patternSize)
	if err != nil {
		c.refuse(p, "has the pattern %s, which cannot be used: %s", quoted(source), clip(err.Error(), 120))
	}
	if c.patterns == nil {
		c.patterns = make(map[string]*pattern)
	}
	c.patterns[source] = compiled
	return compiled
}
