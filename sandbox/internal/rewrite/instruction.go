package rewrite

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

// A site is an instruction that the rewrite changes or adds to.
type site struct {
	start, end uint32 // in the function's body
	op         byte
	operand    uint32
}

// plainOperands has the number of LEB128 operands, plus one, of each instruction
// that is copied unread. It is an allow-list: an unknown one could run unmetered.
var plainOperands = func() (table [256]byte) {
	for _, op := range []byte{opUnreachable, opNop, opElse, opEnd, opReturn, opDrop, opSelect} {
		table[op] = 1
	}
	for op := opFirstNumeric; op <= opLastNumeric; op++ {
		table[op] = 1
	}
	for _, op := range []byte{opBlock, opIf, opBr, opBrIf, opLocalGet, opLocalSet, opLocalTee, opMemorySize, opMemoryGrow, opI32Const, opI64Const} {
		table[op] = 2
	}
	for op := opFirstAccess; op <= opLastAccess; op++ {
		table[op] = 3
	}
	return table
}()

// skipPlain returns the offset of the first instruction from at that is not
// plain, and the offset of the last but one before it.
func skipPlain(body []byte, at int) (next, lastButOne int) {
	last, lastButOne := at, at
	for at < len(body) {
		operands := plainOperands[body[at]]
		if operands == 0 {
			break
		}
		lastButOne, last = last, at
		for at++; operands > 1 && at < len(body); at++ {
			if body[at] < 0x80 {
				operands--
			}
		}
	}
	return at, lastButOne
}

func (r *reader) skipLocals() {
	r.each(func() {
		r.u32()
		r.byte()
	})
}

// scan finds the sites in a function's body. Indices are checked here because
// the rewrite adds functions and globals that the guest must not reach.
func (m *module) scan(body []byte) (sites []site, err error) {
	r := reader{rest: body}
	r.skipLocals()
	for r.err == nil {
		start, lastButOne := skipPlain(body, len(body)-len(r.rest))
		if r.rest = body[start:]; len(r.rest) == 0 {
			break
		}
		op := r.byte()
		operand, changes := m.operands(&r, op)
		if changes && (op != opGlobalSet || !isEpilogue(body[lastButOne:start])) {
			sites = append(sites, site{uint32(start), uint32(len(body) - len(r.rest)), op, operand})
		}
	}
	return sites, r.err
}

// isEpilogue recognises the adding of a positive constant, which needs no check of the stack.
func isEpilogue(code []byte) bool {
	r := reader{rest: code}
	return r.byte() == opI32Const && r.signed() > 0 && r.byte() == opI32Add
}

func (m *module) operands(r *reader, op byte) (first uint32, changes bool) {
	switch op {
	case opLoop:
		r.signed()
		return 0, true
	case opCall:
		return r.index(len(m.functions)), true
	case opCallIndirect:
		first = r.index(len(m.types))
		r.index(1) // the table
		return first, true
	case opGlobalGet, opGlobalSet:
		return r.index(m.globals), op == opGlobalSet
	case opBrTable:
		r.each(func() { r.u32() })
		r.u32()
	case opF32Const:
		r.bytes(4)
	case opF64Const:
		r.bytes(8)
	case opMisc:
		switch first = r.u32(); {
		case first == miscMemoryCopy:
			r.bytes(2)
		case first == miscMemoryFill:
			r.bytes(1)
		case first > miscLastTrunc:
			r.unsupported("instruction 0xfc %d", first)
		}
		return first, first > miscLastTrunc
	default:
		r.unsupported("instruction %#x", op)
	}
	return 0, false
}
