package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

const header = "\x00asm\x01\x00\x00\x00"

const (
	sectionCustom    = 0
	sectionType      = 1
	sectionImport    = 2
	sectionFunction  = 3
	sectionTable     = 4
	sectionMemory    = 5
	sectionGlobal    = 6
	sectionExport    = 7
	sectionElement   = 9
	sectionCode      = 10
	sectionData      = 11
	sectionDataCount = 12
)

const (
	i32 = 0x7f
	i64 = 0x7e
)

// maxTable bounds the switch that replaces the function table.
const maxTable = 1 << 16

// A signature lists value types, one byte each.
type signature struct{ params, results string }

type function struct {
	name  string // of an import, as module.field
	typ   uint32
	body  []byte // nil for an import
	sites []site
}

// module is what a C compiler's output consists of: imported functions, one
// memory, one constant table, and one global, the stack pointer.
type module struct {
	types     []signature
	functions []function
	table     []int // function indices, -1 where empty
	pages     uint32
	globals   int
	data      []Segment
}

func parse(wasm []byte) (*module, error) {
	rest, ok := bytes.CutPrefix(wasm, []byte(header))
	if !ok {
		return nil, errors.New("not a WebAssembly module")
	}
	m := &module{}
	for file := (reader{rest: rest}); len(file.rest) > 0; {
		id := file.byte()
		section := reader{rest: file.sized()}
		m.read(id, &section)
		if err := errors.Join(file.err, section.err); err != nil {
			return nil, fmt.Errorf("section %d: %w", id, err)
		}
	}
	if m.globals != 1 {
		return nil, fmt.Errorf("%w: any number of globals but one, the stack pointer", errors.ErrUnsupported)
	}
	for i, f := range m.functions {
		if f.name == "" && len(f.body) == 0 {
			return nil, fmt.Errorf("function %d has no body", i)
		}
	}
	return m, nil
}

func (m *module) read(id byte, r *reader) {
	switch id {
	case sectionCustom, sectionExport, sectionTable, sectionDataCount: // dropped
	case sectionType:
		r.each(func() {
			r.expect(0x60, "a type that is not a function's")
			m.types = append(m.types, signature{string(r.sized()), string(r.sized())})
		})
	case sectionImport:
		r.each(func() {
			name := string(r.sized()) + "." + string(r.sized())
			r.expect(0, "an import that is not a function")
			m.functions = append(m.functions, function{name: name, typ: r.index(len(m.types))})
		})
	case sectionFunction:
		r.each(func() { m.functions = append(m.functions, function{typ: r.index(len(m.types))}) })
	case sectionMemory:
		r.expect(1, "several memories")
		r.expect(0, "a memory with a maximum")
		m.pages = r.index(1 << 14)
	case sectionGlobal:
		r.each(func() {
			r.expect(i32, "a global that is not an i32")
			r.byte()
			r.constant()
			m.globals++
		})
	case sectionElement:
		r.each(func() { m.readElements(r) })
	case sectionCode:
		m.readBodies(r)
	case sectionData:
		r.each(func() {
			r.expect(0, "a passive data segment")
			s := Segment{Offset: r.constant(), Bytes: r.sized()}
			if uint64(s.Offset)+uint64(len(s.Bytes)) > uint64(m.pages)*PageSize {
				r.fail(errors.New("data lies outside the memory"))
			}
			m.data = append(m.data, s)
		})
	default:
		r.unsupported("this kind of section")
	}
}

func (m *module) readElements(r *reader) {
	r.expect(0, "a passive element segment")
	at := r.constant()
	r.each(func() {
		if at >= maxTable {
			r.unsupported("a table of over %d functions", maxTable)
			return
		}
		for len(m.table) <= int(at) {
			m.table = append(m.table, -1)
		}
		m.table[at] = int(r.index(len(m.functions)))
		at++
	})
}

func (m *module) typeOf(sig signature) uint32 {
	if i := slices.Index(m.types, sig); i >= 0 {
		return uint32(i)
	}
	m.types = append(m.types, sig)
	return uint32(len(m.types) - 1)
}

// add appends functions, which may call each other.
func (m *module) add(additions []Addition) (err error) {
	first := len(m.functions)
	for _, f := range additions {
		m.functions = append(m.functions, function{typ: m.typeOf(signature{f.Params, f.Results}), body: []byte(f.Body)})
	}
	for i := first; i < len(m.functions); i++ {
		if m.functions[i].sites, err = m.scan(m.functions[i].body); err != nil {
			return fmt.Errorf("function %d: %w", i, err)
		}
	}
	return nil
}

// prepend makes function f start with some more instructions.
func (m *module) prepend(f uint32, instructions string) (err error) {
	if int(f) >= len(m.functions) {
		return fmt.Errorf("there is no function %d", f)
	}
	target := &m.functions[f]
	r := reader{rest: target.body}
	r.skipLocals()
	target.body = slices.Concat(target.body[:len(target.body)-len(r.rest)], []byte(instructions), r.rest)
	target.sites, err = m.scan(target.body)
	return errors.Join(r.err, err)
}

func (m *module) readBodies(r *reader) {
	next := 0
	r.each(func() {
		for next < len(m.functions) && m.functions[next].name != "" {
			next++
		}
		if next == len(m.functions) {
			r.fail(errors.New("more bodies than functions"))
			return
		}
		f := &m.functions[next]
		f.body = r.sized()
		var err error
		if f.sites, err = m.scan(f.body); err != nil {
			r.fail(fmt.Errorf("function %d: %w", next, err))
		}
		next++
	})
}
