package rewrite

import (
	"fmt"
	"slices"
	"strings"
)

// dispatcher returns the function that stands in for call_indirect of one
// signature. With those there is no table, which wazero would otherwise
// rebuild, entry by entry, for every instance.
func (w *rewriter) dispatcher(sig signature) uint32 {
	if f, ok := w.dispatchers[sig]; ok {
		return f
	}
	arms := make([]code, len(w.table))
	for slot, f := range w.table {
		if f < 0 || w.types[w.functions[f].typ] != sig {
			continue
		}
		for param := range len(sig.params) {
			arms[slot] = arms[slot].get(param)
		}
		if w.graph.callsIndirectly[f] {
			arms[slot] = w.guardedCall(arms[slot], uint32(f))
		} else {
			arms[slot] = arms[slot].call(w.index[f])
		}
	}
	for len(arms) > 0 && arms[len(arms)-1] == nil {
		arms = arms[:len(arms)-1]
	}
	first := max(0, slices.IndexFunc(arms, func(arm code) bool { return arm != nil }))
	slot := code{}.get(len(sig.params)).constant(int32(first)).op(opI32Sub)
	f := w.define(signature{sig.params + types(i32), sig.results}, body().switchOn(slot, arms[first:]).op(opEnd))
	w.dispatchers[sig] = f
	return f
}

// entryPoint returns the one export, which calls the entry that its first
// parameter picks. Each export that the host uses would cost it a native stack.
func (w *rewriter) entryPoint(entries []uint32) (uint32, error) {
	arms := make([]code, len(entries))
	for i, f := range entries {
		if int(f) >= len(w.functions) {
			return 0, fmt.Errorf("there is no function %d", f)
		}
		sig := w.types[w.functions[f].typ]
		if len(sig.params) > MaxParams || len(sig.results) > 1 || strings.Trim(sig.params+sig.results, types(i32, i64)) != "" {
			return 0, fmt.Errorf("function %d cannot be an entry: it must take up to %d integers and return at most one", f, MaxParams)
		}
		var arm code
		for param, typ := range []byte(sig.params) {
			if arm = arm.get(1 + param); typ == i32 {
				arm = arm.op(opI32WrapI64)
			}
		}
		switch arm = arm.call(w.index[f]); sig.results {
		case "":
			arm = arm.op(opI64Const, 0)
		case types(i32):
			arm = arm.op(opI64ExtendU)
		}
		arms[i] = arm
	}
	sig := signature{types(i32) + strings.Repeat(types(i64), MaxParams), types(i64)}
	return w.define(sig, body().switchOn(code{}.get(0), arms).op(opEnd)), nil
}

func types(valueTypes ...byte) string { return string(valueTypes) }
