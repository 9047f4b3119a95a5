package codex

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

const cannotConfine = "codex cannot keep secret files from its commands, so only agents with --allow-shell can run: "

// A trial runs one command in the program's sandbox before any agent relies on it.
type trial struct {
	mu     sync.Mutex
	system rules // nil until it has passed
}

// trialScript tries to read the file $0, and prints where Codex's own programs
// are, which every command needs. A launcher on the PATH does not tell us that.
const trialScript = `cat "$0"; echo; read -r _ _ _ parent _ </proc/self/stat && readlink "/proc/$parent/exe"; command -v rg; true`

// pass returns the rules that let commands use the system's programs, or an
// error if the sandbox does not start or does not hide a file.
func (t *trial) pass(ctx context.Context, cli agentproc.CLI) (rules, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.system != nil {
		return t.system, nil
	}
	output, err := trySandbox(ctx, cli)
	if err != nil {
		return nil, err
	}
	t.system = systemRules()
	for path := range strings.SplitSeq(output, "\n") {
		if path, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) {
			t.system[path] = read
		}
	}
	return t.system, nil
}

func trySandbox(ctx context.Context, cli agentproc.CLI) (output string, err error) {
	unusable := func(why string) error { return fmt.Errorf("%w: %s%s", engine.ErrProviderUnusable, cannotConfine, why) }
	if runtime.GOOS == "windows" {
		return "", unusable("its sandbox for Windows has been known to ignore them. Use WSL")
	}
	scratch, err := newScratch()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	const bait = "this file was readable"
	file := filepath.Join(scratch, "secret")
	if err := os.WriteFile(file, []byte(bait), 0o600); err != nil {
		return "", err
	}

	stdout, stderr := &process.Tail{Limit: 16 << 10}, process.NewStderr()
	err = process.Run(ctx, process.Command{
		Args: []string{
			cli.Path, "sandbox", "--permission-profile=" + profileName,
			"--config=" + setting("permissions."+profileName+".filesystem", rules{":root": read, file: deny}),
			"--", "/bin/sh", "-c", trialScript, file,
		},
		Dir:    scratch,
		Hide:   cli.Keys.InVariable,
		Env:    []string{"CODEX_HOME=" + scratch}, // this command has no flag to ignore the user's settings
		Stdout: stdout, Stderr: stderr,
	})
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case strings.Contains(stdout.String(), bait):
		return "", unusable("its sandbox let a command read a denied file. Update it")
	case err != nil && stdout.String() == "":
		return "", unusable("it is too old, or its sandbox does not start here: " + agentproc.Failure(err, stderr.String()).Message)
	}
	return stdout.String(), nil
}

// systemRules give what Codex takes to be the least that programs need. That
// includes /etc, so they take away the parts of it that are not for every user.
func systemRules() rules {
	system := rules{":minimal": read}
	if runtime.GOOS == "darwin" {
		system["/opt/homebrew/bin"], system["/opt/homebrew/opt"], system["/opt/homebrew/Cellar"] = read, read, read
		return system
	}
	_ = filepath.WalkDir("/etc", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Mode()&0o004 != 0 || !isPlain(path) {
			return nil
		}
		system[path] = deny
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return system
}
