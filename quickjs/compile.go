package quickjs

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The body is declared in a block that throws the function before anything else
// can run. A body that closes the declaration early changes that function's
// source, and so is caught with one parse. The prefix shares the body's first
// line to keep line numbers true.
const (
	bodyBlock  = "{throw $body;"
	bodyPrefix = "async function $body(){"
	bodySuffix = "\n}"
)

// A Position is a place in a body, counted from 1.
type Position struct{ Unit, Line, Column int }

// A SyntaxError says why a body does not parse.
type SyntaxError struct {
	Message string
	Position
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// CompileBody parses text that must be the body of an async function by itself,
// and returns that function. Nothing in it runs. Unit tells this body from
// others in a [Position].
func (vm *VM) CompileBody(body string, unit int) (Value, error) {
	result, stoppedAt := vm.eval(bodyBlock+bodyPrefix+body+bodySuffix+"}", filename(unit))
	_, err := vm.outcome(result)
	thrown, ok := errors.AsType[*Exception](err)
	if !ok {
		return Undefined, cmp.Or(err, errBadPointer)
	}
	heap, object := vm.heap(), thrown.Value.address()
	if thrown.Value.tag() != tagObject {
		return Undefined, errBadPointer
	}
	if heap.class(object) == classError {
		defer vm.Free(thrown.Value)
		return Undefined, vm.syntaxError(thrown.Value, body, stoppedAt-len(bodyBlock+bodyPrefix))
	}
	parsed := int(heap.u32(heap.u32(object+objectBytecode)+bytecodeSourceLength)) - len(bodyPrefix)
	if parsed != len(body)+len(bodySuffix) {
		vm.Free(thrown.Value)
		return Undefined, &SyntaxError{"this } closes nothing", positionIn(body, parsed-1)}
	}
	return thrown.Value, nil
}

// CompileScoped is [VM.CompileBody], but returns a function that takes the
// values of some variables, and gives the async function that sees them.
func (vm *VM) CompileScoped(body string, unit int, variables string) (Value, error) {
	checked, err := vm.CompileBody(body, unit)
	if err != nil {
		return Undefined, err
	}
	vm.Free(checked)
	return vm.Eval("("+variables+")=>async function(){"+body+bodySuffix, filename(unit))
}

func (vm *VM) syntaxError(thrown Value, body string, offset int) error {
	v, err := vm.Property(thrown, "message")
	if err != nil {
		return err
	}
	defer vm.Free(v)
	message, _ := vm.String(v, 1000)
	if strings.HasPrefix(message, "unexpected token") && offset >= len(body) || offset > len(body)+len(bodySuffix) {
		message = "the script ends early, or its brackets do not match"
	}
	return &SyntaxError{message, positionIn(body, offset)}
}

func positionIn(body string, offset int) Position {
	before := body[:min(max(offset, 0), len(body))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return Position{Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(line)}
}

func filename(unit int) string { return "<script " + strconv.Itoa(unit) + ">" }

var frame = regexp.MustCompile(`<script (\d+)>:(\d+):(\d+)`)

// Locate finds the innermost frame of an error's stack that is in a body.
func Locate(stack string) (at Position, ok bool) {
	match := frame.FindStringSubmatch(stack)
	if match == nil {
		return at, false
	}
	for i, field := range []*int{&at.Unit, &at.Line, &at.Column} {
		*field, _ = strconv.Atoi(match[1+i])
	}
	if at.Line == 1 {
		at.Column = max(1, at.Column-len(bodyBlock+bodyPrefix))
	}
	return at, true
}
