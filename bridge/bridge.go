// Package bridge is the world that a workflow script sees: the hooks, the host
// functions behind them, and the JSON boundary between the two.
//
// A [Script] runs only while one of its methods is being called, on the
// caller's goroutine. Each such step runs it until it has nothing left to do.
package bridge

import (
	_ "embed"
	"fmt"
	"sync"
	"time"

	"github.com/corral-run/corral/bridge/internal/builtins"
	"github.com/corral-run/corral/quickjs"
	"github.com/corral-run/corral/sandbox"
)

// A Host serves one script. An error from it stops the script for good, unless
// it is a [*Fault], which the script gets as an exception.
type Host interface {
	sandbox.Governor
	// Agent admits a call, whose answer is delivered under the id that it returns.
	// Options is a JSON value or nil. Unit is 0, or what [Script.Nest] was given.
	Agent(unit int, prompt string, options []byte) (id int, err error)
	// Workflow admits a call that is answered with [Script.Nest] or [Script.Reject].
	Workflow(name string, args []byte) (id int, err error)
	// Function admits a call of one of [Config.Functions]. Input is a JSON value or nil.
	Function(index int, input []byte) (id int, err error)
	// Ask admits a question. Options is a JSON value or nil.
	Ask(text string, options []byte) (id int, err error)
	// SetTimer admits a call that is answered after a delay, unless it is cleared.
	SetTimer(delay time.Duration) (id int, err error)
	ClearTimer(id int)
	Phase(unit int, title string) error
	Log(message string) error
	// Spent returns the tokens used so far.
	Spent() int64
	// Now returns the time, in milliseconds since 1970.
	Now() int64
}

// Errors that stop a script, besides its host's and its own.
var (
	ErrStack   = sandbox.ErrStack   // it recursed too deeply
	ErrMemory  = sandbox.ErrMemory  // its heap would pass [Config.MaxGrowth]
	ErrBadJSON = quickjs.ErrBadJSON // a value cannot enter it
)

// MaxGrowth is the most that a script's heap can grow by.
const MaxGrowth = sandbox.MaxGrowth

// The codes of the faults that this package finds.
const (
	codeScriptParse     = "SCRIPT_PARSE"
	codeScriptError     = "SCRIPT_ERROR"
	codeInvalidArgument = "INVALID_ARGUMENT"
	codeItemCap         = "ITEM_CAP"
	codeUnserializable  = "RESULT_UNSERIALIZABLE"
	codeOutputLimit     = "OUTPUT_LIMIT"
)

// A Fault is a contract error, or the script's own. One that comes out of a
// script has the guest's word for its code.
type Fault struct {
	Code    string
	Message string
	// At is where it arose. Its Line is 0 if that is unknown.
	At quickjs.Position
}

func (f *Fault) Error() string { return f.Code + ": " + f.Message }

func faultf(code, format string, args ...any) *Fault {
	return &Fault{Code: code, Message: fmt.Sprintf(format, args...)}
}

//go:embed hooks.js
var hooksSource string

// A World is the guest with the hooks installed, from which scripts start.
type World struct {
	snapshot *quickjs.Snapshot

	configure, offer, start, resolve, reject, nest quickjs.Value
}

var shared struct {
	sync.Once
	world *World
	err   error
}

// Load returns the process's one world. The first call builds it, through the
// cache of compiled code in cacheDir if that is set.
func Load(cacheDir string) (*World, error) {
	shared.Do(func() { shared.world, shared.err = build(cacheDir) })
	return shared.world, shared.err
}

func build(cacheDir string) (*World, error) {
	vm, err := quickjs.Boot(cacheDir)
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	w := &World{}
	if err := w.install(vm); err != nil {
		return nil, fmt.Errorf("installing the hooks: %w", err)
	}
	w.snapshot = vm.Snapshot()
	return w, nil
}

func (w *World) install(vm *quickjs.VM) error {
	host, err := vm.HostFunction()
	if err != nil {
		return err
	}
	// Each source is a function that takes the host function and the quick promises.
	run := func(source, filename string) (quickjs.Value, error) {
		install, err := vm.Eval(source, filename)
		if err != nil {
			return install, err
		}
		defer vm.Free(install)
		return vm.Call(install, vm.Share(host), vm.Promises())
	}
	if _, err := run(builtins.Stubs, "<built-ins>"); err != nil {
		return err
	}
	entries, err := run(hooksSource, "<hooks>")
	if err != nil {
		return err
	}
	for _, entry := range []struct {
		name  string
		value *quickjs.Value
	}{{"configure", &w.configure}, {"offer", &w.offer}, {"start", &w.start}, {"resolve", &w.resolve}, {"reject", &w.reject}, {"nest", &w.nest}} {
		if *entry.value, err = vm.Property(entries, entry.name); err != nil {
			return err
		}
	}
	return nil
}
