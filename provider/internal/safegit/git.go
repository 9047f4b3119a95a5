// Package safegit runs git in a repository that nobody vouches for. Git is told
// to start none of the programs that the repository's settings name, and to
// stay off the network. It needs git 2.31 or later.
package safegit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-run/corral/internal/process"
)

// Git says where and how to run git. Filters have names of the repository's
// choosing, so call [Git.ReadSettings] before any command that reads or writes
// the files of the working tree.
type Git struct {
	Dir string
	// Flags come before the subcommand.
	Flags []string
	// Index, if set, is a file to use in place of the repository's index.
	Index string
	// Home lets git read the user's own settings.
	Home bool
	// Trusted leaves filters and the network on. Hooks stay off.
	Trusted bool
	// Hide reports whether a variable is kept from git, and may be nil.
	Hide func(name, value string) bool
	// Overrides win over every file of settings.
	Overrides []Setting
}

// A Setting is one value of git's configuration.
type Setting struct {
	Key, Value string
	// Scope and File say where it was read. The scope is "system", "global", "local", "worktree" or "command".
	Scope, File string
}

// noPrograms turns off the programs that have fixed keys.
var noPrograms = []Setting{
	{Key: "core.hooksPath", Value: os.DevNull},
	{Key: "core.fsmonitor"},
	{Key: "log.showSignature", Value: "false"},
	{Key: "gpg.program", Value: os.DevNull},
	{Key: "gpg.x509.program", Value: os.DevNull},
	{Key: "gpg.ssh.program", Value: os.DevNull},
	{Key: "submodule.recurse", Value: "false"},
}

// locationVariables are set when corral runs from a git hook, and would point
// git at the wrong repository or index.
var locationVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}

// Command returns the command for git with these arguments.
func (g Git) Command(args ...string) process.Command {
	env := []string{"GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0"}
	if g.Index != "" {
		env = append(env, "GIT_INDEX_FILE="+g.Index)
	}
	if !g.Trusted {
		env = append(env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
	}
	// Unlike -c, these variables take any key, even one with an equals sign.
	count := 0
	if g.Home {
		count, _ = strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	} else {
		env = append(env, "HOME="+os.DevNull, "XDG_CONFIG_HOME=")
	}
	for _, s := range slices.Concat(noPrograms, g.Overrides) {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, s.Value))
		count++
	}
	return process.Command{
		Args: slices.Concat([]string{"git", "--no-pager"}, g.Flags, args),
		Dir:  g.Dir,
		Hide: g.hides,
		Env:  append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(count)),
	}
}

func (g Git) hides(name, value string) bool {
	switch {
	case g.Hide != nil && g.Hide(name, value), slices.Contains(locationVariables, name), name == "GIT_CONFIG_PARAMETERS":
		return true
	case g.Trusted, name == "GIT_EXEC_PATH", name == "GIT_CONFIG_NOSYSTEM":
		return false
	case strings.HasPrefix(name, "GIT_CONFIG_"), name == "GIT_CEILING_DIRECTORIES":
		return !g.Home
	}
	return strings.HasPrefix(name, "GIT_")
}

// Run runs git with the given input. If it fails, the error has what it said.
func (g Git) Run(ctx context.Context, stdin string, stdout io.Writer, args ...string) error {
	stderr := &process.Tail{Limit: 1 << 10}
	c := g.Command(args...)
	c.Stdin, c.Stdout, c.Stderr = stdin, stdout, stderr
	err := process.Run(ctx, c)
	if process.Exited(err) {
		err = fmt.Errorf("git: %s (%w)", strings.TrimSpace(stderr.String()), err)
	}
	return err
}

// Output is [Git.Run] for output of up to 64 MiB, which is enough to list a million files.
func (g Git) Output(ctx context.Context, args ...string) (string, error) {
	stdout := &process.Buffer{Limit: 64 << 20}
	err := g.Run(ctx, "", stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// ReadSettings returns the settings in git's order, where the last wins. Unless
// g is trusted, it also turns off each filter that they define.
func (g *Git) ReadSettings(ctx context.Context) ([]Setting, error) {
	out, err := g.Output(ctx, "config", "--list", "--null", "--show-scope", "--show-origin")
	if err != nil {
		return nil, err
	}
	var settings []Setting
	for fields := range slices.Chunk(Split(out), 3) {
		if len(fields) < 3 {
			return nil, errors.New("git listed its settings in an unknown form")
		}
		key, value, found := strings.Cut(fields[2], "\n")
		if !found {
			value = "true"
		}
		settings = append(settings, Setting{Key: key, Value: value, Scope: fields[0], File: strings.TrimPrefix(fields[1], "file:")})
		if strings.HasPrefix(key, "filter.") && !g.Trusted {
			g.Overrides = append(g.Overrides, Setting{Key: key}) // no command, and for "required", false
		}
	}
	return settings, nil
}

// Split returns the items of output in which each ends with a NUL.
func Split(output string) []string {
	items := strings.Split(output, "\x00")
	return items[:len(items)-1]
}
