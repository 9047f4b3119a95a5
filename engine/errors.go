package engine

import (
	"errors"
	"fmt"
)

// A Code names a kind of fault. Codes are targets for [errors.Is].
type Code string

// Faults that refuse a request, or that a script may catch.
const (
	ErrScriptParse       Code = "SCRIPT_PARSE"
	ErrMetaInvalid       Code = "META_INVALID"
	ErrInvalidArgument   Code = "INVALID_ARGUMENT"
	ErrUnsupportedOption Code = "UNSUPPORTED_OPTION"
	ErrUnsupportedSchema Code = "UNSUPPORTED_SCHEMA"
	ErrAgentCap          Code = "AGENT_CAP"
	ErrItemCap           Code = "ITEM_CAP"
	ErrAgentStart        Code = "AGENT_START"
	ErrAgentResult       Code = "AGENT_RESULT"
	ErrOverloaded        Code = "OVERLOADED"
)

// Faults that end a run whatever the script does.
const (
	ErrScript               Code = "SCRIPT_ERROR"
	ErrResultUnserializable Code = "RESULT_UNSERIALIZABLE"
	ErrCancelled            Code = "CANCELLED"
	ErrCPULimit             Code = "CPU_LIMIT"
	ErrMemoryLimit          Code = "MEMORY_LIMIT"
	ErrStackLimit           Code = "STACK_LIMIT"
	ErrOutputLimit          Code = "OUTPUT_LIMIT"
	ErrDeadlock             Code = "DEADLOCK"
	ErrTokenBudget          Code = "TOKEN_BUDGET"
	ErrInterrupted          Code = "INTERRUPTED"
	ErrUsageLimit           Code = "USAGE_LIMIT"
)

func (c Code) Error() string { return string(c) }

// ErrClosed is the cause of the OVERLOADED refusal from a closed engine.
var ErrClosed = errors.New("the engine is closed")

// ErrProviderUnusable marks a provider's error as one that every other child
// would meet too, such as a rejected key. It ends the run at once, even if the
// script would catch it.
var ErrProviderUnusable = errors.New("the provider cannot be used")

// Error is a refused request or a failed run. Its message is written for the
// model that has to fix the script, and may quote hostile text.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Line, unless it is 0, is where the fault arose: in the script, or else in
	// the saved workflow that Workflow names. The message says so too.
	Line     int    `json:"line,omitzero"`
	Workflow string `json:"workflow,omitzero"`
	// Cause is the Go error behind it, if any.
	Cause error `json:"-"`
}

// Errorf returns an [*Error] whose cause is the operand of a %w verb, if any.
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), Cause: errors.Unwrap(err)}
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Is reports whether target is the error's code.
func (e *Error) Is(target error) bool { return target == e.Code }

func (e *Error) Unwrap() error { return e.Cause }
