package quickjs

import (
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/corral-run/corral/internal/wtf8"
)

// A heap is a checked view of the guest's memory, valid until the guest next
// runs. What it reads may be forged. An access out of range reads as zero and
// sets err.
type heap struct {
	memory []byte
	err    error
}

var errBadPointer = errors.New("the guest's heap is corrupt")

func (vm *VM) heap() heap { return heap{memory: vm.instance.Memory()} }

// span returns n bytes, or nil.
func (h *heap) span(at uint32, n uint64) []byte {
	if end := uint64(at) + n; end <= uint64(len(h.memory)) {
		return h.memory[at:end]
	}
	h.err = errBadPointer
	return nil
}

func (h *heap) u32(at uint32) uint32 {
	if b := h.span(at, 4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (h *heap) value(at uint32) Value {
	if b := h.span(at, valueSize); b != nil {
		return Value(binary.LittleEndian.Uint64(b))
	}
	return 0
}

func (h *heap) setU32(at, v uint32) {
	if b := h.span(at, 4); b != nil {
		binary.LittleEndian.PutUint32(b, v)
	}
}

func (h *heap) setU64(at uint32, v uint64) {
	if b := h.span(at, 8); b != nil {
		binary.LittleEndian.PutUint64(b, v)
	}
}

// length returns the number of UTF-16 units in the string at an address.
func (h *heap) length(str uint32) int { return int(h.u32(str+stringLength) << 1 >> 1) }

// data returns the address of a string's units. A long substring has none of
// its own, and points into the string that it was cut from.
func (h *heap) data(str uint32) uint32 {
	if h.u32(str+stringKind)&kindSlice != 0 {
		return h.u32(str+sliceParent) + stringData + h.u32(str+sliceStart)
	}
	return str + stringData
}

// appendString appends, as WTF-8, at most limit units of the string at an address.
func (h *heap) appendString(dst []byte, str uint32, limit int) []byte {
	n := uint64(min(h.length(str), limit))
	if h.u32(str+stringLength)>>31 == 0 {
		return appendLatin1(dst, h.span(h.data(str), n))
	}
	units := h.span(h.data(str), 2*n)
	for dst = slices.Grow(dst, len(units)*5/8); len(units) > 0; units = units[2:] {
		r := rune(binary.LittleEndian.Uint16(units))
		if r < utf8.RuneSelf {
			dst = append(dst, byte(r))
			continue
		}
		if utf16.IsSurrogate(r) && len(units) > 2 {
			if pair := utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(units[2:]))); pair != utf8.RuneError {
				r, units = pair, units[2:]
			}
		}
		dst = wtf8.AppendRune(dst, r)
	}
	return dst
}

func appendLatin1(dst, text []byte) []byte {
	ascii := asciiPrefix(text)
	dst = append(dst, text[:ascii]...)
	for _, c := range text[ascii:] {
		dst = utf8.AppendRune(dst, rune(c))
	}
	return dst
}

func asciiPrefix[Text string | []byte](text Text) (n int) {
	for n < len(text) && text[n] < utf8.RuneSelf {
		n++
	}
	return n
}
