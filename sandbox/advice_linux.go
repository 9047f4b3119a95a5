package sandbox

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hugePage is how far beyond its size a large memory can be resident.
const hugePage = 2 << 20

// willGrow advises the system of a mapping that is about to reach size. That
// affects only speed and residency, so errors do not matter.
func willGrow(mapping []byte, size int) {
	if len(mapping) == 0 {
		_ = unix.Madvise(mapping[:cap(mapping)], unix.MADV_NOHUGEPAGE)
	}
	if len(mapping) <= hugeFrom && size > hugeFrom {
		_ = unix.Madvise(mapping[hugeFrom:cap(mapping)], unix.MADV_HUGEPAGE)
	}
}

// discard gives up the whole pages of a large slice, and reports whether they now read as zero.
func discard(b []byte) bool {
	mask := os.Getpagesize() - 1
	b = b[-int(uintptr(unsafe.Pointer(&b[0])))&mask:]
	return unix.Madvise(b[:len(b)&^mask], unix.MADV_DONTNEED) == nil
}
