package commands

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/corral-run/corral/provider/internal/safegit"
)

// shownSettings have values that are safe to show. Any other could be, or be a command that holds, a credential.
var shownSettings = strings.Fields(`user.name user.email init.defaultbranch remote.*.url remote.*.pushurl remote.*.fetch remote.pushdefault
	branch.*.remote branch.*.merge branch.*.rebase submodule.*.url submodule.*.active url.*.insteadof pull.* push.default fetch.prune
	core.repositoryformatversion core.bare core.filemode core.logallrefupdates core.ignorecase core.symlinks core.autocrlf core.eol
	core.hookspath core.sparsecheckout extensions.* commit.gpgsign merge.conflictstyle diff.algorithm diff.renames color.*`)

// settingsQuery returns the test for the keys that a call of git config asks for.
func (c *gitCall) settingsQuery() (func(key string) bool, error) {
	operands := c.args.operands()
	if len(operands) == 2 && operands[0] == "get" {
		operands = operands[1:]
	}
	switch {
	case c.args.has("-l", "--list") && len(operands) == 0, slices.Equal(operands, []string{"list"}):
		return func(string) bool { return true }, nil
	case len(operands) != 1:
		return nil, errWrites
	case c.args.has("--get-regexp"):
		re, err := regexp.Compile("(?i)" + operands[0])
		if err != nil {
			return nil, err
		}
		return re.MatchString, nil
	case !strings.Contains(operands[0], ".") && !isUnknown(operands[0]):
		return nil, errWrites
	}
	return func(key string) bool { return strings.EqualFold(key, operands[0]) }, nil
}

// printSettings answers git config from the settings as they were read, since
// git itself would show credentials, and the overrides that make it safe.
func (c *gitCall) printSettings(sh *shell, settings []safegit.Setting) (int, error) {
	wanted, err := c.settingsQuery()
	if err != nil {
		return 0, err
	}
	listing := c.args.has("-l", "--list") || slices.Contains(c.args.operands(), "list")
	var lines []string
	for _, s := range settings {
		key, value := strikeAddresses(s.Key), strikeAddresses(s.Value)
		if !wanted(key) || c.args.has("--local", "--global") && !c.args.has("--"+s.Scope) {
			continue
		}
		if !slices.ContainsFunc(shownSettings, func(glob string) bool { return matchGlob(glob, key) }) {
			value = struck
		}
		switch {
		case c.args.has("--name-only"):
			lines = append(lines, key)
		case listing:
			lines = append(lines, key+"="+value)
		case c.args.has("--get-regexp"):
			lines = append(lines, fmt.Sprint(key, " ", value))
		case c.args.has("--get-all"):
			lines = append(lines, value)
		default:
			lines = []string{value} // the last one wins
		}
	}
	if len(lines) == 0 {
		return 1, nil
	}
	return sh.print(strings.Join(lines, "\n") + "\n")
}
