package commands

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A gitCall is a read-only use of git.
type gitCall struct {
	subcommand
	name    string   // its key in subcommands
	folders []string // of each -C
	flags   []string // other flags of git itself
	args    arguments
}

var errWrites = errors.New("only its read-only forms are allowed")

// harmlessSettings may be given with -c. They are dropped, since there is never a pager or colour.
var harmlessSettings = []string{"core.pager=*", "pager.*", "color.*"}

// unsafeFields matches the parts of a format or a sort key that run gpg, or print any object that a ref points to.
var unsafeFields = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`%[-+ ]?G|%\(\*?(?:raw|signature)|^-?(?:v:|version:)?\*?signature(?::\w+)?$`)
})

// parseGit reads the arguments of git. An error that is not a [*Refusal] is
// about a command that a pattern may still allow.
func parseGit(args []string) (*gitCall, error) {
	c := new(gitCall)
	args, flagErr := c.parseFlags(args)
	if len(args) == 0 {
		return nil, errors.New("name a subcommand")
	}
	c.name, args = args[0], args[1:]
	if c.name == "reflog" && (len(args) == 0 || !slices.Contains([]string{"show", "list", "exists", "expire", "delete", "drop", "write"}, args[0])) {
		c.name = "reflog show"
	} else if len(args) > 0 && subcommands[c.name+" "+args[0]].options != "" {
		c.name, args = c.name+" "+args[0], args[1:]
	}
	var ok bool
	if c.subcommand, ok = subcommands[c.name]; !ok {
		return nil, errors.New("it is not among the read-only git commands")
	}
	err := flagErr
	if err == nil {
		err = c.parseArguments(args)
	}
	if _, refused := errors.AsType[*Refusal](err); err != nil && !refused && !c.mixed {
		err = needsShell(fmt.Sprintf("an option of %q", "git "+c.name), "git %s: %v; try again without it", c.name, err)
	}
	return c, err
}

// parseFlags reads what comes before the subcommand, and returns the rest.
func (c *gitCall) parseFlags(args []string) (rest []string, err error) {
	if slices.Equal(args, []string{"--version"}) {
		return []string{"version"}, nil
	}
	rest = withoutGitFlags(append([]string{"git"}, args...))[1:]
	flags, err := optionList("-C= -c= -P --no-pager --no-optional-locks").parse(args[:len(args)-len(rest)])
	c.folders = flags.values("-C")
	for _, setting := range flags.values("-c") {
		switch key := strings.ToLower(setting); {
		case matchGlob("core.quotepath=*", key):
			c.flags = append(c.flags, "-c", setting)
		case !slices.ContainsFunc(harmlessSettings, func(glob string) bool { return matchGlob(glob, key) }):
			err = errors.New("changing a setting with -c is not allowed")
		}
	}
	return rest, err
}

func (c *gitCall) parseArguments(args []string) (err error) {
	if c.name == "shortlog" { // where -n is not a count
		c.options = optionList(strings.Replace(string(c.options), " -n= ", " -n ", 1))
	}
	if c.args, err = c.options.parse(args); err != nil {
		return err
	}
	c.args = slices.DeleteFunc(c.args, func(a argument) bool { return a.option == "--color" || a.option == "--color-moved" })
	operands := c.args.operands()
	listing := c.args.has(strings.Fields("-l --list --contains --no-contains --merged --no-merged --points-at")...)
	switch {
	case c.name == "branch" && len(operands) > 0 && !listing,
		c.name == "tag" && len(operands) > 0 && !listing && !c.args.has("-n"),
		c.name == "symbolic-ref" && len(operands) != 1,
		c.name == "remote" && len(operands) > 0:
		return errWrites
	case c.name == "config":
		_, err := c.settingsQuery()
		return err
	case c.name == "branch" && len(operands) > 0:
		c.forced = []string{"--list"}
	case c.name == "stash show" && len(operands) == len(c.args):
		c.args = append(c.args, argument{option: "--stat"}) // its default, which the forced options would turn into a patch
	case c.args.has("--graph") && c.args.has(patchOptions...):
		return errors.New("--graph is not allowed together with a patch")
	case c.probes() && c.args.has("--follow", "-L", "--find-copies-harder", "-C", "--find-copies"):
		return errors.New("--follow, -L and -C are not allowed together with -S, -G or --check")
	}
	for _, a := range c.args {
		switch a.option {
		case "--diff-merges":
			if strings.HasPrefix(a.value, "r") {
				return errors.New("--diff-merges=remerge runs merge drivers, and is not allowed")
			}
		case "--format", "--pretty", "--sort", "--group":
			if unsafeFields().MatchString(a.value) {
				return errors.New("a format may not check signatures or print raw objects")
			}
		}
	}
	return c.checkNames("")
}
