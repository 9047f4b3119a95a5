package ralph

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"regexp/syntax"
	"runtime"
	"slices"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
)

// maxCheckOutput is how many bytes are kept from the end of a command's output.
const maxCheckOutput = 256 << 10

// CommandCheck returns a [Check] that runs a shell command in the parent's
// directory, and passes on exit status 0. Whatever the command started is killed
// when it exits or its time is up.
//
// A failure has the exit status and the end of the output, without the
// command's own text or the shell's messages, which quote it. The command
// inherits this process's environment, less the variables named in hide. One that
// is not found, not executable or not well formed gives an [ErrCannotRun].
func CommandCheck(command string, hide ...string) Check {
	ownText := ownTextPattern(command)
	return func(ctx context.Context, parent engine.Parent) error {
		if ownText == nil {
			return cannotRun{errors.New("the check's command is empty")}
		}
		output := &process.Tail{Limit: maxCheckOutput}
		cmd := process.Command{
			Shell: command, Dir: parent.Dir, Stdout: output, Stderr: output,
			Hide: func(name, _ string) bool { return slices.Contains(hide, name) },
		}
		// A POSIX shell starts its complaints with $0 and its traces with $PS4.
		shellName := rand.Text()
		if runtime.GOOS != "windows" {
			cmd.Args = []string{"/bin/sh", "-c", "PS4=" + shellName + "\n" + command, shellName}
		}
		err := process.Run(ctx, cmd)
		if err == nil {
			return nil
		}
		if !process.Exited(err) && ctx.Err() == nil {
			return cannotRun{errors.New("it could not be started in the workspace")}
		}
		text := output.String()
		if output.Dropped() > 0 { // the first line may have lost the shell's name
			_, text, _ = strings.Cut(text, "\n")
			text = "[…]\n" + text
		}
		text = ownText.ReplaceAllLiteralString(withoutShellLines(text, shellName), "[the check]")
		if err = fmt.Errorf("%w\n%s", err, text); shellGaveUp(err, text) {
			return cannotRun{err}
		}
		return err
	}
}

// cannotRun makes an error an [ErrCannotRun], and leaves its text alone.
type cannotRun struct{ error }

func (e cannotRun) Unwrap() []error { return []error{e.error, ErrCannotRun} }

// shellGaveUp reports whether the shell could not parse a command, or could not
// find or execute its program.
func shellGaveUp(err error, output string) bool {
	const notExecutable, notFound, notFoundOnWindows = 126, 127, 9009
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && (slices.Contains([]int{notExecutable, notFound, notFoundOnWindows}, exit.ExitCode()) ||
		strings.Contains(output, shellMessage+": syntax error]"))
}

// shellMessage starts what stands in for each thing that the shell said.
const shellMessage = "[a message from the shell"

// shellComplaints are the parts of a shell's messages that give nothing away.
var shellComplaints = []string{"not found", "no such file", "permission denied", "syntax error"}

// withoutShellLines keeps only the kind of each thing that the shell said.
func withoutShellLines(text, shellName string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		before, message, fromShell := strings.Cut(line, shellName)
		out.WriteString(before)
		if !fromShell {
			continue
		}
		out.WriteString(shellMessage)
		if i := slices.IndexFunc(shellComplaints, func(c string) bool { return strings.Contains(strings.ToLower(message), c) }); i >= 0 {
			out.WriteString(": " + shellComplaints[i])
		}
		out.WriteString("]\n")
	}
	return out.String()
}

// programPath finds a script that a command runs, directly or through a shell.
var programPath = regexp.MustCompile(`^(?:(?:\S*/)?(?:ba|da|z)?sh\s+([^-\s]\S*)|([^\s=]*[/\\]\S+))`)

// ownTextPattern matches a command, each of its lines, and the scripts that they
// start with, which name themselves in their errors. It is nil for a blank command.
func ownTextPattern(command string) *regexp.Regexp {
	var texts []string
	for line := range strings.Lines(strings.ToValidUTF8(command, "\n")) {
		line = strings.TrimSpace(line)
		texts = append(texts, line)
		if m := programPath.FindStringSubmatch(line); m != nil {
			texts = append(texts, strings.Trim(m[1]+m[2], `"';`))
		}
	}
	var patterns []string
	for _, text := range texts {
		if text != "" {
			patterns = append(patterns, boundary(text[0])+regexp.QuoteMeta(text)+boundary(text[len(text)-1]))
		}
	}
	if patterns == nil {
		return nil
	}
	return regexp.MustCompile(strings.Join(patterns, "|"))
}

// boundary keeps a command such as "make" from matching inside "makefile".
func boundary(edge byte) string {
	if syntax.IsWordChar(rune(edge)) {
		return `\b`
	}
	return ""
}
