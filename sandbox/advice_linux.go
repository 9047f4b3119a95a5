package sandbox

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Advice affects only speed and residency, so its errors do not matter.

// hugePage is how far beyond its size a large memory can be resident.
const hugePage = 2 << 20

// willGrow advises the system of a mapping that is about to reach size.
func willGrow(mapping []byte, size int) {
	if len(mapping) == 0 {
		_ = unix.Madvise(mapping[:cap(mapping)], unix.MADV_NOHUGEPAGE)
	}
	if len(mapping) <= hugeFrom && size > hugeFrom {
		_ = unix.Madvise(mapping[hugeFrom:cap(mapping)], unix.MADV_HUGEPAGE)
	}
}

// discard gives up the whole pages of a large slice, which then read as zero.
func discard(b []byte) {
	mask := os.Getpagesize() - 1
	b = b[-int(uintptr(unsafe.Pointer(&b[0])))&mask:]
	_ = unix.Madvise(b[:len(b)&^mask], unix.MADV_DONTNEED)
}
