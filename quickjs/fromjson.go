package quickjs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/wtf8"
)

// FromJSON returns what JSON.parse would for valid JSON. Values go in through
// QuickJS's binary format, which it reads several times faster.
func (vm *VM) FromJSON(valid []byte) (Value, error) {
	t := transcoder{rest: unsafe.String(unsafe.SliceData(valid), len(valid)), out: make([]byte, 0, len(valid)+8), vm: vm}
	if t.value(0); t.err != nil {
		return Undefined, t.err
	}
	return vm.readObject(len(t.keys), t.keyTable, t.out)
}

func (vm *VM) readObject(keys int, keyTable, value []byte) (Value, error) {
	at, size := stage(vm, binary.AppendUvarint([]byte{binaryVersion}, uint64(keys)), keyTable, value)
	defer vm.call(fnFree, at)
	return vm.outcome(vm.call(fnReadObject, uint64(vm.context), at, uint64(size), 0))
}

func appendBinaryString(dst []byte, text string) []byte {
	s := measure(text)
	return s.appendUnits(binary.AppendUvarint(dst, uint64(s.length<<1|s.wide)))
}

// A transcoder turns JSON into the binary format in one pass. It relies on the
// JSON being valid for a right result, but not for its own safety.
type transcoder struct {
	vm   *VM
	rest string
	err  error

	out      []byte
	keyTable []byte
	keys     map[string]uint32 // by spelling; an atom as the format writes it
	values   int
}

// ErrBadJSON reports JSON that cannot enter the guest.
var ErrBadJSON = errors.New("unusable JSON")

// next skips to the next token, counting separators as space, and returns its first byte.
func (t *transcoder) next() byte {
	for ; len(t.rest) > 0; t.rest = t.rest[1:] {
		if c := t.rest[0]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	t.fail("it is cut short")
	return 0
}

func (t *transcoder) fail(why string) {
	if t.err == nil {
		t.err = fmt.Errorf("%w: %s", ErrBadJSON, why)
	}
}

func (t *transcoder) take(n int) (token string) {
	token, t.rest = t.rest[:n], t.rest[n:]
	return token
}

func (t *transcoder) value(depth int) {
	if t.values++; t.values%2048 == 0 && t.err == nil {
		t.err = t.vm.governor.Tick()
	}
	switch t.next() {
	case '"':
		t.out = appendBinaryString(append(t.out, binaryString), wtf8.Unquote(t.quoted()))
	case '[':
		t.container(binaryArray, ']', depth)
	case '{':
		t.container(binaryObject, '}', depth)
	default:
		end := 0
		for end < len(t.rest) && t.rest[end] > ' ' && t.rest[end] != ',' && t.rest[end] != ']' && t.rest[end] != '}' {
			end++
		}
		t.scalar(t.take(end))
	}
}

func (t *transcoder) scalar(token string) {
	switch token {
	case "null":
		t.out = append(t.out, binaryNull)
	case "false":
		t.out = append(t.out, binaryFalse)
	case "true":
		t.out = append(t.out, binaryTrue)
	default:
		n, err := strconv.ParseFloat(token, 64) // out of range is infinite, as in JSON.parse
		switch {
		case errors.Is(err, strconv.ErrSyntax):
			t.fail("it is malformed")
		case math.Float64bits(n) == math.Float64bits(float64(int32(n))):
			t.out = binary.AppendVarint(append(t.out, binaryInt), int64(n))
		default:
			t.out = binary.LittleEndian.AppendUint64(append(t.out, binaryDouble), math.Float64bits(n))
		}
	}
}

// quoted takes a string with its quotes.
func (t *transcoder) quoted() string {
	for end := 1; ; end++ {
		n := strings.IndexByte(t.rest[end:], '"')
		if n < 0 {
			t.fail("it is cut short")
			return t.take(len(t.rest))
		}
		end += n
		if backslashes := end - len(strings.TrimRight(t.rest[:end], `\`)); backslashes%2 == 0 {
			return t.take(end + 1)
		}
	}
}

func (t *transcoder) container(kind, closer byte, depth int) {
	if depth == jsontext.StandardDepth {
		t.fail("it is nested too deeply")
		return
	}
	t.take(1)
	t.out = append(t.out, kind, 0, 0, 0, 0, 0) // room for the count, padded
	countAt, count := len(t.out)-5, 0
	for ; t.next() != closer && t.err == nil; count++ {
		if kind == binaryObject {
			t.key()
		}
		t.value(depth + 1)
	}
	if t.err != nil {
		return
	}
	t.take(1)
	for i := range 4 {
		t.out[countAt+i] = byte(count>>(7*i)) | 0x80
	}
}

func (t *transcoder) key() {
	quoted := t.quoted()
	atom, ok := t.keys[quoted]
	if !ok {
		atom = t.intern(quoted)
	}
	t.out = binary.AppendUvarint(t.out, uint64(atom))
}

func (t *transcoder) intern(quoted string) (atom uint32) {
	key := wtf8.Unquote(quoted)
	if key != "" && '0' <= key[0] && key[0] <= '9' {
		if index, err := strconv.ParseUint(key, 10, 31); err == nil && strconv.FormatUint(index, 10) == key {
			return uint32(index)<<1 | 1
		}
	}
	if t.keys == nil {
		t.keys = map[string]uint32{}
	}
	if len(t.keys) == binaryMaxKeys {
		t.fail("it has over a million different keys")
	}
	t.keyTable = appendBinaryString(append(t.keyTable, atomTypeString), key)
	atom = uint32(len(t.keys)+1) << 1
	t.keys[quoted] = atom
	return atom
}
