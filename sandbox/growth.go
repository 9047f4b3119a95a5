package sandbox

import (
	"fmt"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/corral-run/corral/sandbox/internal/rewrite"
)

const (
	// stackBytes is the size of the C stack, in the guest's memory.
	stackBytes = 1 << 20
	// freeStack is the depth that is part of any instance's fixed cost.
	freeStack = 4 << 10
	// stackStep is how much more is granted at a time.
	stackStep = 2 << 10
	// deepStack is the depth, some 200 JavaScript calls, from which a refusal may be the stack's fault.
	deepStack = 64 << 10
	// stackMargin is for leaf functions, which use the stack without moving its pointer.
	stackMargin = 4 << 10
	// stackCost is the bytes charged for each byte of C stack. wazero keeps a
	// native stack up to 20 times larger on the Go heap. It grows by doubling, so
	// it can be half empty, and leaves as much again for the collector.
	stackCost = 80
)

// deepen hears that the C stack has passed its floor, and returns a new one.
func (i *Instance) deepen(stack []uint64) error {
	i.native.follow(i.frames[0].enter)
	depth := int64(i.image.stackTop) - int64(int32(stack[0]))
	if depth < 0 || depth > stackBytes-stackMargin {
		return ErrStack
	}
	if uint32(depth) > i.stackCharged {
		granted := min(uint32(depth)+stackStep, stackBytes-stackMargin)
		if err := i.governor.Grow(int64(granted-i.stackCharged) * stackCost); err != nil {
			if granted > deepStack && int(granted)*stackCost > i.Growth() {
				return fmt.Errorf("%w: %w", ErrStack, err)
			}
			return err
		}
		i.stackCharged = granted
	}
	stack[0] = uint64(i.image.stackTop - i.stackCharged)
	return nil
}

// Rest gives up the stacks of a guest that is between calls, if they have grown,
// and returns their charge to the governor.
func (i *Instance) Rest() {
	if i.stackCharged == freeStack || i.machine == nil || i.err != nil {
		return
	}
	i.dropNativeStacks()
	if i.stackCharged > shallowStack {
		i.image.dropDeepStack(i.memory)
	}
	i.module.ExportedGlobal(rewrite.Floor).(api.MutableGlobal).Set(uint64(i.image.stackTop - freeStack))
	i.governor.Shrink(int64(i.stackCharged-freeStack) * stackCost)
	i.stackCharged = freeStack
}

// allocator gives wazero the instance's memory.
type allocator struct{ *Instance }

func (a allocator) Allocate(_, _ uint64) experimental.LinearMemory { return a }

// Free does nothing: the instance releases the memory once wazero is done with it.
func (allocator) Free() {}

// Reallocate stops the guest where it may not grow. A refusal could be caught.
func (a allocator) Reallocate(size uint64) []byte {
	if size > uint64(a.size) {
		a.abortOn(a.governor.Grow(footprint(int64(size)) - footprint(int64(a.size))))
		if size > uint64(a.maxSize) {
			a.abortOn(ErrMemory)
		}
		a.size = int(size)
		a.memory.resize(a.size)
	}
	return a.memory.bytes[:size:size]
}
