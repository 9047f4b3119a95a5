package sandbox

// A Span is the part of a guest's memory from one address up to another.
type Span struct{ From, To uint32 }

// Suspend shrinks a guest that is between calls to the bytes in which it
// differs from its image. The next call wakes it, in another fresh runtime.
// Both take time in proportion to the size of the memory. Beyond what
// [Instance.Rest] gives back, the governor hears of neither.
//
// What is in the unused spans, which are in ascending order, is not kept.
func (i *Instance) Suspend(unused ...Span) {
	if i.Rest(); i.machine != nil && i.err == nil {
		i.patches = takePatches(i.memory, i.image.differences(i.memory.bytes, unused))
		i.release()
	}
}

// Truncate cuts the memory of a guest that is between calls down to a size, in whole
// WebAssembly pages, and returns the charge for the rest to the governor. The
// guest can grow again as before. A size that it cannot have stops it.
func (i *Instance) Truncate(size int) {
	if i.Wake(); i.err != nil {
		return
	}
	if size < i.image.size || size > i.size || size%PageSize != 0 {
		i.err = errBadSize
		return
	}
	// WebAssembly's memories cannot shrink, so a fresh runtime takes this one over.
	i.closeRuntime()
	i.memory.truncate(size)
	i.governor.Shrink(footprint(int64(i.size)) - footprint(int64(size)))
	i.size = size
	i.err = i.run(i.memory)
}
