package quickjs

import "math"

// A Value is a JavaScript value. A string or an object is a counted reference
// into one VM's heap, which its owner gives up with [VM.Free].
type Value uint64

// The values that need no heap.
const (
	Undefined Value = tagUndefined << 32
	Null      Value = tagNull << 32
	False     Value = tagBool << 32
	True      Value = tagBool<<32 | 1
)

// Bool returns b as a value.
func Bool(b bool) Value {
	if b {
		return True
	}
	return False
}

// Int returns n as a number.
func Int(n int64) Value {
	if int64(int32(n)) == n {
		return Value(uint32(n))
	}
	return Value(math.Float64bits(float64(n)) - doubleOffset)
}

// Number returns the number that v is, if it is one.
func (v Value) Number() (float64, bool) {
	switch tag := v.tag(); {
	case tag == tagInt:
		return float64(int32(v)), true
	case tag < tagBigInt || tag > tagShortBigInt:
		return math.Float64frombits(uint64(v) + doubleOffset), true
	}
	return 0, false
}

// IsString reports whether v is a primitive string.
func (v Value) IsString() bool { return v.tag() == tagString }

func (v Value) tag() int32      { return int32(v >> 32) }
func (v Value) address() uint32 { return uint32(v) }
func (v Value) counted() bool   { return tagBigInt <= v.tag() && v.tag() < 0 }
