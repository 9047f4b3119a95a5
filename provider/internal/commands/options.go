package commands

import (
	"fmt"
	"slices"
	"strings"
)

// An optionList names the options that a program may be given, with spaces
// between. After a name, "=" means that it needs a value, and "?" that it may
// have one joined to it. "-#" stands for a number such as -5.
type optionList string

// An argument is an option with any value joined to it, or an operand.
type argument struct {
	option, value string // option is empty for an operand, and "--" for the separator
	hasValue      bool
}

// String spells the argument so that no program can read it in another way:
// in full, by itself, and with its value joined on.
func (a argument) String() string {
	if a.hasValue && strings.HasPrefix(a.option, "--") {
		return a.option + "=" + a.value
	}
	return a.option + a.value
}

type arguments []argument

// parse reads args as getopt would, but takes no abbreviations.
func (l optionList) parse(args []string) (parsed arguments, err error) {
	known := strings.Fields(string(l))
	has := func(spec string) bool { return slices.Contains(known, spec) }
	args = slices.Clone(args)
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		var a argument
		switch {
		case word == "--":
			parsed = append(parsed, argument{option: word})
			for _, operand := range args {
				parsed = append(parsed, argument{value: operand})
			}
			return parsed, nil
		case len(word) < 2 || word[0] != '-':
			a.value = word
		case has("-#") && strings.Trim(word[1:], "0123456789"+unknown) == "":
			a.option = word
		default:
			if word[1] == '-' {
				a.option, a.value, a.hasValue = strings.Cut(word, "=")
			} else {
				a.option, a.value, a.hasValue = word[:2], word[2:], len(word) > 2
			}
			switch {
			case has(a.option + "="):
				if !a.hasValue && len(args) > 0 {
					a.value, a.hasValue, args = args[0], true, args[1:]
				}
				if !a.hasValue {
					return nil, fmt.Errorf("the option %s needs a value", a.option)
				}
			case has(a.option + "?"), has(a.option) && !a.hasValue:
			case has(a.option) && word[1] != '-' && a.value[0] != '-' && len(a.value) < 20: // a bundle, such as -sb
				args = slices.Insert(args, 0, "-"+a.value)
				a = argument{option: a.option}
			default:
				return nil, fmt.Errorf("the option %.40s is not allowed (options must be spelled out in full)", a.option)
			}
		}
		parsed = append(parsed, a)
	}
	return parsed, nil
}

func (as arguments) has(options ...string) bool {
	return slices.ContainsFunc(as, func(a argument) bool { return slices.Contains(options, a.option) })
}

// values returns the values of some options, or for "", the operands.
func (as arguments) values(options ...string) (values []string) {
	for _, a := range as {
		if slices.Contains(options, a.option) {
			values = append(values, a.value)
		}
	}
	return values
}

func (as arguments) operands() []string { return as.values("") }

// split returns what stands before the separator, and the operands after it.
func (as arguments) split() (before arguments, after []string) {
	if i := slices.Index(as, argument{option: "--"}); i >= 0 {
		return as[:i:i], as[i:].operands()
	}
	return as, nil
}

func (as arguments) words() (words []string) {
	for _, a := range as {
		words = append(words, a.String())
		if a.hasValue && a.value == "" && !strings.HasPrefix(a.option, "--") {
			words = append(words, "") // or a short option would take the next word
		}
	}
	return words
}
