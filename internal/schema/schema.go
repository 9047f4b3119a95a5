// Package schema checks the JSON Schemas that scripts give, and agents' answers
// against them.
//
// Both are hostile and both are handled on the host, so every step is counted
// and can be cancelled. General validators offer neither, which is why this one
// exists; its tests compare it with one of them.
//
// Keywords of drafts 4 to 2020-12 are understood together, whatever $schema
// says. Unknown keywords, and format, are annotations.
package schema

import (
	"context"
	"errors"
	"fmt"
)

// Bounds on a schema.
const (
	maxBytes       = 1 << 20
	maxNesting     = 1024    // levels of JSON
	maxPlaces      = 100_000 // JSON values that are read, which leaves out annotations
	maxNodes       = 10_000  // subschemas, and those applied to any one value
	maxPatternSize = 50_000  // instructions, in all patterns together
)

// ErrTooCostly means that a value could not be checked within the allowance of
// work, which grows with the value's size.
var ErrTooCostly = errors.New("checking against the schema takes too much work; use fewer nested alternatives or simpler patterns")

// ErrNotJSON means that a value could not be read at all.
var ErrNotJSON = errors.New("the value is not JSON")

// A Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root *Node
	size int
}

// Compile reads any JSON Schema that describes an object and refers only to itself.
func Compile(raw []byte) (*Schema, error) { return compileWith(raw, (*compiler).compileRoot) }

// CompileAny is [Compile] for a schema of any kind of value.
func CompileAny(raw []byte) (*Schema, error) { return compileWith(raw, (*compiler).compileAnyRoot) }

func compileWith(raw []byte, compileRoot func(*compiler) *Node) (*Schema, error) {
	doc, err := readDocument(raw)
	if err != nil {
		return nil, err
	}
	c := newCompiler(doc)
	root := compileRoot(c)
	if err := doc.err(); err != nil {
		return nil, err
	}
	const nodeBytes, instructionBytes = 512, 48
	return &Schema{root, 4*len(raw) + nodeBytes*doc.nodes + instructionBytes*c.patternSize}, nil
}

// Root returns the compiled form, for those who make values where this package only checks them.
func (s *Schema) Root() *Node { return s.root }

// Size estimates the bytes of memory that s holds.
func (s *Schema) Size() int { return s.size }

// Validate checks JSON text, as JSON.parse would read it. The error lists the
// first few mismatches, or is [ErrNotJSON], [ErrTooCostly] or the cause of ctx.
func (s *Schema) Validate(ctx context.Context, text []byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.ValidatePolling(text, pollOf(ctx))
}

// ValidatePolling is [Schema.Validate] for a caller that rations the work. It
// calls poll about every 100 µs, and stops with its first error.
func (s *Schema) ValidatePolling(text []byte, poll func() error) error {
	val, err := parseValue(text)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotJSON, err)
	}
	v := validator{Meter: newMeter(poll, len(text)), wanted: maxMismatches}
	v.check(s.root, val, nil)
	return v.result()
}
