package quickjs

import (
	"encoding/binary"
	"unicode/utf16"

	"github.com/corral-run/corral/internal/wtf8"
)

// FromString returns WTF-8 text as a string. Invalid bytes become U+FFFD.
// It is written straight into the heap, so a long answer is never there twice.
func (vm *VM) FromString(text string) (Value, error) {
	s := measure(text)
	at, view := vm.allocateValue(stringData + s.length<<s.wide + 1)
	if vm.err != nil {
		return Undefined, vm.err
	}
	clear(view[:stringData])
	binary.LittleEndian.PutUint32(view, 1) // the references to it
	binary.LittleEndian.PutUint32(view[stringLength:], uint32(s.length)|uint32(s.wide)<<31)
	s.appendUnits(view[:stringData])
	view[len(view)-1] = 0
	return Value(tagString<<32 + int64(at)), nil
}

// A measured text knows how QuickJS would hold it.
type measured struct {
	text   string
	ascii  int // the length of its prefix that needs no decoding
	length int // in UTF-16 units
	wide   int // 1 for UTF-16, and 0 for Latin-1
}

func measure(text string) measured {
	ascii := asciiPrefix(text)
	s := measured{text: text, ascii: ascii, length: ascii}
	for rest := text[ascii:]; len(rest) > 0; s.length++ {
		r, size := wtf8.DecodeRune(rest)
		if rest = rest[size:]; r > 0xff {
			s.wide = 1
		}
		if r > 0xffff {
			s.length++
		}
	}
	return s
}

func (s measured) appendUnits(dst []byte) []byte {
	rest := s.text
	if s.wide == 0 {
		dst, rest = append(dst, rest[:s.ascii]...), rest[s.ascii:]
	}
	for len(rest) > 0 {
		r, size := wtf8.DecodeRune(rest)
		switch rest = rest[size:]; {
		case s.wide == 0:
			dst = append(dst, byte(r))
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			dst = binary.LittleEndian.AppendUint32(dst, uint32(high|low<<16))
		default:
			dst = binary.LittleEndian.AppendUint16(dst, uint16(r))
		}
	}
	return dst
}
