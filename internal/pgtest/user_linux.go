package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

const (
	nobody = 65534
	quit   = syscall.SIGQUIT
)

// handOver gives a file to the user whom the server runs as.
func handOver(path string) error {
	if os.Getuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

// confine has a program run without privilege, and end with this process.
func confine(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: quit}
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}
