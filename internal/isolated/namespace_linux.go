//go:build integration

package isolated

import (
	"log"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// unshare gives cmd a network namespace, inside a user namespace so that it needs no privilege.
func unshare(_ *testing.T, cmd *exec.Cmd) {
	const user = 1000 // not root, whom some programs treat differently
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
	}
	cmd.Env = append(cmd.Env, freshVariable+"=1")
}

// freshVariable marks the first process of a new namespace, whose loopback is still down.
const freshVariable = "CORRAL_ISOLATED_FRESH"

func init() {
	if os.Getenv(freshVariable) == "" {
		return
	}
	if err := raiseLoopback(); err != nil {
		log.Fatal("isolated: cannot raise loopback: ", err)
	}
	// Start again without the capability, which the programs under test must not inherit.
	_ = os.Unsetenv(freshVariable)
	err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	if err == nil {
		err = syscall.Exec(os.Args[0], os.Args, os.Environ())
	}
	log.Fatal("isolated: cannot drop privilege: ", err)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
