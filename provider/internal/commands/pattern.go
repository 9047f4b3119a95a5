package commands

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Words are joined by a NUL for matching, since no argument can hold one.
const wordBreak = "\x00"

// CheckPattern says what is wrong with a pattern for [Policy.Allowed], if anything.
func CheckPattern(pattern string) error {
	words, err := patternWords(pattern)
	switch {
	case strings.HasPrefix(pattern, "Bash("):
		err = errors.New("leave out the Bash( ) around it")
	case matchesAll(pattern):
		err = errors.New("it matches every command, which is what --allow-shell is for")
	case err == nil && strings.HasPrefix(words[0], "-"):
		err = errors.New("it must start with a program")
	}
	if err != nil {
		return fmt.Errorf("%.100q is not a command pattern such as 'go test:*' or 'make lint': %w", pattern, err)
	}
	return nil
}

// patternWords splits a pattern as the shell would. A final ":*" is another way to write " *".
func patternWords(pattern string) ([]string, error) {
	if before, ok := strings.CutSuffix(strings.TrimSpace(pattern), ":*"); ok {
		pattern = before + " *"
	}
	errForm := errors.New("it must be one command, with no operators, redirects or substitutions")
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(pattern)) {
		if err != nil {
			return nil, errForm
		}
		words = append(words, staticWord(word))
	}
	if len(words) == 0 || slices.ContainsFunc(words, isUnknown) || strings.ContainsAny(pattern, "\n"+wordBreak) {
		return nil, errForm
	}
	return words, nil
}

func matchesAll(pattern string) bool {
	return strings.Contains(pattern, "*") && strings.Trim(pattern, "*: ") == ""
}

func matchesAny(patterns, args []string) bool {
	command := strings.Join(args, wordBreak)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		words, err := patternWords(pattern)
		if err != nil {
			return false
		}
		glob := strings.Join(words, wordBreak)
		// A final * may also stand for no arguments at all.
		return matchGlob(glob, command) || matchGlob(strings.TrimSuffix(glob, wordBreak+"*"), command)
	})
}

// matchGlob matches text to a glob in which * stands for anything, and nothing else is special.
func matchGlob(glob, text string) bool {
	pieces := strings.Split(glob, "*")
	text, ok := strings.CutPrefix(text, pieces[0])
	if !ok || len(pieces) == 1 {
		return ok && text == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if _, text, ok = strings.Cut(text, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, pieces[len(pieces)-1])
}

// granted reports whether the host and the agent's type both give a command.
func (p Policy) granted(args []string) bool {
	return (p.Shell || matchesAny(p.Allowed, args)) && (p.Only == nil || matchesAny(p.Only, args))
}

// wrappers run a command that is given among their arguments.
var wrappers = strings.Fields("builtin busybox command doas env exec find ionice nice nohup setsid stdbuf sudo time timeout watch xargs")

// shells run a line that is given among their arguments.
var shells = strings.Fields("sh bash dash ksh zsh eval trap")

// checkDenied refuses a command that matches [Policy.Denied], also behind a
// path, git's own flags, a wrapper or another shell. Depth counts those shells.
func (p Policy) checkDenied(args []string, depth int) error {
	args = withoutAssignments(args)
	if len(p.Denied) == 0 || len(args) == 0 {
		return nil
	}
	starts := 1
	if slices.Contains(wrappers, path.Base(args[0])) {
		starts = min(len(args), 64) // wrappers' own options vary, so try each word
	}
	for i := range starts {
		command := slices.Concat([]string{path.Base(args[i])}, args[i+1:])
		if matchesAny(p.Denied, args[i:]) || matchesAny(p.Denied, command) || matchesAny(p.Denied, withoutGitFlags(command)) {
			return denied(command)
		}
		if slices.Contains(shells, command[0]) {
			rest := command[1:]
			if c := slices.IndexFunc(rest, func(arg string) bool { return matchGlob("-*c*", arg) && arg[1] != '-' }); c >= 0 && command[0] != "eval" {
				rest = rest[c+1:]
			}
			return p.checkDeniedIn(strings.Join(rest, " "), depth+1)
		}
	}
	return nil
}

// checkDeniedIn checks each command of a line that a real shell will run.
func (p Policy) checkDeniedIn(line string, depth int) error {
	const maxShells = 4
	if depth > maxShells {
		return unreadable("it nests too many shells")
	}
	file, err := parseLine(line)
	if err != nil {
		return err
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok {
			if err := p.checkDenied(staticArgs(call), depth); err != nil {
				return err
			}
		}
	}
	return nil
}

// withoutAssignments drops the NAME=value words in front of a command.
func withoutAssignments(args []string) []string {
	for len(args) > 0 {
		if name, _, ok := strings.Cut(args[0], "="); !ok || !syntax.ValidName(name) {
			break
		}
		args = args[1:]
	}
	return args
}

// withoutGitFlags drops what stands between git and its subcommand.
func withoutGitFlags(args []string) []string {
	if len(args) == 0 || args[0] != "git" {
		return args
	}
	rest := args[1:]
	for len(rest) > 0 && strings.HasPrefix(rest[0], "-") {
		if len(rest) > 1 && slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}, rest[0]) {
			rest = rest[1:]
		}
		rest = rest[1:]
	}
	return slices.Concat(args[:1], rest)
}
