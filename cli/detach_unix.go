//go:build unix

package cli

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// holdStreams returns the function that lets go of all that this process has
// inherited. Until then it may need them: a shell passes <(command) as a descriptor.
func holdStreams() (release func() error) {
	var others []int
	names, _ := os.ReadDir("/dev/fd") // without it, only the standard streams are known
	for _, name := range names {
		fd, _ := strconv.Atoi(name.Name())
		// Go marks all of its own to be closed on exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > 2 && flags&unix.FD_CLOEXEC == 0 {
			unix.CloseOnExec(fd) // an agent may start before the release
			others = append(others, fd)
		}
	}
	return func() error {
		for _, fd := range others {
			_ = unix.Close(fd)
		}
		null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		defer null.Close()
		// These are replaced and not closed, or the next file to be opened would be taken for one.
		fd := int(null.Fd())
		return errors.Join(unix.Dup2(fd, 0), unix.Dup2(fd, 1), unix.Dup2(fd, 2))
	}
}
