package quickjs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/corral-run/corral/quickjs/internal/dates"
	"github.com/corral-run/corral/quickjs/internal/patterns"
)

// notice answers one of the prologues, and so does in Go what this build of
// QuickJS gets wrong. See abi.go for what each passes.
func (vm *VM) notice(which uint32, wide uint64, narrow uint32) (result Value, err error) {
	switch which {
	case noticeRejection:
		vm.rejected(Value(wide))
	case noticeRegExp:
		result, err = vm.compileRegExp(Value(wide), narrow)
	case noticeDate:
		result = vm.parseDate(Value(wide))
	case noticeCompare:
		result = Int(int64(vm.compareBigInt(narrow, math.Float64frombits(wide))))
	}
	if err != nil {
		return 0, err
	}
	return result, vm.governor.Tick()
}

// The longest texts that the host reads for the guest, in bytes.
const (
	maxDate    = 4 << 10
	maxPattern = 256 << 10
)

// parseDate is Date.parse. It frees the text, which may be an exception instead.
func (vm *VM) parseDate(text Value) Value {
	if !text.IsString() {
		return text
	}
	defer vm.Free(text)
	if date, err := vm.String(text, maxDate); err == nil {
		if milliseconds, ok := dates.Parse(date); ok {
			return Int(milliseconds)
		}
	}
	return nan
}

// compareBigInt orders the BigInt at an address and a negative number.
func (vm *VM) compareBigInt(address uint32, negative float64) int {
	const limbsOfAnyNumber = 1024/32 + 1
	heap := vm.heap()
	limbs := heap.span(address+bigIntLimbs, 4*uint64(heap.u32(address+bigIntLength)))
	switch {
	case len(limbs) == 0 || limbs[len(limbs)-1] < 0x80 || math.IsInf(negative, -1):
		return 1
	case len(limbs) > 4*limbsOfAnyNumber || math.IsNaN(negative):
		return -1
	}
	twosComplement := slices.Clone(limbs)
	slices.Reverse(twosComplement)
	n := new(big.Int).SetBytes(twosComplement)
	n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(limbs))))
	return new(big.Float).SetInt(n).Cmp(big.NewFloat(negative))
}

// compileRegExp returns the compiled code of a pattern that needs rewriting, or
// an exception. For any other it returns 0, and QuickJS goes on by itself.
func (vm *VM) compileRegExp(source Value, flagsAt uint32) (Value, error) {
	if vm.rewriting {
		return 0, nil
	}
	var flags string
	if heap := vm.heap(); flagsAt != 0 {
		flags = string(heap.appendString(nil, flagsAt, 16))
	}
	pattern, err := vm.String(source, maxPattern)
	switch tooLarge := errors.Is(err, ErrTooLarge); {
	case tooLarge && strings.ContainsAny(flags, "uv"):
		return vm.throwSyntaxError(fmt.Errorf("a regular expression of over %d bytes is not supported with the u or v flag", maxPattern))
	case tooLarge: // such as a long list of words, which needs no rewriting
		return 0, nil
	case err != nil:
		return 0, err
	}
	rewritten, marked, err := patterns.Rewrite(pattern, flags)
	if err != nil {
		return vm.throwSyntaxError(err)
	}
	if rewritten == pattern {
		return 0, nil
	}
	code, err := vm.compileAsWritten(rewritten, strings.Replace(flags, "v", "u", 1))
	if err != nil || !code.IsString() {
		return code, err
	}
	heap := vm.heap()
	at := heap.data(code.address())
	if strings.Contains(flags, "v") {
		heap.setU32(at, heap.u32(at)|regExpUnicodeSets)
	}
	if marked {
		replaceMarkers(heap.span(at, uint64(heap.length(code.address()))))
	}
	return code, heap.err
}

func (vm *VM) compileAsWritten(pattern, flags string) (Value, error) {
	args := []uint64{uint64(vm.context)}
	for _, text := range []string{pattern, flags} {
		v, err := vm.FromString(text)
		if err != nil {
			return 0, err
		}
		defer vm.Free(v)
		args = append(args, uint64(v))
	}
	vm.rewriting = true
	code := vm.call(fnCompileRegExp, args...)
	vm.rewriting = false
	return Value(code), vm.err
}

// replaceMarkers turns each marker into instructions that clear its captures.
func replaceMarkers(code []byte) {
	const size = len(regExpMarker) + 16
	for {
		at := bytes.Index(code, []byte(regExpMarker))
		if at < 0 || len(code) < at+size {
			return
		}
		var captures uint16
		for _, assertion := range code[at+len(regExpMarker) : at+size] {
			if captures <<= 1; assertion == regExpNonBoundary {
				captures++
			}
		}
		reset := binary.BigEndian.AppendUint16([]byte{regExpResetCaptures}, captures)
		copy(code[at:], bytes.Repeat(reset, size/len(reset)))
		code = code[at+size:]
	}
}

func (vm *VM) throwSyntaxError(cause error) (Value, error) {
	message, _ := stage(vm, cause.Error(), "\x00")
	exception := vm.call(fnThrowSyntaxError, uint64(vm.context), message)
	vm.call(fnFree, message)
	return Value(exception), vm.err
}
