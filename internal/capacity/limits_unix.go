//go:build unix

package capacity

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func softLimit(resource int) int {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return unlimited
	}
	return int(min(limit.Cur, unlimited))
}

func freeDescriptors() int {
	open, _ := os.ReadDir("/dev/fd")
	return softLimit(unix.RLIMIT_NOFILE) - len(open)
}

// Exhausted reports whether err says that the system is short of descriptors,
// processes or memory, so that the same call may succeed later.
func Exhausted(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.EAGAIN || errno == syscall.ENOMEM
}
