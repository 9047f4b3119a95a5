package quickjs

import (
	"slices"

	"github.com/corral-run/corral/sandbox"
)

// Rest gives up what an idle VM's stacks have grown by, and the end of its heap
// if much of that is free. See [sandbox.Instance.Rest].
func (vm *VM) Rest() {
	vm.instance.Rest()
	if vm.err == nil && vm.instance.Memory() != nil {
		vm.trim()
	}
}

// Growing again costs a fault for each page. So a VM that has been trimmed may keep
// twice as much the next time, within these bounds, and one that takes large answers
// in a loop soon stops paying for that.
const leastTrim, mostUntrimmed = 256 << 10, 4 << 20

// trim does what the allocator would if WebAssembly let it give memory back.
func (vm *VM) trim() {
	heap := vm.heap()
	top, topSize := heap.u32(mallocTop), heap.u32(mallocTopSize)
	cut := min((topSize-smallestChunk)/sandbox.PageSize*sandbox.PageSize, uint32(vm.Growth()))
	if cut < leastTrim+vm.untrimmed {
		return
	}
	heap.setU32(mallocTopSize, topSize-cut)
	heap.setU32(top+chunkHead, topSize-cut|chunkFollowsUsed)
	heap.setU32(top+topSize-cut+chunkHead, topFooter)
	for _, size := range []uint32{mallocSegment + segmentSize, mallocFootprint} {
		heap.setU32(size, heap.u32(size)-cut)
	}
	vm.instance.Truncate(len(heap.memory) - int(cut))
	vm.untrimmed = 2 * min(cut, mostUntrimmed/2)
}

// Collect frees the garbage that has cycles. It takes time in proportion to the number of objects.
func (vm *VM) Collect() error {
	vm.call(fnRunGC, vm.runtime())
	return vm.err
}

// Suspend shrinks an idle VM to the blocks of its heap that are in use, until it
// is next used. See [sandbox.Instance.Suspend].
func (vm *VM) Suspend() {
	heap := vm.heap()
	vm.instance.Suspend(heap.freeSpans()...)
}

// Wake undoes Suspend, as any use of the VM would.
func (vm *VM) Wake() { vm.instance.Wake() }

// freeSpans returns the insides of the allocator's free chunks. On a forged heap they
// are wrong, which harms only the guest, and the walk still moves forward and ends.
func (h *heap) freeSpans() (free []sandbox.Span) {
	// There are two segments, as the stack lies in the middle of the heap. The later comes first.
	for _, segment := range slices.Backward([]uint32{mallocSegment, h.u32(mallocSegment + segmentNext)}) {
		base := uint64(h.u32(segment + segmentBase))
		end := min(base+uint64(h.u32(segment+segmentSize)), uint64(len(h.memory)))
		for at := base + firstChunk; at+chunkHeader < end; {
			head := h.u32(uint32(at) + chunkHead)
			next := at + uint64(head&^chunkFlags)
			if next < at+smallestChunk || next > end {
				break
			}
			if head&chunkUsed == 0 && next > at+chunkHeader {
				free = append(free, sandbox.Span{From: uint32(at) + chunkHeader, To: uint32(next)})
			}
			at = next
		}
	}
	return free
}
