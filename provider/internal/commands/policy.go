// Package commands decides which commands an agent may run, and runs them.
//
// Unless the agent has the whole shell, no shell sees its line. The line is
// parsed, and each command in it is judged again with its final arguments just
// before it starts, so what was checked is what runs.
package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/secret"
)

// Policy is the commands of one agent. Patterns are as in Claude Code's
// Bash(...) rules: "git diff:*", "go test *" or "make lint".
type Policy struct {
	// Dir is the agent's directory, absolute.
	Dir string
	// Personal says that the agent works for this machine's user. Otherwise it
	// sees nothing above Dir, and nothing of the home folder.
	Personal bool

	// Shell and Allowed are what the host gives, besides read-only git.
	Shell   bool
	Allowed []string
	// Only, unless it is nil, narrows that to the commands that also match one
	// of its patterns. It never takes read-only git away.
	Only []string
	// Denied takes away the commands that match, whatever gave them. "*" takes all.
	Denied []string
}

// Unrestricted reports whether the agent has the whole shell, with nothing narrowed or denied.
func (p Policy) Unrestricted() bool { return p.wholeShell() && len(p.Denied) == 0 }

// wholeShell reports whether a line that is not denied goes to the system's shell.
func (p Policy) wholeShell() bool {
	return p.Shell && (p.Only == nil || slices.ContainsFunc(p.Only, matchesAll))
}

// None reports whether the agent can run no command at all, not even git.
func (p Policy) None() bool {
	return slices.ContainsFunc(p.Denied, matchesAll) || !p.grants() && p.deniesGit()
}

// grants reports whether the agent may have more than read-only git.
func (p Policy) grants() bool {
	return (p.Shell || len(p.Allowed) > 0) && (p.Only == nil || len(p.Only) > 0)
}

func (p Policy) deniesGit() bool { return matchesAny(p.Denied, []string{"git", unknown}) }

// Describe tells a model what it can run.
func (p Policy) Describe() string {
	if p.None() {
		return "You cannot run commands."
	}
	text := "You can run any shell command."
	if !p.wholeShell() {
		var kinds []string
		if !p.deniesGit() {
			kinds = append(kinds, "read-only git commands (status, diff, log, show, blame, grep, ls-files and the like)")
		}
		switch {
		case !p.grants():
		case p.Shell:
			kinds = append(kinds, fmt.Sprintf("commands that match one of %q", p.Only))
		case p.Only == nil:
			kinds = append(kinds, fmt.Sprintf("commands that match one of %q", p.Allowed))
		default:
			kinds = append(kinds, fmt.Sprintf("commands that match both one of %q and one of %q", p.Allowed, p.Only))
		}
		text = "You can run only " + strings.Join(kinds, ", and ") + ". You can join them with &&, || and ;, use cd, echo and $(...), " +
			"and pipe them into head, tail, wc, sort, uniq, grep or cut, but not redirect to or from a file."
	}
	if len(p.Denied) > 0 {
		text += fmt.Sprintf(" Commands that match one of %q are refused.", p.Denied)
	}
	return text
}

// Check returns a [*Refusal] if the line may not run, and runs nothing. A line
// that passes is safe only through [Policy.Run], which may still refuse it for
// what it finds in the repository or in the output of a substitution.
func (p Policy) Check(line string) error {
	if p.Unrestricted() {
		return nil
	}
	_, err := p.parse(line)
	return err
}

// Run checks a line and runs it, without the keys in its environment. The error
// is a [*Refusal], or says why the line could not run or was stopped.
func (p Policy) Run(ctx context.Context, line string, keys secret.Keys, stdout, stderr io.Writer) (status int, err error) {
	if !p.wholeShell() {
		return p.interpret(ctx, line, keys, stdout, stderr)
	}
	if err := p.Check(line); err != nil {
		return 0, err
	}
	return exitStatus(process.Run(ctx, process.Command{Shell: line, Dir: p.Dir, Hide: keys.InVariable, Stdout: stdout, Stderr: stderr}))
}

// exitStatus separates a command's own failure from a failure to run it.
func exitStatus(err error) (int, error) {
	exit, ok := errors.AsType[*exec.ExitError](err)
	switch {
	case !ok:
		return 0, err
	case exit.ExitCode() < 0:
		return 128, nil // a signal ended it
	}
	return exit.ExitCode(), nil
}
