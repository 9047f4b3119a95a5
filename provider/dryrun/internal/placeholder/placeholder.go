// Package placeholder makes up the answers of a dry run from their schemas.
package placeholder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/internal/wtf8"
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

// For makes up a value that satisfies the schema, and is always the
// same for the same hints. It fails if a bounded search finds none.
func For(ctx context.Context, s *schema.Schema, hints Hints) ([]byte, error) {
	g := generator{Hints: hints, Meter: schema.NewMeter(ctx, s.Size()/16)}
	val, ok := g.value([]*schema.Node{s.Root()}, slot{})
	if g.Stopped != nil { // too much to make in full
		g.Meter = schema.NewMeter(ctx, s.Size()/16)
		val, ok = g.value([]*schema.Node{s.Root()}, slot{minimal: true})
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !ok || g.Stopped != nil:
		return nil, errors.New("found no value that satisfies the schema" + g.obstacle)
	}
	return []byte(val), nil
}

const (
	usualItems   = 2    // so that a fan-out over them shows
	attempts     = 8    // for each value
	maxLists     = 8    // one inside another, before they are left empty
	maxMadeDepth = 1024 // as deep as a schema can be
)

// A generator makes candidates, and keeps the first that validates.
type generator struct {
	Hints
	*schema.Meter
	open     []*schema.ObjectRules // of the objects being made
	obstacle string                // why the first value that could not be made failed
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
func (g *generator) value(schemas []*schema.Node, at slot) (schema.Value, bool) {
	mismatch := ""
	for last := at.attempt + attempts; at.attempt < last && at.depth < maxMadeDepth && g.Spend(8); at.attempt++ {
		parts, alternatives := g.flatten(schemas, at)
		if !alternatives && slices.ContainsFunc(parts, func(n *schema.Node) bool { return n.Types == 0 }) {
			break
		}
		last = max(last, min(widest(parts), 64))
		val, ok := g.candidate(parts, at)
		if !ok && !alternatives && at.attempt > 0 {
			break // a part cannot be made, even when little is asked of it
		}
		if ok {
			all := schema.Node{Types: schema.TypeAny, AllOf: schemas}
			why, valid := all.Check(val, g.Meter)
			if valid {
				return val, true
			}
			mismatch = cmp.Or(mismatch, why)
		}
	}
	if g.obstacle == "" && mismatch != "" {
		g.obstacle = ": " + strings.Replace(mismatch, "value", cmp.Or(schema.Clip(at.name, 60), "value"), 1)
	}
	return "", false
}

// widest is the most options that any one choice among parts has.
func widest(parts []*schema.Node) (n int) {
	for _, p := range parts {
		n = max(n, len(p.AnyOf), len(p.OneOf))
		for _, e := range p.Enums {
			n = max(n, len(e.Options))
		}
	}
	return n
}

// flatten lists the nodes to satisfy together, picking among alternatives by attempt.
func (g *generator) flatten(schemas []*schema.Node, at slot) (parts []*schema.Node, alternatives bool) {
	parts = slices.Clone(schemas)
	choice := at.attempt
	for i := 0; i < len(parts) && g.Spend(1+len(parts[i].AllOf)); i++ {
		n := parts[i]
		parts = append(parts, n.AllOf...)
		for _, options := range [...][]*schema.Node{n.AnyOf, n.OneOf} {
			if options != nil && g.Spend(len(options)) {
				parts = append(parts, pickAlternative(options, choice, at.minimal))
				alternatives = true
				choice /= len(options)
			}
		}
		if n.When != nil && at.attempt%4 >= 2 {
			if n.Then != nil && at.attempt%8 < 4 {
				parts = append(parts, n.When, n.Then)
			} else if n.Else != nil {
				parts = append(parts, n.Else)
			}
		}
		alternatives = alternatives || n.When != nil
	}
	return parts, alternatives
}

// pickAlternative leaves null until last, unless the value is to be minimal,
// when scalars come first.
func pickAlternative(options []*schema.Node, choice int, minimal bool) *schema.Node {
	late := func(n *schema.Node) int {
		if minimal && n.Types&^schema.TypeScalar != 0 || !minimal && n.Types == schema.TypeNull {
			return 1
		}
		return 0
	}
	sorted := slices.SortedStableFunc(slices.Values(options), func(a, b *schema.Node) int { return late(a) - late(b) })
	return sorted[choice%len(sorted)]
}

func (g *generator) candidate(parts []*schema.Node, at slot) (schema.Value, bool) {
	allowed, implied := schema.TypeAny, schema.Types(0)
	for _, n := range parts {
		if n.Enums != nil {
			return g.option(n.Enums[0].Options, at)
		}
		allowed &= n.Types
		implied |= impliedTypes(n)
	}
	if allowed&implied != 0 && allowed == schema.TypeAny && at.attempt < attempts/2 {
		allowed = implied
	}
	if at.minimal && allowed&schema.TypeNull != 0 && allowed&(schema.TypeObject|schema.TypeArray) != 0 && at.attempt == 0 {
		return "null", true
	}
	var kinds []schema.Types
	for _, t := range [...]schema.Types{schema.TypeString, schema.TypeObject, schema.TypeArray, schema.TypeNumber, schema.TypeBoolean, schema.TypeNull} {
		if allowed&t != 0 {
			kinds = append(kinds, t)
		}
	}
	if len(kinds) == 0 {
		return "", false
	}
	switch kinds[max(at.attempt-attempts/4, 0)%len(kinds)] {
	case schema.TypeObject:
		return g.object(parts, at)
	case schema.TypeArray:
		return g.array(parts, at)
	case schema.TypeString:
		return g.text(parts, at)
	case schema.TypeNumber:
		return g.number(parts, allowed&schema.TypeFraction == 0, at)
	case schema.TypeBoolean:
		return schema.Value(strconv.FormatBool(soundsBad(at.name) == g.Contrary == (at.attempt%2 == 0))), true
	}
	return "null", true
}

// impliedTypes are those that the node's keywords speak of.
func impliedTypes(n *schema.Node) (t schema.Types) {
	if n.Objects != nil {
		t |= schema.TypeObject
	}
	if n.Arrays != nil {
		t |= schema.TypeArray
	}
	if n.Strings != nil {
		t |= schema.TypeString
	}
	if n.Numbers != nil {
		t |= schema.TypeNumber
	}
	return t
}

func (g *generator) array(parts []*schema.Node, at slot) (schema.Value, bool) {
	var rules []*schema.ArrayRules
	allowed, want, unique := schema.AnyCount(), 1, false
	if at.lists == 0 {
		want = usualItems
	}
	for _, n := range parts {
		if r := n.Arrays; r != nil {
			rules = append(rules, r)
			allowed = allowed.Intersect(r.Length)
			want, unique = max(want, len(r.Prefix)), unique || r.Unique
			if r.Contains != nil {
				allowed.Min = max(allowed.Min, r.Contained.Min)
			}
		}
	}
	if g.Nothing || at.minimal || at.attempt%2 == 1 || at.lists >= maxLists {
		want = 0
	}
	var items []string
	made := make(map[schema.Value]bool)
	for i := range allowed.Clamp(want) {
		var schemas []*schema.Node
		for _, r := range rules {
			if n := r.Item(i); n != nil {
				schemas = append(schemas, n)
			}
			if r.Contains != nil && i < r.Contained.Min {
				schemas = append(schemas, r.Contains)
			}
		}
		g.Spend(len(rules))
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
	return schema.Value("[" + strings.Join(items, ",") + "]"), len(items) >= allowed.Min
}

func (g *generator) object(parts []*schema.Node, at slot) (schema.Value, bool) {
	var rules []*schema.ObjectRules
	size := schema.AnyCount()
	for _, n := range parts {
		if r := n.Objects; r != nil {
			rules = append(rules, r)
			size = size.Intersect(r.Size)
			at.minimal = at.minimal || slices.Contains(g.open, r)
		}
	}
	g.open = append(g.open, rules...)
	defer func() { g.open = g.open[:len(g.open)-len(rules)] }()

	names, required := g.memberNames(parts, rules, size.Min, at)
	spare := size.Max - len(required)
	sparing := at.minimal || at.attempt%2 == 1
	var members []string
	for _, name := range names {
		needless := !required[name] && size.Max-spare >= size.Min
		if !required[name] && spare <= 0 || needless && sparing {
			continue
		}
		var schemas []*schema.Node
		for _, r := range rules {
			schemas = r.Member(schemas, name, g.Meter)
		}
		g.Spend(len(rules) * (1 + len(g.open)/16))
		obstacle := g.obstacle
		val, ok := g.value(schemas, at.inner(name))
		switch {
		case ok && needless && !g.Contrary && val[0] == '"' && soundsLikeFailure(name):
			// Scripts take an optional "error" for a failure, whatever it says.
		case ok:
			members = append(members, string(schema.Quote(name)+":"+val))
			if !required[name] {
				spare--
			}
		case required[name]:
			return "", false
		default:
			g.obstacle = obstacle
		}
	}
	return schema.Value("{" + strings.Join(members, ",") + "}"), true
}

// memberNames lists the names that an object could have, at least atLeast of
// them if it can, and says which it must have.
func (g *generator) memberNames(parts []*schema.Node, rules []*schema.ObjectRules, atLeast int, at slot) (names []string, required map[string]bool) {
	required = make(map[string]bool)
	listed := make(map[string]bool)
	add := func(name string) {
		if g.Spend(1+len(name)/schema.BytesPerStep) && !listed[name] {
			listed[name] = true
			names = append(names, name)
		}
	}
	require := func(r *schema.ObjectRules) {
		for _, name := range r.Required {
			add(name)
			required[name] = true
		}
	}
	var nameSchemas []*schema.Node
	for _, r := range rules {
		for _, p := range r.Properties {
			add(p.Name)
		}
		require(r)
		if r.Names != nil {
			nameSchemas = append(nameSchemas, r.Names)
		}
		if r.Patterns != nil && r.Additional != nil {
			nameSchemas = append(nameSchemas, &schema.Node{Types: schema.TypeString, Strings: &schema.StringRules{Length: schema.AnyCount(), Pattern: r.Patterns[0].Pattern}})
		}
	}
	for _, n := range parts {
		for _, d := range n.Dependents {
			if g.Spend(1) && required[d.Name] && d.Schema.Objects != nil {
				require(d.Schema.Objects)
			}
		}
	}
	for i := 0; len(names) < atLeast && i < 2*atLeast; i++ {
		place := at.inner(fmt.Sprint("key", i+1))
		place.nth, place.attempt = i, 0
		name, ok := g.value(append(nameSchemas, &schema.Node{Types: schema.TypeString}), place)
		if !ok {
			break
		}
		add(wtf8.Unquote(string(name)))
	}
	return names, required
}
