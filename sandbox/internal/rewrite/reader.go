package rewrite

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A reader consumes the WebAssembly binary format. After its first error it is
// empty and returns zeros, so callers check once, at the end.
type reader struct {
	rest []byte
	err  error
}

var errTruncated = errors.New("truncated or malformed")

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) unsupported(format string, args ...any) {
	r.fail(fmt.Errorf("%w: %s", errors.ErrUnsupported, fmt.Sprintf(format, args...)))
}

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(errTruncated)
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) u32() uint32 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || v>>32 != 0 {
		r.fail(errTruncated)
		return 0
	}
	r.rest = r.rest[n:]
	return uint32(v)
}

// signed reads a signed LEB128, which encoding/binary's zigzag varint is not.
func (r *reader) signed() (v int64) {
	for shift := 0; shift < 70; shift += 7 {
		b := r.byte()
		v |= int64(b&0x7f) << shift
		if b < 0x80 {
			unused := max(0, 57-shift)
			return v << unused >> unused
		}
	}
	r.fail(errTruncated)
	return 0
}

// sized reads a byte string that follows its length.
func (r *reader) sized() []byte { return r.bytes(r.u32()) }

// each reads a vector, calling item for each element.
func (r *reader) each(item func()) {
	for n := r.u32(); n > 0 && r.err == nil; n-- {
		item()
	}
}

// index reads a number that must be below limit.
func (r *reader) index(limit int) uint32 {
	i := r.u32()
	if uint64(i) >= uint64(limit) {
		r.fail(fmt.Errorf("index %d is out of range", i))
		return 0
	}
	return i
}

// expect reads a byte for which only one value is supported.
func (r *reader) expect(want byte, otherwise string) {
	if r.byte() != want {
		r.unsupported("%s", otherwise)
	}
}

// constant reads the expression (i32.const n).
func (r *reader) constant() uint32 {
	const otherwise = "a constant expression other than i32.const"
	r.expect(opI32Const, otherwise)
	n := r.signed()
	r.expect(opEnd, otherwise)
	return uint32(n)
}
