// Package wasmtest assembles a small module, shaped like a C compiler's output,
// that does on demand what a subverted guest might.
package wasmtest

// The module's functions, by index. Each takes three i32 and returns one.
const (
	importGranted = iota
	importRefused
	Store       // (address, value)
	Load        // (address)
	Grow        // (pages)
	Fill        // (to, byte, length)
	Copy        // (to, from, length)
	Spin        // for ever
	Recurse     // for ever, with no frame on the C stack
	RecurseSlot // the same through the table
	Branch      // (depth): 2^depth calls and no loop
	Alloca      // (bytes)
	CallSlot    // (slot, x): the table has double at 1
	double
	CallGranted // (a, b, c)
	CallRefused
	Functions // how many there are
)

const (
	// Granted is the name of the import behind CallGranted.
	Granted = "env.granted"
	// Data is the little-endian number that the memory starts with.
	Data = 0x04030201
	// DataAt is its address.
	DataAt = 16
)

// Instructions, with their operands.
const (
	a, b, c      = "\x20\x00", "\x20\x01", "\x20\x02" // local.get
	zero, one    = "\x41\x00", "\x41\x01"
	two          = "\x41\x02"
	add, sub     = "\x6a", "\x6b"
	getSP, setSP = "\x23\x00", "\x24\x00"
	callIndirect = "\x11\x00\x00"
	drop, end    = "\x1a", "\x0b"
)

func call(f byte) string { return string([]byte{0x10, f}) }

var bodies = [Functions]string{
	Store:       a + b + "\x36\x02\x00" + zero,
	Load:        a + "\x28\x02\x00",
	Grow:        a + "\x40\x00",
	Fill:        a + b + c + "\xfc\x0b\x00" + zero,
	Copy:        a + b + c + "\xfc\x0a\x00\x00" + zero,
	Spin:        "\x03\x40" + "\x0c\x00" + end + zero,
	Recurse:     a + b + c + call(Recurse),
	RecurseSlot: a + b + c + two + callIndirect,
	Branch:      a + "\x04\x40" + (a + one + sub + b + c + call(Branch) + drop) + (a + one + sub + b + c + call(Branch) + drop) + end + zero,
	Alloca:      getSP + a + sub + setSP + getSP + getSP + a + add + setSP,
	CallSlot:    b + b + b + a + callIndirect,
	double:      a + a + add,
	CallGranted: a + b + c + call(importGranted),
	CallRefused: a + b + c + call(importRefused),
}

// sized prefixes content with its length, in two bytes of LEB128.
func sized(content string) string {
	return string([]byte{byte(len(content)) | 0x80, byte(len(content) >> 7)}) + content
}

// Module returns the module's binary.
func Module() []byte {
	count := string(rune(Functions - Store))
	declarations, code := count, count
	for _, body := range bodies[Store:] {
		declarations += "\x00"
		code += sized("\x00" + body + end)
	}
	return []byte("\x00asm\x01\x00\x00\x00" +
		"\x01" + sized("\x01\x60\x03\x7f\x7f\x7f\x01\x7f") + // the one type
		"\x02" + sized("\x02"+sized("env")+sized("granted")+"\x00\x00"+sized("wasi")+sized("path_open")+"\x00\x00") +
		"\x03" + sized(declarations) +
		"\x04" + sized("\x01\x70\x00\x04") + // a table of four
		"\x05" + sized("\x01\x00\x01") + // a memory of one page
		"\x06" + sized("\x01\x7f\x01"+zero+end) + // the stack pointer
		"\x09" + sized("\x01\x00"+one+end+string([]byte{2, double, RecurseSlot})) +
		"\x0a" + sized(code) +
		"\x0b" + sized("\x01\x00\x41\x10"+end+sized("\x01\x02\x03\x04")))
}
