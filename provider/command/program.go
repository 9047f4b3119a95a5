package command

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/corral-run/corral/internal/process"
)

// A program is what a command line runs first. The shell starts even when that
// is missing, so a typo would otherwise turn every agent into a null.
type program struct {
	name  string // empty if only the shell can tell
	found atomic.Bool
}

// programName returns the first word of a command that plainly depends on it.
func programName(command string) string {
	if runtime.GOOS == "windows" || strings.ContainsAny(command, ";\n") || strings.Contains(command, "()") || strings.Contains(command, "||") {
		return ""
	}
	word := strings.Fields(command)[0]
	if strings.ContainsAny(word, "\"'`\\$=~*?[]{}()<>|&#!") {
		return ""
	}
	return word
}

func (p *program) check(ctx context.Context, dir string) error {
	if p.name == "" || p.found.Load() {
		return nil
	}
	const canRun = `case $1 in */*) test -f "$1" && test -x "$1" ;; *) command -v -- "$1" ;; esac`
	err := process.Run(ctx, process.Command{Args: []string{"/bin/sh", "-c", canRun, "sh", p.name}, Dir: dir})
	if process.Exited(err) {
		return fmt.Errorf("cannot start the command: %q is not found, or not executable", p.name)
	}
	p.found.Store(err == nil)
	return err
}
