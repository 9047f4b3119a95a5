package commands

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// An action runs one command that has been allowed, and returns its exit status.
type action func(ctx context.Context, sh *shell) (int, error)

// harmlessAssignments are what models put in front of git by habit. They are dropped.
var harmlessAssignments = []string{"GIT_PAGER=cat", "GIT_PAGER=", "PAGER=cat", "PAGER=", "GIT_OPTIONAL_LOCKS=0", "NO_COLOR=1"}

// judge decides on one command, which may have NAME=value words in front. It
// looks at nothing but the words, so it serves both before a line runs and while it does.
func (p Policy) judge(args []string) (action, error) {
	if err := p.checkDenied(args, 0); err != nil {
		return nil, err
	}
	command := withoutAssignments(args)
	if len(command) == 0 || isUnknown(command[0]) {
		return nil, needsShell("shell syntax", "write out the name of each program")
	}
	env := args[:len(args)-len(command)]
	plain := !slices.ContainsFunc(env, func(pair string) bool { return !slices.Contains(harmlessAssignments, pair) })

	var why error
	switch name := command[0]; {
	case !plain:
		why = errors.New("setting a variable for a command is not allowed")
	case name == "git":
		call, err := parseGit(command[1:])
		if err == nil {
			return call.run, nil
		}
		// No pattern lifts the rules of a subcommand that only reads, or "git diff:*" would allow --output.
		if _, final := errors.AsType[*Refusal](err); final {
			return nil, err
		}
		why = err
	case builtins[name] != nil:
		return func(_ context.Context, sh *shell) (int, error) { return builtins[name](sh, command[1:]) }, nil
	case filters[name].options != "" && !p.granted(args):
		checked, err := filters[name].check(name, command[1:])
		if err == nil {
			return program(nil, checked), nil
		}
		why = err
	}
	switch {
	case p.granted(args):
		return program(env, command), nil
	case !plain && p.granted(command):
		return nil, needsShell("a variable for a command", "%v; leave out %s=", why, strings.SplitN(env[0], "=", 2)[0])
	}
	return nil, p.notGranted(args, why)
}
