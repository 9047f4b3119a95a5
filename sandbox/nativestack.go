package sandbox

import (
	"reflect"

	"github.com/tetratelabs/wazero/api"
)

// largeNativeStack is the size from which a stack is worth a system call.
const largeNativeStack = 256 << 10

// nativeStack follows the stack that wazero keeps for a function, to give its
// pages back as soon as it is outgrown or its instance ends. Left to Go's
// collector, they would stay resident long after they had been refunded.
type nativeStack struct{ bytes []byte }

// follow notes the function's current stack, or with nil, that it has none.
func (s *nativeStack) follow(f api.Function) {
	current := stackOf(f)
	if len(current) != len(s.bytes) && len(s.bytes) >= largeNativeStack {
		discard(s.bytes)
	}
	s.bytes = current
}

// dropNativeStacks lets go of wazero's stacks. The next call makes a small one.
func (m *machine) dropNativeStacks() {
	m.native.follow(m.frames[0].enter)
	m.native.follow(nil)
	m.frames = [len(m.frames)]frame{}
}

// stackOf reads a private field of wazero's, and gives nil if that has changed.
func stackOf(f api.Function) []byte {
	engine := reflect.Indirect(reflect.ValueOf(f))
	if engine.Kind() != reflect.Struct || engine.Type().String() != "wazevo.callEngine" {
		return nil
	}
	if stack := engine.FieldByName("stack"); stack.IsValid() && stack.Type() == reflect.TypeFor[[]byte]() {
		return stack.Bytes()
	}
	return nil
}
