// Package rewrite turns a WebAssembly module compiled from C into one that the
// host can interrupt, bound and instantiate cheaply. In the result:
//
//   - Every loop, recursion and bulk memory operation burns fuel, and calls the
//     host's tick when it runs out.
//   - The C stack has a region of its own, and asks the host before it deepens.
//   - Imports that are not granted are functions that refuse.
//   - There is no data, no table, and one exported function.
package rewrite

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// What the rewritten module imports and exports.
const (
	HostModule = "host"
	Tick       = "tick"   // func()
	Deepen     = "deepen" // func(stackPointer i32) (floor i32)
	Entry      = "enter"  // func(entry i32, params ...i64) i64
	Floor      = "floor"  // a global: the address below which the stack calls Deepen
)

const (
	importTick = iota
	importDeepen
)

const (
	// PageSize is the unit in which a memory grows.
	PageSize = 64 << 10
	// MaxParams is the most parameters that an entry can have.
	MaxParams = 6
)

// Options says what to keep.
type Options struct {
	Granted    []string          // imports, as module.field, which is also their new name
	Entries    []uint32          // the functions that the host may call, by index
	Prologues  map[uint32]string // instructions to put at the start of functions
	Additions  []Addition        // numbered on from the module's functions
	StackPages uint32
	FreeStack  uint32 // bytes that may be used before the first call of Deepen
}

// An Addition is a function to add to the module, in the binary format.
type Addition struct{ Params, Results, Body string }

// A Segment is part of the initial memory.
type Segment struct {
	Offset uint32
	Bytes  []byte
}

// Output is a rewritten module.
type Output struct {
	Wasm []byte
	Data []Segment // for the host to put in place
	// The stack grows down from StackTop, where the initial memory ends.
	StackBottom, StackTop uint32
}

type rewriter struct {
	*module
	graph       callGraph
	index       []uint32 // the new index of each function
	output      []function
	dispatchers map[signature]uint32

	descend, copy, fill uint32
}

// Rewrite rewrites wasm. It checks only what it depends on: the result must
// still be validated, as any runtime does.
func Rewrite(wasm []byte, opts Options) (Output, error) {
	m, err := parse(wasm)
	if err != nil {
		return Output{}, err
	}
	if err := m.add(opts.Additions); err != nil {
		return Output{}, err
	}
	for f, instructions := range opts.Prologues {
		if err := m.prepend(f, instructions); err != nil {
			return Output{}, err
		}
	}
	w := &rewriter{module: m, graph: analyse(m), index: make([]uint32, len(m.functions)), dispatchers: map[signature]uint32{}}
	if err := w.number(opts.Granted); err != nil {
		return Output{}, err
	}
	w.descend = w.define(signature{}, descendBody())
	w.copy = w.define(signature{params: types(i32, i32, i32)}, copyBody())
	w.fill = w.define(signature{params: types(i32, i32, i32)}, fillBody())
	for i, f := range m.functions {
		if f.body != nil {
			metered := w.meter(uint32(i)) // may grow w.output
			w.output[w.index[i]].body = metered
		}
	}
	entry, err := w.entryPoint(opts.Entries)
	if err != nil {
		return Output{}, err
	}
	out := Output{Data: m.data, StackBottom: m.pages * PageSize, StackTop: (m.pages + opts.StackPages) * PageSize}
	out.Wasm = w.encode(entry, out.StackTop, opts.FreeStack)
	return out, nil
}

// number gives each function its new index. Imports must come first.
func (w *rewriter) number(granted []string) error {
	w.output = []function{
		importTick:   {name: Tick, typ: w.typeOf(signature{})},
		importDeepen: {name: Deepen, typ: w.typeOf(signature{types(i32), types(i32)})},
	}
	for _, name := range granted {
		i := slices.IndexFunc(w.functions, func(f function) bool { return f.name == name })
		if i < 0 {
			return fmt.Errorf("there is no import %s", name)
		}
		w.index[i] = uint32(len(w.output))
		w.output = append(w.output, w.functions[i])
	}
	for i, f := range w.functions {
		if w.index[i] == 0 { // not granted
			w.index[i] = w.define(w.types[f.typ], refusal(w.types[f.typ]))
		}
	}
	return nil
}

// refusal is the body of an import that was not granted.
func refusal(sig signature) code {
	const errnoBadDescriptor = 8 // also how WASI says that no directory is open
	if sig.results == types(i32) {
		return body().constant(errnoBadDescriptor).op(opEnd)
	}
	return body().op(opUnreachable, opEnd)
}

func (w *rewriter) define(sig signature, body code) uint32 {
	w.output = append(w.output, function{typ: w.typeOf(sig), body: body})
	return uint32(len(w.output) - 1)
}

func (w *rewriter) encode(entry, stackTop, freeStack uint32) []byte {
	var signatures, imports, declarations, globals code
	size := 0
	for _, f := range w.output {
		size += binary.MaxVarintLen32 + len(f.body)
	}
	bodies := make(code, 0, size)
	for _, sig := range w.types {
		signatures = signatures.op(0x60).name(sig.params).name(sig.results)
	}
	imported := 0
	for _, f := range w.output {
		if f.name != "" {
			imported++
			imports = imports.name(HostModule).name(f.name).op(0).u32(f.typ)
			continue
		}
		declarations = declarations.u32(f.typ)
		bodies = bodies.sized(f.body)
	}
	initial := []uint32{stackPointer: stackTop, stackFloor: stackTop - freeStack, fuel: fuelPerTick}
	for _, value := range initial {
		globals = globals.op(i32, 1).constant(int32(value)).op(opEnd)
	}
	return code(header).
		section(sectionType, len(w.types), signatures).
		section(sectionImport, imported, imports).
		section(sectionFunction, len(w.output)-imported, declarations).
		section(sectionMemory, 1, code{0}.u32(stackTop/PageSize)).
		section(sectionGlobal, len(initial), globals).
		section(sectionExport, 2, code{}.name(Entry).op(0).u32(entry).name(Floor).op(3).u32(stackFloor)).
		section(sectionCode, len(w.output)-imported, bodies)
}
