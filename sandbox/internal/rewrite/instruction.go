package rewrite

import "iter"

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opFirstAccess  = 0x28 // i32.load
	opLastAccess   = 0x3e // i64.store32
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45 // i32.eqz
	opI32LtS       = 0x48
	opI32GtU       = 0x4b
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opI32WrapI64   = 0xa7
	opI64ExtendU   = 0xad
	opLastNumeric  = 0xc4 // i64.extend32_s
	opMisc         = 0xfc

	// The operands of opMisc.
	miscLastTrunc  = 7
	miscMemoryCopy = 10
	miscMemoryFill = 11

	noResult = 0x40 // a block type
)

type instruction struct {
	op      byte
	operand int64  // the first, where the rewrite needs it
	raw     []byte // the whole encoding
}

// locals reads the declarations that open a function's body, and returns their encoding.
func (r *reader) locals() []byte {
	start := r.rest
	r.each(func() {
		r.u32()
		r.byte()
	})
	return start[:len(start)-len(r.rest)]
}

// instructions reads the rest of a body. It is an allow-list: an instruction
// that it does not know could run unmetered. Indices are checked here because
// the rewrite adds functions and a global that the guest must not reach.
func (r *reader) instructions(m *module) iter.Seq[instruction] {
	return func(yield func(instruction) bool) {
		for len(r.rest) > 0 {
			start := r.rest
			op := r.byte()
			operand := r.operands(m, op)
			if r.err != nil || !yield(instruction{op, operand, start[:len(start)-len(r.rest)]}) {
				return
			}
		}
	}
}

func (r *reader) operands(m *module, op byte) (first int64) {
	switch op {
	case opUnreachable, opNop, opElse, opEnd, opReturn, opDrop, opSelect:
	case opBlock, opLoop, opIf, opI32Const, opI64Const:
		return r.signed()
	case opBr, opBrIf, opLocalGet, opLocalSet, opLocalTee, opMemorySize, opMemoryGrow:
		r.u32()
	case opBrTable:
		r.each(func() { r.u32() })
		r.u32()
	case opCall:
		return int64(r.index(len(m.functions)))
	case opCallIndirect:
		first = int64(r.index(len(m.types)))
		r.index(1) // the table
	case opGlobalGet, opGlobalSet:
		r.index(m.globals)
	case opF32Const:
		r.bytes(4)
	case opF64Const:
		r.bytes(8)
	case opMisc:
		switch first = int64(r.u32()); {
		case first == miscMemoryCopy:
			r.bytes(2)
		case first == miscMemoryFill:
			r.bytes(1)
		case first > miscLastTrunc:
			r.unsupported("instruction 0xfc %d", first)
		}
	default:
		switch {
		case opFirstAccess <= op && op <= opLastAccess:
			r.u32()
			r.u32()
		case op < opFirstNumeric || op > opLastNumeric:
			r.unsupported("instruction %#x", op)
		}
	}
	return first
}
