//go:build linux || darwin

package sandbox

import "golang.org/x/sys/unix"

// reserve takes address space only: a page costs memory once it is written.
func reserve(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
}

func unreserve(mapping []byte) {
	_ = unix.Munmap(mapping) // fails only for what is not a mapping
}
