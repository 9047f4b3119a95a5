package commands

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

// builtins are the commands that need no program, and that every agent has.
var builtins = map[string]func(sh *shell, args []string) (int, error){
	"true":   func(*shell, []string) (int, error) { return 0, nil },
	":":      func(*shell, []string) (int, error) { return 0, nil },
	"false":  func(*shell, []string) (int, error) { return 1, nil },
	"pwd":    func(sh *shell, _ []string) (int, error) { return sh.print(sh.dir + "\n") },
	"cd":     (*shell).cd,
	"echo":   (*shell).echo,
	"printf": (*shell).printf,
}

func (sh *shell) cd(args []string) (int, error) {
	if len(args) != 1 {
		return sh.fail(1, errors.New("cd: name one folder"))
	}
	dir, err := sh.folder(sh.dir, args[0])
	if err != nil {
		return sh.fail(1, err)
	}
	sh.dir = dir
	return 0, nil
}

func (sh *shell) echo(args []string) (int, error) {
	end, escapes := "\n", false
	for ; len(args) > 0 && len(args[0]) > 1 && strings.TrimRight(args[0], "ne") == "-"; args = args[1:] {
		escapes = escapes || strings.Contains(args[0], "e")
		if strings.Contains(args[0], "n") {
			end = ""
		}
	}
	text := strings.Join(args, " ")
	if escapes {
		text, _, _ = expand.Format(nil, "%b", []string{text})
	}
	return sh.print(text + end)
}

func (sh *shell) printf(args []string) (int, error) {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return sh.fail(2, errors.New("printf: give a format"))
	}
	for format, values := args[0], args[1:]; ; {
		text, used, err := expand.Format(nil, format, values)
		if err != nil {
			return sh.fail(1, err)
		}
		if err := sh.spend(len(text)); err != nil {
			return 0, err
		}
		if _, err := sh.print(text); err != nil || used == 0 || used >= len(values) {
			return 0, err
		}
		values = values[used:]
	}
}

func (sh *shell) print(text string) (int, error) {
	_, err := io.WriteString(sh.stdout, text)
	return 0, err
}

// fail reports an error as a command would, unless it is a refusal, which ends the line.
func (sh *shell) fail(status int, err error) (int, error) {
	if _, ok := errors.AsType[*Refusal](err); ok {
		return 0, err
	}
	_, err = fmt.Fprintln(sh.stderr, err)
	return status, err
}
