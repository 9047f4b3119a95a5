package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/corral-run/corral/sandbox/internal/rewrite"
)

// An Instance is one running copy of an [Image]. Only one goroutine at a time
// may use it, and that includes Close: to stop it from outside, have its
// governor's Tick fail.
type Instance struct {
	image    *Image
	governor Governor
	imports  Imports
	ctx      context.Context // carries the instance to host functions

	size, maxSize int    // of the memory
	stackCharged  uint32 // the depth that the governor has been told of
	err           error  // why the guest can no longer run

	*machine         // nil while suspended
	patches  patches // while suspended: how the memory differs from the image
}

// machine is the part of an instance that suspending gives up.
type machine struct {
	memory  *memory
	runtime wazero.Runtime
	module  api.Module
	// An import may call back into the guest once, and needs its own native stack to do so.
	frames [2]frame
	depth  int
	native nativeStack // of the first frame
}

type frame struct {
	enter api.Function
	stack [1 + rewrite.MaxParams]uint64
}

var (
	errClosed  = errors.New("the instance is closed")
	errBadSize = errors.New("the guest's memory cannot be cut to that size")
	// wazero unwinds for this kind of panic without describing the stack.
	unwind = sys.NewExitError(1)
	// Nothing reads the random source, but wazero would seed one for each module.
	moduleConfig = wazero.NewModuleConfig().WithStartFunctions().WithRandSource(rand.Reader)
)

// Instantiate starts an instance whose memory may grow by up to maxGrowth
// bytes, as far as the governor allows. It must be closed.
func (img *Image) Instantiate(governor Governor, imports Imports, maxGrowth int64) (*Instance, error) {
	i := &Instance{
		image: img, governor: governor, imports: imports,
		size: img.size, maxSize: img.size + int(min(maxGrowth, MaxGrowth)), stackCharged: freeStack,
	}
	i.ctx = context.WithValue(context.Background(), instanceKey{}, i)
	if err := i.wake(); err != nil {
		return nil, err
	}
	return i, nil
}

func (i *Instance) wake() error {
	mem := i.image.acquire(i.maxSize)
	mem.resize(i.size)
	i.patches.apply(mem.bytes)
	i.patches.free()
	return i.run(mem)
}

// run builds the machine around a memory, in a runtime that nothing else has used.
func (i *Instance) run(mem *memory) error {
	m := &machine{memory: mem, runtime: wazero.NewRuntimeWithConfig(i.ctx, i.image.runtime)}
	i.machine = m
	_, err := m.runtime.InstantiateModule(i.ctx, i.image.host, moduleConfig)
	if err == nil {
		ctx := experimental.WithMemoryAllocator(i.ctx, allocator{i})
		m.module, err = m.runtime.InstantiateModule(ctx, i.image.guest, moduleConfig)
	}
	if err != nil {
		i.release()
		return fmt.Errorf("instantiating the guest: %w", err)
	}
	i.showMemory()
	return nil
}

// showMemory lets the guest reach all of the memory that has been paid for.
func (i *Instance) showMemory() {
	seen := i.module.Memory()
	seen.Grow((uint32(i.size) - seen.Size()) / rewrite.PageSize)
}

// Wake gives a suspended instance its memory back. If that fails, the next call says why.
func (i *Instance) Wake() {
	if i.machine == nil && i.err == nil {
		i.err = i.wake()
	}
}

// Call calls one of the entries, by its position in [Config]. An import may
// call it too, unless the import was itself reached that way. After an error
// the guest is beyond repair, and every later call gives the same error.
func (i *Instance) Call(entry int, args ...uint64) (uint64, error) {
	if i.Wake(); i.err == nil && i.depth == len(i.frames) {
		i.err = errors.New("the guest called the host from a callback")
	}
	if i.err != nil {
		return 0, i.err
	}
	f := &i.frames[i.depth]
	if f.enter == nil {
		f.enter = i.module.ExportedFunction(rewrite.Entry)
	}
	f.stack[0] = uint64(entry)
	copy(f.stack[1:], args)
	i.depth++
	err := f.enter.CallWithStack(i.ctx, f.stack[:])
	i.depth--
	if err != nil && i.err == nil {
		i.err = trapped(err)
	}
	return f.stack[0], i.err
}

// trapped keeps the first line of wazero's error; the rest is a stack trace.
func trapped(err error) error {
	what, _, _ := strings.Cut(err.Error(), "\n")
	if what == "stack overflow" {
		return ErrStack
	}
	return fmt.Errorf("the guest crashed: %s", what)
}

// abortOn stops the guest from within a host function, if err is not nil.
func (i *Instance) abortOn(err error) {
	if i.err == nil {
		i.err = err
	}
	if i.err != nil {
		panic(unwind)
	}
}

func (i *Instance) tick([]uint64) error { return i.governor.Tick() }

// Memory returns the guest's memory, or nil while it is suspended. The view is
// borrowed: any other method may move or unmap it.
func (i *Instance) Memory() []byte {
	if i.machine == nil {
		return nil
	}
	return i.memory.bytes
}

// StackTop returns the address from which the C stack of each call grows down.
func (i *Instance) StackTop() uint32 { return i.image.stackTop }

// Growth returns how much larger the memory is than the image's.
func (i *Instance) Growth() int { return i.size - i.image.size }

// Snapshot returns an image of the guest as it is now, between calls.
func (i *Instance) Snapshot() *Image {
	return newImage(i.image.module, i.Memory(), i.size)
}

// Close frees the instance. It is idempotent.
func (i *Instance) Close() {
	if i.machine != nil {
		i.release()
	}
	i.patches.free()
	i.err = errClosed
}

func (i *Instance) release() {
	i.closeRuntime()
	i.image.release(i.memory)
	i.machine = nil
}

func (i *Instance) closeRuntime() {
	_ = i.runtime.Close(i.ctx) // only closing files can fail, and there are none
	if i.stackCharged > freeStack {
		i.dropNativeStacks()
	}
}
