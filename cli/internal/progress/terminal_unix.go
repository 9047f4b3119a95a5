//go:build unix

package progress

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/charmbracelet/x/term"
	"golang.org/x/sys/unix"
)

// inBackground reports whether another job has the terminal. This one would be
// stopped if it changed the terminal's mode, and would draw over that job's work.
func (t *terminal) inBackground() bool {
	group, err := t.foreground()
	return err == nil && group != ownGroup()
}

// foreground fails if the terminal is not this process's own.
func (t *terminal) foreground() (group int, err error) {
	return unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
}

func ownGroup() int {
	group, _ := unix.Getpgid(0) // it cannot fail for the caller's own process
	return group
}

// setEcho turns the echo of typed keys on or off, and reports whether that changed
// anything. The rest of the mode stays, so Ctrl-C is still a signal, and what is
// typed is kept for whoever reads next.
func (t *terminal) setEcho(on bool) (changed bool) {
	mode, err := term.GetState(t.file.Fd())
	if group, _ := t.foreground(); err != nil || group != ownGroup() || on == (mode.Lflag&unix.ECHO != 0) {
		return false
	}
	mode.Lflag ^= unix.ECHO
	return term.SetState(t.file.Fd(), mode) == nil
}

// watchSignals puts the terminal back before Ctrl-Z stops the process or Ctrl-\
// ends it, until the console is closed. The command turns the other signals into
// cancellation, after which the view is taken down as usual.
func (c *Console) watchSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGQUIT)
	if !ignoresCtrlZ() {
		signal.Notify(signals, syscall.SIGTSTP)
	}
	go func() {
		defer signal.Stop(signals)
		for {
			select {
			case <-c.done:
				return
			case s := <-signals:
				resume := c.Pause()
				if s == syscall.SIGQUIT {
					signal.Reset(s)
					_ = syscall.Kill(os.Getpid(), syscall.SIGQUIT)
					return
				}
				suspend()
				resume()
			}
		}
	}()
}

// ignoresCtrlZ reports whether the process was started so, as it is inside a
// shell's $(...). Go does not keep track of that, and only Linux tells.
func ignoresCtrlZ() bool {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "SigIgn:")
	var ignored uint64
	_, _ = fmt.Sscanf(rest, "%x", &ignored)
	return ignored&(1<<(syscall.SIGTSTP-1)) != 0
}

// suspend does what Ctrl-Z would have, and returns when the process goes on. Go
// cannot give that signal its default back, so this takes SIGSTOP.
func suspend() {
	if session, _ := unix.Getsid(0); session == ownGroup() {
		return // no shell is there to continue it, so the system would not have stopped it
	}
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
		<-continued
	}
}
