package bridge

import (
	"errors"
	"fmt"

	"github.com/corral-run/corral/bridge/internal/builtins"
	"github.com/corral-run/corral/quickjs"
)

// The operations of the one host function, in the order of hooks.js.
const (
	opAgent = iota
	opPhase
	opLog
	opItems
	opWorkflow
	opSpent
	opReturn
	opThrow
	opLost
	opFunction
	opSetTimer
	opClearTimer
	opAsk
)

// maxMessage bounds the text of what a script throws.
const maxMessage = 8 << 10

// errComputed asks the hooks for a copy of a value without getters or proxies.
var errComputed = errors.New("the value cannot be read without running code")

// A request is one call of the host function. The hooks make well-formed ones,
// but nothing here depends on that.
type request struct {
	*Script
	op      int
	copied  bool // the value is already the hooks' copy
	a, b, c quickjs.Value
}

func (s *Script) hostCall(args [4]quickjs.Value) (quickjs.Value, error) {
	r := request{Script: s, op: integer(args[0]), a: args[1], b: args[2], c: args[3]}
	if s.ended != nil && r.op != opLost && r.op < builtins.FirstOp {
		return quickjs.Undefined, s.ended
	}
	// A call can cost the host far more than the fuel that it burns in the guest.
	if err := (governor{s.host, s}).Tick(); err != nil {
		return quickjs.Undefined, err
	}
	if r.op >= builtins.FirstOp {
		return s.builtins.Serve(s.vm, r.op, r.a, r.b, r.c)
	}
	if r.op < 0 {
		r.op, r.copied = ^r.op, true
	}
	n, err := r.serve()
	if err == nil {
		return quickjs.Int(n), nil
	}
	if errors.Is(err, errComputed) {
		return quickjs.False, nil
	}
	if fault, ok := errors.AsType[*Fault](err); ok && r.op != opReturn && fault.Code != codeOutputLimit {
		return s.refusal(fault)
	}
	return quickjs.Undefined, err
}

func (r request) serve() (int64, error) {
	switch r.op {
	case opAgent:
		return r.agent()
	case opPhase:
		title, err := r.name(r.a, "phase()", "title")
		if err != nil {
			return 0, err
		}
		return 0, r.host.Phase(integer(r.b), title)
	case opLog:
		if !r.a.IsString() {
			return 0, faultf(codeInvalidArgument, "log() takes a string as its message; use JSON.stringify for anything else")
		}
		message, err := r.text(r.a, "message")
		if err != nil {
			return 0, err
		}
		return 0, r.host.Log(message)
	case opItems:
		return 0, r.items()
	case opWorkflow:
		return r.workflow()
	case opFunction:
		return r.function()
	case opAsk:
		return r.ask()
	case opSetTimer:
		return r.setTimer()
	case opClearTimer:
		r.host.ClearTimer(integer(r.a))
		return 0, nil
	case opSpent:
		return r.host.Spent(), nil
	case opReturn:
		return 0, r.returned()
	case opThrow:
		r.threw()
		return 0, nil
	case opLost:
		r.lostItem()
		return 0, nil
	}
	return 0, fmt.Errorf("the guest asked for operation %d, which does not exist", r.op)
}

func (r request) items() error {
	if n, _ := r.a.Number(); n > float64(r.cfg.MaxItems) {
		hook, _ := r.vm.String(r.b, 20)
		return faultf(codeItemCap, "%s was given %.0f items, and takes at most %d in one call; work in batches", hook, n, r.cfg.MaxItems)
	}
	return nil
}

func (r request) returned() (err error) {
	r.result, err = r.json("result", codeUnserializable, quickjs.JSONOptions{Limit: r.cfg.OutputBytes, UndefinedDepth: r.undefinedDepth(0), Lossy: r.cfg.DropUndefined})
	if err == nil {
		r.ended = errReturned
	}
	return err
}

func (r request) threw() {
	fault := &Fault{Code: codeScriptError}
	var err error
	if fault.Message, err = r.vm.String(r.a, maxMessage); errors.Is(err, quickjs.ErrTooLarge) {
		fault.Message += "… (cut short)"
	}
	stack, _ := r.vm.String(r.b, maxMessage)
	fault.At, _ = quickjs.Locate(stack)
	if r.c.IsString() {
		fault.Code, _ = r.vm.String(r.c, 40)
	}
	r.ended = fault
}

// name reads an argument that must be a string with something in it.
func (r request) name(v quickjs.Value, hook, what string) (string, error) {
	if v.IsString() {
		if text, err := r.text(v, what); text != "" || err != nil {
			return text, err
		}
	}
	return "", faultf(codeInvalidArgument, "%s takes a non-empty string as its %s", hook, what)
}

func (r request) text(v quickjs.Value, what string) (string, error) {
	text, err := r.vm.String(v, r.cfg.OutputBytes)
	if errors.Is(err, quickjs.ErrTooLarge) {
		return "", r.tooLarge(what)
	}
	return text, err
}

func (r request) optionalJSON(what string, opts quickjs.JSONOptions) ([]byte, error) {
	if r.a == quickjs.Undefined {
		return nil, nil
	}
	return r.json(what, codeInvalidArgument, opts)
}

// json reads the request's value, or refuses it with the given code.
func (r request) json(what, code string, opts quickjs.JSONOptions) ([]byte, error) {
	json, err := r.vm.ToJSON(r.a, opts)
	if errors.Is(err, quickjs.ErrTooLarge) {
		return nil, r.tooLarge(what)
	}
	notJSON, ok := errors.AsType[*quickjs.NotJSONError](err)
	switch {
	case !ok:
		return json, err
	case notJSON.Computed && !r.copied:
		return nil, errComputed
	}
	return nil, faultf(code, "the %s must be plain JSON, but %v; use only objects, arrays, strings, finite numbers, booleans and null", what, notJSON)
}

func (r request) tooLarge(what string) error {
	return faultf(codeOutputLimit, "the %s would be over the limit of %d bytes; pass less, such as a summary or the path of a file", what, r.cfg.OutputBytes)
}

func integer(v quickjs.Value) int {
	n, _ := v.Number()
	return int(int32(n))
}
