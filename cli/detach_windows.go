package cli

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// ownSession gives the process a hidden console, which its agents then share.
// With none at all, each of them would open a window.
func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// holdStreams returns the function that lets go of all that this process has inherited.
func holdStreams() (release func() error) {
	return func() error {
		for _, stream := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
			_ = stream.Close()
		}
		return nil
	}
}
