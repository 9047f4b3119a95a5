package schema

import (
	"net/url"
	"strconv"
	"strings"
)

const maxURIBytes = 1024

// links is what a compiler knows of references and their targets.
type links struct {
	references     []*place
	bases          map[*place]*url.URL // of the subschemas that have an $id
	named          map[string]*place   // by absolute URI
	dynamicAnchors map[Value]int
}

// base returns the URI against which references at p are resolved.
func (c *compiler) base(p *place) *url.URL {
	for ; p != nil; p = p.parent {
		if u := c.bases[p]; u != nil {
			return u
		}
	}
	return &url.URL{Scheme: "schema", Path: "/"}
}

// locate splits a reference made at p into an absolute URI and a fragment.
func (c *compiler) locate(p *place, reference string) (uri *url.URL, fragment string, ok bool) {
	address, fragment, _ := strings.Cut(reference, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	uri = c.base(p)
	if address == "" {
		return uri, fragment, true
	}
	uri, err := uri.Parse(address)
	return uri, fragment, err == nil && len(uri.String()) <= maxURIBytes
}

// identify records the names that the subschema at p gives itself.
func (c *compiler) identify(p *place) {
	for _, keyword := range [...]string{"$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor"} {
		k := c.member(p, keyword)
		if k == nil {
			continue
		}
		if c.named == nil {
			c.bases, c.named, c.dynamicAnchors = map[*place]*url.URL{}, map[string]*place{}, map[Value]int{}
		}
		if keyword == "$dynamicAnchor" || keyword == "$recursiveAnchor" {
			// With one candidate, a dynamic reference is an ordinary one.
			if c.dynamicAnchors[k.value]++; c.dynamicAnchors[k.value] == 2 {
				c.refuse(k, "is declared twice, which is not supported; use $ref")
			}
		}
		if !k.value.is(TypeString) {
			continue
		}
		name := k.value.text()
		if keyword != "$id" {
			name = "#" + name
		}
		if uri, fragment, ok := c.locate(p, name); ok {
			c.bases[p] = uri
			c.named[uri.String()+"#"+fragment] = p
		}
	}
}

func (c *compiler) resolveReferences() {
	for len(c.references) > 0 { // compiling a target may add more
		ref := c.references[0]
		c.references = c.references[1:]
		target := c.target(ref)
		if target == nil {
			c.refuse(ref, `names %v, which is not in this schema; only local references such as "#/$defs/name" work`, ref.value)
			continue
		}
		n := c.compiled[ref.parent]
		n.AllOf = append(n.AllOf, c.compile(target))
	}
}

func (c *compiler) target(ref *place) *place {
	uri, fragment, ok := c.locate(ref, ref.value.text())
	if !ok {
		return nil
	}
	if fragment != "" && fragment[0] != '/' {
		return c.named[uri.String()+"#"+fragment]
	}
	p := c.root
	if address := uri.String(); address != c.base(c.root).String() {
		p = c.named[address+"#"]
	}
	for _, token := range strings.Split(fragment, "/")[1:] {
		if p == nil || p.depth > maxNesting {
			return nil
		}
		if i, err := strconv.Atoi(token); err == nil && p.value.is(TypeArray) && i >= 0 && i < len(c.children(p)) {
			p = p.children[i]
		} else {
			p = c.member(p, strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~"))
		}
	}
	return p
}

// An extent describes a node together with all that it applies to the same value.
type extent struct {
	nodes int   // more than maxNodes if they never end
	types Types // that a valid value may have, at most
}

// measureAll refuses a schema whose references loop or multiply without ever
// moving on to a part of the value.
func (c *compiler) measureAll() map[*Node]extent {
	extents := make(map[*Node]extent, len(c.order))
	for _, p := range c.order {
		if measure(c.compiled[p], extents).nodes > maxNodes {
			c.refuse(p, "refers to itself without end, or expands to more than %d subschemas; use fewer nested $ref", maxNodes)
			break
		}
	}
	return extents
}

func measure(n *Node, known map[*Node]extent) extent {
	if e, ok := known[n]; ok {
		return e
	}
	known[n] = extent{maxNodes + 1, TypeAny} // what a loop finds
	e := extent{1, n.Types}
	add := func(child *Node) Types {
		if child == nil {
			return TypeAny
		}
		part := measure(child, known)
		e.nodes = min(e.nodes+part.nodes, maxNodes+1)
		return part.types
	}
	for _, child := range n.AllOf {
		e.types &= add(child)
	}
	for _, alternatives := range [...][]*Node{n.AnyOf, n.OneOf} {
		var union Types
		for _, child := range alternatives {
			union |= add(child)
		}
		if alternatives != nil {
			e.types &= union
		}
	}
	for _, child := range [...]*Node{n.not, n.When, n.Then, n.Else} {
		add(child)
	}
	for _, p := range n.Dependents {
		add(p.Schema)
	}
	known[n] = e
	return e
}
