package sandbox

import "golang.org/x/sys/unix"

// hugeFrom is the size from which a memory is backed by huge pages. A large
// heap then takes far fewer faults, and a small one never pays for 2 MiB.
const hugeFrom = 4 << 20

// willGrow advises the system of a mapping that is about to reach size. The
// advice only affects speed and residency, so errors do not matter.
func willGrow(mapping []byte, size int) {
	if len(mapping) == 0 {
		_ = unix.Madvise(mapping[:cap(mapping)], unix.MADV_NOHUGEPAGE)
	}
	if len(mapping) <= hugeFrom && size > hugeFrom {
		_ = unix.Madvise(mapping[hugeFrom:cap(mapping)], unix.MADV_HUGEPAGE)
	}
}
