package rewrite

import "encoding/binary"

// code writes the WebAssembly binary format.
type code []byte

func (c code) op(ops ...byte) code   { return append(c, ops...) }
func (c code) u32(n uint32) code     { return binary.AppendUvarint(c, uint64(n)) }
func (c code) count(n int) code      { return c.u32(uint32(n)) }
func (c code) sized(b []byte) code   { return append(c.count(len(b)), b...) }
func (c code) name(s string) code    { return c.sized([]byte(s)) }
func (c code) call(f uint32) code    { return c.op(opCall).u32(f) }
func (c code) get(local int) code    { return c.op(opLocalGet).count(local) }
func (c code) set(local int) code    { return c.op(opLocalSet).count(local) }
func (c code) getGlobal(g byte) code { return c.op(opGlobalGet, g) }
func (c code) setGlobal(g byte) code { return c.op(opGlobalSet, g) }
func (c code) when() code            { return c.op(opIf, noResult) }
func (c code) section(id byte, n int, items code) code {
	count := code{}.count(n)
	return c.op(id).count(len(count) + len(items)).op(count...).op(items...)
}

func (c code) constant(n int32) code {
	c = c.op(opI32Const)
	for ; n < -0x40 || n >= 0x40; n >>= 7 {
		c = append(c, byte(n)|0x80)
	}
	return append(c, byte(n)&0x7f)
}

// body starts a function with no locals of its own.
func body() code { return code{0} }

// switchOn jumps, on the i32 that selector pushes, to the arm with that number.
// Each arm ends the function. A nil arm, or none, traps.
func (c code) switchOn(selector code, arms []code) code {
	var labels code
	var present []code
	for _, arm := range arms {
		if arm == nil {
			labels = labels.count(0)
			continue
		}
		present = append(present, arm)
		labels = labels.count(len(present))
	}
	for range len(present) + 1 {
		c = c.op(opBlock, noResult)
	}
	c = c.op(selector...).op(opBrTable).count(len(arms)).op(labels...).count(0)
	c = c.op(opEnd, opUnreachable)
	for _, arm := range present {
		c = c.op(opEnd).op(arm...).op(opReturn)
	}
	return c
}
