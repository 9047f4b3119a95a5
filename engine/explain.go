package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/corral-run/corral/bridge"
	"github.com/corral-run/corral/internal/fair"
)

func (c Code) catchable() bool {
	switch c {
	case ErrScriptParse, ErrInvalidArgument, ErrUnsupportedOption, ErrUnsupportedSchema,
		ErrAgentCap, ErrItemCap, ErrAgentStart, ErrAgentResult:
		return true
	}
	return false
}

// explain turns whatever stopped the script into a fault for its author.
func (r *Run) explain(err error) *Error {
	if err == nil {
		return nil
	}
	if errors.Is(err, bridge.ErrStack) {
		return Errorf(ErrStackLimit, "the script recursed or nested too deeply; look for a recursion that never ends, or use a loop")
	}
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault
	}
	if fault, ok := errors.AsType[*bridge.Fault](err); ok {
		return r.explainFault(fault)
	}
	const advice = "keep less, such as summaries instead of whole answers"
	switch {
	case errors.Is(err, fair.ErrRunMemory), errors.Is(err, bridge.ErrMemory):
		return Errorf(ErrMemoryLimit, "the script and its pending calls need over %d bytes of memory; %s", r.limits.Memory, advice)
	case errors.Is(err, fair.ErrTenantMemory), errors.Is(err, fair.ErrEngineMemory):
		return Errorf(ErrMemoryLimit, "%v; run fewer workflows at once, or %s", err, advice)
	case errors.Is(err, bridge.ErrBadJSON):
		return Errorf(ErrInvalidArgument, "a value cannot enter the script: %v", err)
	}
	return Errorf(ErrScript, "the script could not go on: %w", err)
}

func (r *Run) explainFault(f *bridge.Fault) *Error {
	fault := &Error{Code: Code(f.Code), Message: f.Message, Cause: r.guest.causes[f.Message]}
	if c := fault.Code; !c.catchable() && c != ErrResultUnserializable && c != ErrOutputLimit {
		fault.Code = ErrScript // the guest cannot claim a limit or a cancellation
	}
	if f.At.Line == 0 {
		return fault
	}
	column := 0
	if fault.Code == ErrScriptParse {
		column = f.At.Column
	}
	fault.Line, fault.Workflow = f.At.Line, r.guest.unitName(f.At.Unit)
	fault.Message = place(fault.Line, column, fault.Workflow) + ": " + fault.Message
	return fault
}

// unitName is the name of a saved workflow that the script called, or "" for the script itself.
func (g *guest) unitName(unit int) string {
	if 0 < unit && unit < len(g.units) {
		return clipTo(g.units[unit].name, 200)
	}
	return ""
}

func place(line, column int, workflow string) string {
	where := fmt.Sprintf("line %d", line)
	if column > 0 {
		where += fmt.Sprintf(", column %d", column)
	}
	if workflow != "" {
		where += fmt.Sprintf(" of the workflow %q", workflow)
	}
	return where
}

// contain calls the host's code, and turns a panic into an error. The script
// may get that error, so only the log says what was thrown.
func (r *Run) contain(what string, f func() error) (err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			r.engine.logger.Error(what+" panicked", "run", r.id, "panic", thrown, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s panicked; the host's log has the details", what)
		}
	}()
	return f()
}

// maxDetail bounds what is kept of a provider's message, and of a label.
const maxDetail = 2000

// clip returns a copy of the start of text, so that the rest can be freed.
func clip(text string) string { return clipTo(text, maxDetail) }

func clipTo(text string, bytes int) string {
	if len(text) <= bytes {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}
