package quickjs

import (
	"fmt"

	"github.com/corral-run/corral/sandbox"
)

// A VM is one JavaScript context in a sandbox of its own, for one goroutine at
// a time. Any error but an [*Exception], a [*SyntaxError] or one about a value
// is final: later calls return it too.
type VM struct {
	instance *sandbox.Instance
	governor sandbox.Governor
	host     HostFunc
	clock    Clock // or nil for the real one
	context  uint32
	err      error

	promises   Value  // see [VM.Promises]
	untrimmed  uint32 // how much more than usual may be free at the end of the heap
	rejections rejections
	rewriting  bool // the host is compiling a regular expression that it rewrote
}

// An Exception is a thrown value, which its receiver owns.
type Exception struct{ Value Value }

func (*Exception) Error() string { return "a JavaScript exception was thrown" }

// call calls the guest, and does nothing after an error.
func (vm *VM) call(function int, args ...uint64) uint64 {
	if vm.err != nil {
		return 0
	}
	result, err := vm.instance.Call(function, args...)
	if vm.err == nil {
		vm.err = err
	}
	return result
}

// outcome reads what a guest function returned.
func (vm *VM) outcome(result uint64) (Value, error) {
	if v := Value(result); vm.err == nil && v.tag() != tagException {
		return v, nil
	}
	thrown := Value(vm.call(fnGetException, uint64(vm.context)))
	if vm.err != nil {
		return Undefined, vm.err
	}
	return Undefined, &Exception{thrown}
}

// allocate returns n bytes of the guest's heap, and a view that is empty after an error.
func (vm *VM) allocate(n int) (uint64, []byte) { return vm.allocateWith(n, fnMalloc, uint64(n)) }

// allocateValue is allocate for what QuickJS will free, and so must count.
func (vm *VM) allocateValue(n int) (uint64, []byte) {
	return vm.allocateWith(n, fnReallocate, vm.runtime(), 0, uint64(n))
}

func (vm *VM) runtime() uint64 {
	vm.Wake()
	heap := vm.heap()
	return uint64(heap.u32(vm.context + contextRuntime))
}

func (vm *VM) allocateWith(n, function int, args ...uint64) (uint64, []byte) {
	if n > sandbox.MaxGrowth && vm.err == nil {
		vm.err = sandbox.ErrMemory
	}
	at := vm.call(function, args...)
	if at == 0 && vm.err == nil {
		vm.err = sandbox.ErrMemory
	}
	if vm.err != nil {
		return 0, nil
	}
	heap := vm.heap()
	view := heap.span(uint32(at), uint64(n))
	vm.err = heap.err
	return at, view
}

// stage copies texts, end to end, into one allocation.
func stage[Text string | []byte](vm *VM, texts ...Text) (at uint64, size int) {
	for _, text := range texts {
		size += len(text)
	}
	at, view := vm.allocate(size)
	for _, text := range texts {
		view = view[copy(view, text):]
	}
	return at, size
}

// Eval evaluates a script. It runs no pending jobs.
func (vm *VM) Eval(source, filename string) (Value, error) {
	result, _ := vm.eval(source, filename)
	return vm.outcome(result)
}

// eval also returns the offset in source at which a failed parse stopped.
func (vm *VM) eval(source, filename string) (result uint64, stoppedAt int) {
	at, _ := stage(vm, source, "\x00", filename, "\x00")
	defer vm.call(fnFree, at)
	size := uint64(len(source))
	result = vm.call(fnEval, uint64(vm.context), at, size, at+size+1, 0)
	heap := vm.heap()
	return result, int(heap.u32(vm.instance.StackTop()-evalLastToken)) - int(at)
}

// Call calls a function with a few arguments, and frees those. It runs no pending jobs.
func (vm *VM) Call(function Value, args ...Value) (Value, error) {
	vm.Wake()
	heap := vm.heap()
	for i, arg := range args {
		heap.setU64(callArguments+uint32(i)*valueSize, uint64(arg))
	}
	result, err := vm.outcome(vm.call(fnCall, uint64(vm.context), uint64(function), uint64(Undefined), uint64(len(args)), callArguments))
	for _, arg := range args {
		vm.Free(arg)
	}
	return result, err
}

// Property reads a property of an object.
func (vm *VM) Property(object Value, name string) (Value, error) {
	at, _ := stage(vm, name, "\x00")
	defer vm.call(fnFree, at)
	return vm.outcome(vm.call(fnGetPropertyStr, uint64(vm.context), uint64(object), at))
}

// Share returns another reference to a value.
func (vm *VM) Share(v Value) Value {
	if heap := vm.heap(); v.counted() {
		heap.setU32(v.address(), heap.references(v)+1)
	}
	return v
}

// Free gives up a value.
func (vm *VM) Free(v Value) {
	if v.counted() {
		vm.call(fnFreeValue, uint64(vm.context), uint64(v))
	}
}

// RunJobs runs pending jobs until none is left. What a job throws is dropped.
func (vm *VM) RunJobs() error {
	for vm.err == nil {
		heap := vm.heap()
		jobs := heap.u32(vm.context+contextRuntime) + runtimeJobs
		if heap.u32(jobs) == jobs {
			break
		}
		vm.call(fnRunJobs, uint64(vm.context))
		vm.Free(Value(vm.call(fnGetException, uint64(vm.context))))
		if vm.err == nil {
			vm.err = vm.governor.Tick() // a forged list would never empty
		}
	}
	return vm.err
}

// String returns a string value as WTF-8. If that is over limit bytes, it
// returns the start of it and [ErrTooLarge].
func (vm *VM) String(v Value, limit int) (string, error) {
	if !v.IsString() {
		return "", fmt.Errorf("%w: a string was expected", errBadPointer)
	}
	heap := vm.heap()
	var short [256]byte
	text := heap.appendString(short[:0], v.address(), limit+1)
	if len(text) > limit {
		return string(text[:limit]), ErrTooLarge
	}
	return string(text), heap.err
}

// SeedRandom sets the state of Math.random, which the snapshot shares.
func (vm *VM) SeedRandom(seed uint64) {
	vm.instance.Wake()
	heap := vm.heap()
	heap.setU64(vm.context+contextRandom, max(seed, 1)) // xorshift stays at zero
}

// Growth returns how many bytes the VM's heap has grown by.
func (vm *VM) Growth() int { return vm.instance.Growth() }

// Close frees the VM with all its values.
func (vm *VM) Close() { vm.instance.Close() }
