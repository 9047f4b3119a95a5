package rewrite

// The rewritten module's globals.
const (
	stackPointer = iota
	stackFloor   // the stack may reach this far without asking the host
	fuel         // work left until the next tick
)

const (
	// fuelPerTick is some tens of microseconds of work.
	fuelPerTick = 1 << 15
	// A bulk operation burns one unit per 1<<bulkShift bytes, and is cut into
	// chunks of one tick each: even in fresh pages, none takes long.
	bulkShift = 2
	bulkChunk = fuelPerTick << bulkShift
	// guardFrame is what a recursive call takes from the C stack, so that its
	// depth bounds the native stack even where the function keeps nothing there.
	guardFrame = 16
)

// burn spends the amount of fuel that cost pushes, and ticks if none is left.
func (c code) burn(cost code) code {
	c = c.getGlobal(fuel).op(cost...).op(opI32Sub).setGlobal(fuel)
	c = c.getGlobal(fuel).constant(0).op(opI32LtS).when()
	return c.call(importTick).constant(fuelPerTick).setGlobal(fuel).op(opEnd)
}

var one = code{}.constant(1)

// checkStack asks the host for more stack once the pointer is below the floor.
// The comparison is signed, as a large alloca can take the pointer below zero.
func (c code) checkStack() code {
	c = c.getGlobal(stackPointer).getGlobal(stackFloor).op(opI32LtS).when()
	return c.getGlobal(stackPointer).call(importDeepen).setGlobal(stackFloor).op(opEnd)
}

func (c code) moveStack(by int32) code {
	return c.getGlobal(stackPointer).constant(by).op(opI32Add).setGlobal(stackPointer)
}

func (w *rewriter) guardedCall(c code, callee uint32) code {
	return c.call(w.descend).call(w.index[callee]).moveStack(guardFrame)
}

func descendBody() code {
	return body().moveStack(-guardFrame).checkStack().burn(one).op(opEnd)
}

// meter returns the body of function f with its checks in place.
func (w *rewriter) meter(f uint32) code {
	original, copied := w.functions[f].body, uint32(0)
	c := make(code, 0, len(original)*5/4)
	for _, s := range w.functions[f].sites {
		c, copied = c.op(original[copied:s.start]...), s.end
		switch {
		case s.op == opLoop:
			c = c.op(original[s.start:s.end]...).burn(one)
		case s.op == opGlobalSet:
			c = c.setGlobal(stackPointer).checkStack()
		case s.op == opCall && w.graph.closesCycle[edge{f, s.operand}]:
			c = w.guardedCall(c, s.operand)
		case s.op == opCall:
			c = c.call(w.index[s.operand])
		case s.op == opCallIndirect:
			c = c.call(w.dispatcher(w.types[s.operand]))
		case s.operand == miscMemoryCopy:
			c = c.call(w.copy)
		case s.operand == miscMemoryFill:
			c = c.call(w.fill)
		}
	}
	return c.op(original[copied:]...)
}

// The parameters of memory.copy and memory.fill.
const (
	bulkTo = iota
	bulkFrom
	bulkLength
)

var (
	memoryCopy = code{opMisc, miscMemoryCopy, 0, 0}
	memoryFill = code{opMisc, miscMemoryFill, 0}
)

func (c code) add(local int, n int32) code {
	return c.get(local).constant(n).op(opI32Add).set(local)
}

// bulkBody runs step while more than a chunk is left, and then finishes with op.
func bulkBody(op, step code) code {
	c := body().op(opLoop, noResult).get(bulkLength).constant(bulkChunk).op(opI32GtU).when()
	c = c.add(bulkLength, -bulkChunk).op(step...).call(importTick).op(opBr, 1, opEnd, opEnd)
	c = c.get(bulkTo).get(bulkFrom).get(bulkLength).op(op...)
	return c.burn(code{}.get(bulkLength).constant(bulkShift).op(opI32ShrU)).op(opEnd)
}

func firstChunk(op code) code {
	return code{}.get(bulkTo).get(bulkFrom).constant(bulkChunk).op(op...).add(bulkTo, bulkChunk)
}

func fillBody() code { return bulkBody(memoryFill, firstChunk(memoryFill)) }

// copyBody starts from the far end when copying upwards, as the ranges may overlap.
func copyBody() code {
	step := code{}.get(bulkTo).get(bulkFrom).op(opI32GtU).when()
	step = step.get(bulkTo).get(bulkLength).op(opI32Add).get(bulkFrom).get(bulkLength).op(opI32Add)
	step = step.constant(bulkChunk).op(memoryCopy...)
	step = step.op(opElse).op(firstChunk(memoryCopy)...).add(bulkFrom, bulkChunk).op(opEnd)
	return bulkBody(memoryCopy, step)
}
