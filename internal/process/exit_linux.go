package process

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// An exitWatch waits for a process through Go's poller. Package exec waits in a
// system call, which holds a thread, and Go aborts at 10,000 of those.
type exitWatch struct{ pidfd int }

// request asks for a descriptor that becomes readable when the process exits.
func (w *exitWatch) request(attr *syscall.SysProcAttr) {
	w.pidfd = -1
	attr.PidFD = &w.pidfd
}

// await returns when the process has exited, or at once if the kernel cannot
// tell us. Either way, the caller goes on to wait in the usual manner.
func (w *exitWatch) await() {
	if w.pidfd < 0 {
		return
	}
	// NewFile gives the poller only a descriptor that does not block. Package
	// exec's copy shares the flag, and must block again afterwards.
	_ = unix.SetNonblock(w.pidfd, true)
	file := os.NewFile(uintptr(w.pidfd), "pidfd")
	defer file.Close()
	defer func() { _ = unix.SetNonblock(w.pidfd, false) }()
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0
		})
	}
}
