package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Hints steer a placeholder wherever the schema leaves a choice.
type Hints struct {
	// Text starts each free string.
	Text string
	// Nothing asks for empty arrays and counts of zero.
	Nothing bool
	// Contrary asks for the answers that read as bad news, where the default is
	// approval, a high score, and no more work to do.
	Contrary bool
	// Rotate moves on that many places in each enum.
	Rotate int
}

// Placeholder makes up a value that satisfies the schema, and is always the
// same for the same hints. It fails if a bounded search finds none.
func (s *Schema) Placeholder(ctx context.Context, hints Hints) ([]byte, error) {
	g := generator{Hints: hints, meter: newMeter(pollOf(ctx), s.size/16)}
	val, ok := g.value([]*node{s.root}, slot{})
	if g.stopped != nil { // too much to make in full
		g.meter = newMeter(pollOf(ctx), s.size/16)
		val, ok = g.value([]*node{s.root}, slot{minimal: true})
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !ok || g.stopped != nil:
		return nil, errors.New("found no value that satisfies the schema" + g.obstacle)
	}
	return []byte(val), nil
}

const (
	usualItems   = 2 // so that a fan-out over them shows
	attempts     = 8 // for each value
	maxLists     = 8 // one inside another, before they are left empty
	maxMadeDepth = maxNesting
)

// A generator makes candidates, and keeps the first that validates.
type generator struct {
	Hints
	*meter
	open     []*objectRules // of the objects being made
	obstacle string         // why the first value that could not be made failed
}

// A slot is where a value goes.
type slot struct {
	name    string // of the nearest property
	nth     int    // tells the items of an array apart
	depth   int
	lists   int  // arrays around it
	minimal bool // only what is required, which ends a recursive schema
	attempt int
}

func (at slot) inner(name string) slot {
	at.name, at.attempt = name, 0
	at.depth++
	return at
}

// value makes a value that satisfies all the schemas.
func (g *generator) value(schemas []*node, at slot) (value, bool) {
	mismatch := ""
	for last := at.attempt + attempts; at.attempt < last && at.depth < maxMadeDepth && g.spend(8); at.attempt++ {
		parts, alternatives := g.flatten(schemas, at)
		if !alternatives && slices.ContainsFunc(parts, func(n *node) bool { return n.types == 0 }) {
			break
		}
		last = max(last, min(widest(parts), 64))
		val, ok := g.candidate(parts, at)
		if !ok && !alternatives && at.attempt > 0 {
			break // a part cannot be made, even when little is asked of it
		}
		if ok {
			v := validator{meter: g.meter, wanted: 1}
			v.check(&node{types: typeAny, allOf: schemas}, val, nil)
			if !v.done() {
				return val, true
			}
			mismatch = cmp.Or(mismatch, strings.Join(v.messages, ""))
		}
	}
	if g.obstacle == "" && mismatch != "" {
		g.obstacle = ": " + strings.Replace(mismatch, "value", cmp.Or(clip(at.name, 60), "value"), 1)
	}
	return "", false
}

// widest is the most options that any one choice among parts has.
func widest(parts []*node) (n int) {
	for _, p := range parts {
		n = max(n, len(p.anyOf), len(p.oneOf))
		for _, e := range p.enums {
			n = max(n, len(e.options))
		}
	}
	return n
}

// flatten lists the nodes to satisfy together, picking among alternatives by attempt.
func (g *generator) flatten(schemas []*node, at slot) (parts []*node, alternatives bool) {
	parts = slices.Clone(schemas)
	choice := at.attempt
	for i := 0; i < len(parts) && g.spend(1+len(parts[i].allOf)); i++ {
		n := parts[i]
		parts = append(parts, n.allOf...)
		for _, options := range [...][]*node{n.anyOf, n.oneOf} {
			if options != nil && g.spend(len(options)) {
				parts = append(parts, pickAlternative(options, choice, at.minimal))
				alternatives = true
				choice /= len(options)
			}
		}
		if n.when != nil && at.attempt%4 >= 2 {
			if n.then != nil && at.attempt%8 < 4 {
				parts = append(parts, n.when, n.then)
			} else if n.orElse != nil {
				parts = append(parts, n.orElse)
			}
		}
		alternatives = alternatives || n.when != nil
	}
	return parts, alternatives
}

// pickAlternative leaves null until last, unless the value is to be minimal,
// when scalars come first.
func pickAlternative(options []*node, choice int, minimal bool) *node {
	late := func(n *node) int {
		if minimal && n.types&^typeScalar != 0 || !minimal && n.types == typeNull {
			return 1
		}
		return 0
	}
	sorted := slices.SortedStableFunc(slices.Values(options), func(a, b *node) int { return late(a) - late(b) })
	return sorted[choice%len(sorted)]
}

func (g *generator) candidate(parts []*node, at slot) (value, bool) {
	allowed, implied := typeAny, types(0)
	for _, n := range parts {
		if n.enums != nil {
			return g.option(n.enums[0].options, at)
		}
		allowed &= n.types
		implied |= n.impliedTypes()
	}
	if allowed&implied != 0 && allowed == typeAny && at.attempt < attempts/2 {
		allowed = implied
	}
	if at.minimal && allowed&typeNull != 0 && allowed&(typeObject|typeArray) != 0 && at.attempt == 0 {
		return "null", true
	}
	var kinds []types
	for _, t := range [...]types{typeString, typeObject, typeArray, typeNumber, typeBoolean, typeNull} {
		if allowed&t != 0 {
			kinds = append(kinds, t)
		}
	}
	if len(kinds) == 0 {
		return "", false
	}
	switch kinds[max(at.attempt-attempts/4, 0)%len(kinds)] {
	case typeObject:
		return g.object(parts, at)
	case typeArray:
		return g.array(parts, at)
	case typeString:
		return g.text(parts, at)
	case typeNumber:
		return g.number(parts, allowed&typeFraction == 0, at)
	case typeBoolean:
		return value(strconv.FormatBool(soundsBad(at.name) == g.Contrary == (at.attempt%2 == 0))), true
	}
	return "null", true
}

// impliedTypes are those that the node's keywords speak of.
func (n *node) impliedTypes() (t types) {
	if n.objects != nil {
		t |= typeObject
	}
	if n.arrays != nil {
		t |= typeArray
	}
	if n.strings != nil {
		t |= typeString
	}
	if n.numbers != nil {
		t |= typeNumber
	}
	return t
}

func (g *generator) array(parts []*node, at slot) (value, bool) {
	var rules []*arrayRules
	allowed, want, unique := anyCount(), 1, false
	if at.lists == 0 {
		want = usualItems
	}
	for _, n := range parts {
		if r := n.arrays; r != nil {
			rules = append(rules, r)
			allowed = allowed.intersect(r.length)
			want, unique = max(want, len(r.prefix)), unique || r.unique
			if r.contains != nil {
				allowed.min = max(allowed.min, r.contained.min)
			}
		}
	}
	if g.Nothing || at.minimal || at.attempt%2 == 1 || at.lists >= maxLists {
		want = 0
	}
	var items []string
	made := make(map[value]bool)
	for i := range allowed.clamp(want) {
		var schemas []*node
		for _, r := range rules {
			if n := r.item(i); n != nil {
				schemas = append(schemas, n)
			}
			if r.contains != nil && i < r.contained.min {
				schemas = append(schemas, r.contains)
			}
		}
		g.spend(len(rules))
		place := at.inner(at.name)
		place.nth, place.lists = at.nth*usualItems+i, at.lists+1
		item, ok := g.value(schemas, place)
		for ; ok && unique && made[item] && place.attempt <= i; item, ok = g.value(schemas, place) {
			place.attempt++
		}
		if !ok || unique && made[item] {
			break
		}
		made[item] = true
		items = append(items, string(item))
	}
	return value("[" + strings.Join(items, ",") + "]"), len(items) >= allowed.min
}

func (g *generator) object(parts []*node, at slot) (value, bool) {
	var rules []*objectRules
	size := anyCount()
	for _, n := range parts {
		if r := n.objects; r != nil {
			rules = append(rules, r)
			size = size.intersect(r.size)
			at.minimal = at.minimal || slices.Contains(g.open, r)
		}
	}
	g.open = append(g.open, rules...)
	defer func() { g.open = g.open[:len(g.open)-len(rules)] }()

	names, required := g.memberNames(parts, rules, size.min, at)
	spare := size.max - len(required)
	sparing := at.minimal || at.attempt%2 == 1
	var members []string
	for _, name := range names {
		needless := !required[name] && size.max-spare >= size.min
		if !required[name] && spare <= 0 || needless && sparing {
			continue
		}
		var schemas []*node
		for _, r := range rules {
			schemas = r.member(schemas, name, g.meter)
		}
		g.spend(len(rules) * (1 + len(g.open)/16))
		obstacle := g.obstacle
		val, ok := g.value(schemas, at.inner(name))
		switch {
		case ok && needless && !g.Contrary && val.is(typeString) && soundsLikeFailure(name):
			// Scripts take an optional "error" for a failure, whatever it says.
		case ok:
			members = append(members, string(quote(name)+":"+val))
			if !required[name] {
				spare--
			}
		case required[name]:
			return "", false
		default:
			g.obstacle = obstacle
		}
	}
	return value("{" + strings.Join(members, ",") + "}"), true
}

// memberNames lists the names that an object could have, at least atLeast of
// them if it can, and says which it must have.
func (g *generator) memberNames(parts []*node, rules []*objectRules, atLeast int, at slot) (names []string, required map[string]bool) {
	required = make(map[string]bool)
	listed := make(map[string]bool)
	add := func(name string) {
		if g.spend(1+len(name)/bytesPerStep) && !listed[name] {
			listed[name] = true
			names = append(names, name)
		}
	}
	require := func(r *objectRules) {
		for _, name := range r.required {
			add(name)
			required[name] = true
		}
	}
	var nameSchemas []*node
	for _, r := range rules {
		for _, p := range r.properties {
			add(p.name)
		}
		require(r)
		if r.names != nil {
			nameSchemas = append(nameSchemas, r.names)
		}
		if r.patterns != nil && r.additional != nil {
			nameSchemas = append(nameSchemas, &node{types: typeString, strings: &stringRules{length: anyCount(), pattern: r.patterns[0].pattern}})
		}
	}
	for _, n := range parts {
		for _, d := range n.dependents {
			if g.spend(1) && required[d.name] && d.schema.objects != nil {
				require(d.schema.objects)
			}
		}
	}
	for i := 0; len(names) < atLeast && i < 2*atLeast; i++ {
		place := at.inner(fmt.Sprint("key", i+1))
		place.nth, place.attempt = i, 0
		name, ok := g.value(append(nameSchemas, &node{types: typeString}), place)
		if !ok {
			break
		}
		add(name.text())
	}
	return names, required
}
