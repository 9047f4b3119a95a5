//go:build unix

package process

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/corral-run/corral/internal/capacity"
)

//go:embed watchdog.sh
var watchdogScript string

// watchdog ends the commands if this process dies without doing so. It has to be
// another process. It is a shell, as this program may be any host of the library,
// and cannot be run again for the purpose. The first command starts it.
var watchdog = shellWatchdog{groups: map[int]struct{}{}}

type shellWatchdog struct {
	mu     sync.Mutex
	mark   string
	groups map[int]struct{} // kept here too, for a replacement
	shell  *exec.Cmd        // nil if none is running
	pipe   *os.File
}

// ready starts the shell if need be, and returns the NAME=value pair by which it
// will know a command. The only error is a shortage that may pass: on a system
// with no shell, commands run unwatched.
func (w *shellWatchdog) ready() (pair string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mark == "" {
		w.mark = rand.Text()
	}
	if w.shell == nil {
		if err := w.start(); capacity.Exhausted(err) {
			return "", err
		}
	}
	return lineageVariable + "=" + os.Getenv(lineageVariable) + w.mark, nil
}

func (w *shellWatchdog) start() error {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	shell := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", w.mark)
	// Its own session and a bare environment keep it from whatever ends this
	// process: a signal to our group, or the watchdog of a corral above us.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	shell.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	shell.Dir, shell.Stdin = "/", theirs
	if err := shell.Start(); err != nil {
		ours.Close()
		return err
	}
	w.shell, w.pipe = shell, ours
	for id := range w.groups {
		_ = w.send('+', id) // the next change finds out if this one has died too
	}
	return nil
}

func (w *shellWatchdog) watch(id int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups[id] = struct{}{}
	w.tell('+', id)
}

func (w *shellWatchdog) forget(id int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.groups, id)
	w.tell('-', id)
}

// tell passes on a change, and replaces a shell that has been killed or stopped.
func (w *shellWatchdog) tell(change rune, id int) {
	if w.shell == nil || w.send(change, id) == nil {
		return
	}
	// It must be gone before the pipe closes, or it would end the commands.
	_ = w.shell.Process.Kill()
	_ = w.shell.Wait()
	w.pipe.Close()
	w.shell = nil
	_ = w.start() // or the next command tries again
}

func (w *shellWatchdog) send(change rune, id int) error {
	_ = w.pipe.SetWriteDeadline(time.Now().Add(5 * time.Second))
	_, err := fmt.Fprintf(w.pipe, "%c %d\n", change, id)
	return err
}
