// Package sandbox runs a WebAssembly module compiled from C in isolation.
//
// [Compile] meters the module once and returns its initial [Image]. Each
// [Instance] of an image gets a fresh wazero runtime and a memory of its own,
// and can reach nothing but the imports that were granted: there is no WASI.
// Its [Governor] hears of all its work and growth, and may stop it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/corral-run/corral/sandbox/internal/rewrite"
)

// MaxGrowth is the most that an instance's memory can grow by. The stack
// checks compare addresses as signed numbers.
const MaxGrowth = 1<<31 - 64<<20

// PageSize is the unit in which a memory grows.
const PageSize = rewrite.PageSize

// ErrStack reports that the guest recursed too deeply.
var ErrStack = errors.New("the guest's stack is exhausted")

// ErrMemory reports that the guest's memory could not grow.
var ErrMemory = errors.New("the guest's memory is exhausted")

// A Governor rations what one instance uses. Its methods run on the goroutine
// that called the guest. An error stops the guest for good, uncatchably.
type Governor interface {
	// Tick is called after every few tens of microseconds of work. Go cannot
	// preempt guest code, so this is where other goroutines get their turn.
	Tick() error
	// Grow is called before the guest's memory or stacks take more bytes.
	Grow(bytes int64) error
	// Shrink is called when some of those bytes are given up early.
	Shrink(bytes int64)
}

// Imports answers the guest's calls of granted imports, which it gets by their
// position in [Config]. An error stops the guest as a [Governor]'s does.
type Imports func(which int, args []uint64) (uint64, error)

// Config describes a module.
type Config struct {
	Wasm []byte
	// Granted names the imports, as module.field, that reach the host. The
	// others refuse.
	Granted []string
	// Entries lists, by function index, what [Instance.Call] can call.
	Entries []uint32
	// Prologues amends a module that cannot be rebuilt: it has encoded
	// instructions to put at the start of functions. They are metered like the rest.
	Prologues map[uint32]string
	// Additions are functions for the prologues to call, numbered on from the module's own.
	Additions []Function
	// CacheDir, if set, keeps the metered module and its compiled code between processes.
	// It is made private to the user. A cache that is unusable or damaged only costs time.
	CacheDir string
}

// A Function is an encoded function: its Params and Results have a byte for
// each value type, and its Body is as in the code section.
type Function = rewrite.Addition

// module is compiled code, shared by every runtime that instantiates it.
type module struct {
	runtime     wazero.RuntimeConfig
	guest, host wazero.CompiledModule

	stackBottom, stackTop uint32
}

// Compile prepares a module for the life of the process.
func Compile(cfg Config) (*Image, error) {
	opts := rewrite.Options{
		Granted: cfg.Granted, Entries: cfg.Entries, Prologues: cfg.Prologues, Additions: cfg.Additions,
		StackPages: stackBytes / rewrite.PageSize, FreeStack: freeStack,
	}
	if img, err := compileCached(cfg.Wasm, opts, cfg.CacheDir); err == nil {
		return img, nil
	}
	p, err := meter(cfg.Wasm, opts)
	if err != nil {
		return nil, fmt.Errorf("metering the guest: %w", err)
	}
	img, err := p.compile(wazero.NewCompilationCache())
	if err != nil {
		return nil, fmt.Errorf("compiling the guest: %w", err)
	}
	return img, nil
}

// A program is a metered module, and its initial memory up to where the stack begins.
type program struct{ wasm, data []byte }

func meter(wasm []byte, opts rewrite.Options) (program, error) {
	out, err := rewrite.Rewrite(wasm, opts)
	data := make([]byte, out.StackBottom)
	for _, segment := range out.Data {
		copy(data[segment.Offset:], segment.Bytes)
	}
	return program{out.Wasm, data}, err
}

// compile builds the guest and its host module in one runtime, so that their
// type ids agree in every runtime that later instantiates them.
func (p program) compile(cache wazero.CompilationCache) (img *Image, err error) {
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	m := &module{
		runtime:     runtimeConfig().WithCompilationCache(cache).WithDebugInfoEnabled(false),
		stackBottom: uint32(len(p.data)), stackTop: uint32(len(p.data)) + stackBytes,
	}
	template := wazero.NewRuntimeWithConfig(ctx, m.runtime)
	if m.guest, err = template.CompileModule(ctx, p.wasm); err != nil {
		return nil, err
	}
	host := template.NewHostModuleBuilder(rewrite.HostModule)
	granted := 0
	for _, def := range m.guest.ImportedFunctions() {
		var f hostFunc
		_, name, _ := def.Import()
		switch name {
		case rewrite.Tick:
			f = (*Instance).tick
		case rewrite.Deepen:
			f = (*Instance).deepen
		default:
			f = grantedImport(granted, def)
			granted++
		}
		host.NewFunctionBuilder().WithGoFunction(f, def.ParamTypes(), def.ResultTypes()).Export(name)
	}
	if m.host, err = host.Compile(ctx); err != nil {
		return nil, err
	}
	return newImage(m, p.data, int(m.stackTop)), nil
}

// runtimeConfig picks wazero's compiler if that works here. Left to choose for
// itself, wazero would test the system again for every runtime.
func runtimeConfig() (cfg wazero.RuntimeConfig) {
	defer func() {
		if recover() != nil {
			cfg = wazero.NewRuntimeConfigInterpreter()
		}
	}()
	cfg, ctx := wazero.NewRuntimeConfigCompiler(), context.Background()
	_ = wazero.NewRuntimeWithConfig(ctx, cfg).Close(ctx)
	return cfg
}

// A hostFunc is shared by all instances, and finds its own in the context.
type hostFunc func(i *Instance, stack []uint64) error

type instanceKey struct{}

func (f hostFunc) Call(ctx context.Context, stack []uint64) {
	i := ctx.Value(instanceKey{}).(*Instance)
	i.abortOn(f(i, stack))
}

func grantedImport(which int, def api.FunctionDefinition) hostFunc {
	params, returns := len(def.ParamTypes()), len(def.ResultTypes()) > 0
	return func(i *Instance, stack []uint64) error {
		result, err := i.imports(which, stack[:params])
		if returns {
			stack[0] = result
		}
		return err
	}
}
