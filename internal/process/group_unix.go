//go:build unix

package process

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// A group is a process group, named by its leader.
type group struct {
	leader *exec.Cmd
	exit   exitWatch
}

func shellCommand(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }

func startGroup(cmd *exec.Cmd) (*group, error) {
	mark, err := watchdog.ready()
	if err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Env, mark)
	// A session, not just a group: without our terminal, a password prompt
	// fails instead of stopping the command for ever.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	g := &group{leader: cmd}
	g.exit.request(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	watchdog.watch(cmd.Process.Pid)
	return g, nil
}

func (g *group) wait() error {
	g.exit.await()
	return g.leader.Wait()
}

func (g *group) interrupt() { _ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGTERM) }
func (g *group) kill()      { _ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL) }

func (g *group) close() {
	g.kill()
	watchdog.forget(g.leader.Process.Pid)
}

// drain copies what a non-blocking pipe holds now. It stops at the most that a
// pipe can hold, in case a process that left the group is still writing.
func drain(dst io.Writer, pipe *os.File) error {
	const maxPipeBytes = 1 << 20
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	buf := make([]byte, 32<<10)
	for left := maxPipeBytes; left > 0; {
		var n int
		if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) }); err != nil || n <= 0 {
			return err
		}
		if _, err := dst.Write(buf[:n]); err != nil {
			return err
		}
		left -= n
	}
	return nil
}
