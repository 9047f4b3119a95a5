package commands

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/process"
)

// gitFatal is git's own exit status for an error.
const gitFatal = 128

func (c *gitCall) run(ctx context.Context, sh *shell) (int, error) {
	fail := func(err error) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return sh.fail(gitFatal, err)
	}
	repo, err := c.open(ctx, sh)
	if err != nil {
		return fail(err)
	}
	switch c.name {
	case "config":
		return c.printSettings(sh, repo.settings)
	case "diff":
		scratch, err := lockedIndex(repo.gitDir)
		defer os.RemoveAll(scratch)
		if err != nil {
			return 0, err
		}
		repo.Index = filepath.Join(scratch, "index")
	case "shortlog":
		if sh.stdin == nil && len(c.args.operands()) == 0 && !c.args.has("--all", "--branches", "--tags", "--remotes") {
			c.args = slices.Insert(c.args, 0, argument{value: "HEAD"}) // as on a terminal; otherwise it reads a log from its input
		}
	}
	args, err := c.guard(ctx, repo)
	if err != nil {
		return fail(err)
	}
	return c.start(ctx, sh, repo, args)
}

// start runs git itself, and screens its output.
func (c *gitCall) start(ctx context.Context, sh *shell, repo *repository, args []string) (int, error) {
	command := repo.Command(slices.Concat(c.flags, strings.Fields(c.name), c.forced, args)...)
	// Remotes' addresses turn up in messages, listings and reflogs. In a file, an address is the file's own text.
	stdout := &screen{w: sh.stdout, prefix: repo.prefix, addresses: !c.content || c.name == "reflog show" || c.args.has("-g", "--walk-reflogs")}
	stderr := &screen{w: sh.stderr, addresses: true}
	command.Stdout, command.Stderr = stdout, stderr
	if c.name == "shortlog" {
		command.Input = sh.stdin
	}
	status, err := exitStatus(process.Run(ctx, command))
	if err == nil {
		err = cmp.Or(stdout.flush(), stderr.flush())
	}
	if err == nil && repo.notice != "" {
		_, err = io.WriteString(sh.stderr, repo.notice)
	}
	return status, err
}

// open follows each -C, and finds the repository there.
func (c *gitCall) open(ctx context.Context, sh *shell) (_ *repository, err error) {
	dir := sh.dir
	for _, name := range c.folders {
		if dir, err = sh.folder(dir, name); err != nil {
			return nil, err
		}
	}
	return sh.openRepository(ctx, dir, c.name != "version")
}

// lockedIndex returns a temporary folder with a copy of the index, and a lock
// on the copy. Git diff rewrites the index that it uses whenever it can lock
// it, and the setting that stops this also makes it list unchanged files.
func lockedIndex(gitDir string) (scratch string, err error) {
	if scratch, err = os.MkdirTemp("", "corral-"); err != nil {
		return "", err
	}
	from, to := filepath.Join(gitDir, "index"), filepath.Join(scratch, "index")
	if err = copyFile(from, to); errors.Is(err, fs.ErrNotExist) {
		err = nil // nothing was ever added
	}
	return scratch, cmp.Or(err, os.WriteFile(to+".lock", nil, 0o600))
}

// copyFile keeps the time of change, by which git knows which entries of an index to distrust.
func copyFile(from, to string) error {
	source, info, err := openRegular(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
