package commands

import (
	"errors"
	"regexp"
	"slices"
	"sync"
)

// A filter is a program that, with these arguments, reads only its standard input and writes only its output.
type filter struct {
	options optionList
	// operands is how many it may have before they would name files.
	operands int
}

var filters = map[string]filter{
	"head": {options: "-# -n= -c= --lines= --bytes="},
	"tail": {options: "-# -n= -c= --lines= --bytes="},
	"wc":   {options: "-l -w -c -m -L --lines --words --bytes --chars"},
	"sort": {options: "-b -d -f -g -h -n -r -s -u -V -z -k= -t= --reverse --unique --numeric-sort --key="},
	"uniq": {options: "-c -d -u -i -f= -s= --count"},
	"cut":  {options: "-s -b= -c= -d= -f= --delimiter= --fields= --complement"},
	"cat":  {options: "-n -b -s -A -e -t -v"},
	"nl":   {options: "-b= -w= -s= -v="},
	"tr":   {options: "-c -d -s", operands: 2},
	"sed":  {options: "-n -E -r", operands: 1},
	"grep": {operands: 1, options: `-# -E -F -P -G -i -v -w -x -c -n -o -q -s -a -h -e= -m= -A= -B= -C= --color? --regexp= --max-count=
		--extended-regexp --fixed-strings --ignore-case --invert-match --count --line-number --only-matching --quiet`},
	"basename": {options: "-a", operands: 2},
	"dirname":  {options: "-z", operands: 1},
}

// sedScript matches the scripts that pick lines or replace text. Others can read, write and run things.
// A slash in brackets or after a backslash is left out, since seds differ on where the expression then ends.
var sedScript = sync.OnceValue(func() *regexp.Regexp {
	const text = `(?:[^/\\\[\n]|\\[^/\[\n]|\[\^?[^/\\\[\]\n^][^/\\\[\]\n]*\])*`
	const address = `(?:[0-9` + unknown + `]+|\$|/` + text + `/)`
	const command = ` *(?:` + address + `(?:,` + address + `)?)? *(?:[pdq]|s/` + text + `/[^/\\\n]*(?:\\[0-9nt][^/\\\n]*)*/[gp]*) *`
	return regexp.MustCompile(`^` + command + `(?:;` + command + `)*$`)
})

// check returns the arguments to run the filter with.
func (f filter) check(name string, args []string) ([]string, error) {
	parsed, err := f.options.parse(args)
	if err != nil {
		return nil, err
	}
	operands := parsed.operands()
	if len(operands) > f.operands || len(operands) > 0 && parsed.has("-e", "--regexp") {
		return nil, errors.New("it may read only from a pipe")
	}
	if name == "sed" && (len(operands) == 0 || !sedScript().MatchString(operands[0])) {
		return nil, errors.New("only simple scripts such as 10,20p and s/a/b/ are allowed")
	}
	// Some systems take an option after an operand for the name of a file.
	options := slices.DeleteFunc(parsed, func(a argument) bool { return a.option == "" || a.option == "--" }).words()
	if len(operands) > 0 {
		options = append(options, "--")
	}
	return slices.Concat([]string{name}, options, operands), nil
}
