// Package quickjs runs the QuickJS engine as a sandboxed guest.
//
// [Boot] gives a [VM] with the language's built-ins and nothing else. Prepare
// it, take a [Snapshot], and start any number of isolated VMs from that.
package quickjs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
	_ "unsafe" // for go:linkname

	_ "github.com/fastschema/qjs" // for its binary; its Go API is not a sandbox

	"github.com/corral-run/corral/sandbox"
)

//go:linkname guestWasm github.com/fastschema/qjs.wasmBytes
var guestWasm []byte

// The imports that are granted.
const (
	importHostFunction = iota
	importClock
)

func compile(cacheDir string) (*sandbox.Image, error) {
	if sum := sha256.Sum256(guestWasm); hex.EncodeToString(sum[:]) != guestSHA256 {
		return nil, errors.New("corral needs exactly github.com/fastschema/qjs v0.0.6, and this program has another version: pin it with a replace directive")
	}
	amended, err := amendments()
	if err != nil {
		return nil, fmt.Errorf("amending the guest: %w", err)
	}
	return sandbox.Compile(sandbox.Config{
		Wasm: guestWasm,
		Granted: []string{
			importHostFunction: "env.jsFunctionProxy",
			importClock:        "wasi_snapshot_preview1.clock_time_get",
		},
		Entries:   functionIndex,
		Prologues: amended.Prologues,
		Additions: amended.Additions,
		CacheDir:  cacheDir,
	})
}

// A HostFunc answers the guest's calls of the value that [VM.HostFunction]
// returns. The arguments are borrowed, and the result is given away. It may make
// values, but not run JavaScript. An error stops the guest uncatchably.
type HostFunc func(args [4]Value) (Value, error)

// A Clock tells the guest the time, in milliseconds since 1970.
type Clock interface{ Now() int64 }

// SetClock replaces the real clock.
func (vm *VM) SetClock(c Clock) { vm.clock = c }

func (vm *VM) now() int64 {
	if vm.clock == nil {
		return time.Now().UnixMilli()
	}
	return vm.clock.Now()
}

func (vm *VM) imported(which int, args []uint64) (uint64, error) {
	heap := vm.heap()
	if which == importClock { // (id, precision, *nanoseconds)
		heap.setU64(uint32(args[2]), uint64(vm.now()*1e6))
		return 0, heap.err
	}
	if argc := uint32(args[2]); argc < notices { // (ctx, this, argc, argv)
		result, err := vm.notice(argc, args[1], uint32(args[3]))
		return uint64(result), err
	}
	var values [4]Value
	for i := range values {
		values[i] = heap.value(uint32(args[3]) + uint32(i)*valueSize)
	}
	if heap.err != nil {
		return 0, heap.err
	}
	result, err := vm.host(values)
	return uint64(result), err
}

// Boot compiles the guest, through the cache in cacheDir if that is set, and
// returns an unmetered VM for trusted code to prepare.
func Boot(cacheDir string) (*VM, error) {
	image, err := compile(cacheDir)
	if err != nil {
		return nil, err
	}
	vm, err := bootWithAmbientModules(image)
	if err != nil {
		return nil, err
	}
	if vm.promises, err = vm.Eval(takePromises, "<boot>"); err == nil {
		err = vm.removeAmbient()
	}
	if err != nil {
		vm.Close()
		return nil, fmt.Errorf("booting the guest: %w", err)
	}
	return vm, nil
}

// firstCollection is the heap size at which cycles are first collected. The
// default is so near the snapshot's size that every run would start with that.
const firstCollection = 2 << 20

func bootWithAmbientModules(image *sandbox.Image) (*VM, error) {
	noHost := func([4]Value) (Value, error) { return Undefined, errors.New("the host was called while booting") }
	vm, err := (&Snapshot{image: image}).Start(unmetered{}, noHost, 16<<20)
	if err != nil {
		return nil, err
	}
	runtime := vm.call(fnNewQJS, 0, 0, 0, firstCollection)
	vm.context = uint32(vm.call(fnGetContext, runtime))
	if vm.err != nil {
		vm.Close()
		return nil, fmt.Errorf("booting the guest: %w", vm.err)
	}
	return vm, nil
}

type unmetered struct{}

func (unmetered) Tick() error      { return nil }
func (unmetered) Grow(int64) error { return nil }
func (unmetered) Shrink(int64)     {}

// ambientGlobals are what the binary adds to the language. Atomics can block,
// and the origin of performance would be the snapshot's.
const ambientGlobals = `std os bjson print console scriptArgs gc navigator QJS_PROXY_VALUE performance
	setTimeout setInterval clearTimeout clearInterval queueMicrotask DOMException Atomics`

func (vm *VM) removeAmbient() error {
	_, err := vm.Eval("`"+ambientGlobals+"`.split(/\\s+/).forEach((name) => delete globalThis[name])", "<boot>")
	// With its list of loaded modules empty, an import goes to the loader, which has no files.
	heap, list := vm.heap(), vm.context+contextModules
	heap.setU64(list, uint64(list)<<32|uint64(list))
	return errors.Join(err, heap.err)
}

// HostFunction returns a function that calls the VM's [HostFunc], and must be
// given four arguments. It is for use before any untrusted code has run.
func (vm *VM) HostFunction() (Value, error) {
	// The binary offers the native function only inside a slow wrapper, which
	// gives it away by calling it through Function.prototype.call.
	unwrap, err := vm.Eval(`(wrapper) => {
		const { call } = Function.prototype
		Function.prototype.call = function () { return this }
		try { return wrapper() } finally { Function.prototype.call = call }
	}`, "<boot>")
	if err != nil {
		return Undefined, err
	}
	defer vm.Free(unwrap)
	return vm.Call(unwrap, Value(vm.call(fnCreateFunctionProxy, uint64(vm.context), 0, 0, 0)))
}

// A Snapshot is the state of a prepared VM. The values that it held are valid
// in every VM that starts from it. It is safe for concurrent use.
type Snapshot struct {
	image   *sandbox.Image
	context uint32
}

// Snapshot captures the VM.
func (vm *VM) Snapshot() *Snapshot {
	// A collection reorders the list of objects. After this one, a run's own leave the
	// snapshot's objects as they are, and so add little to what it keeps when suspended.
	_ = vm.Collect() // nothing limits a VM that is being prepared
	return &Snapshot{vm.instance.Snapshot(), vm.context}
}

// Start returns a fresh VM, whose heap can grow by up to maxGrowth bytes. Call
// [VM.SeedRandom] before running anything.
func (s *Snapshot) Start(governor sandbox.Governor, host HostFunc, maxGrowth int64) (vm *VM, err error) {
	vm = &VM{context: s.context, governor: governor, host: host}
	if vm.instance, err = s.image.Instantiate(governor, vm.imported, maxGrowth); err != nil {
		return nil, err
	}
	return vm, nil
}
