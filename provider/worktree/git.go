package worktree

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/corral-run/corral/internal/process"
)

// locationVariables are set when corral runs from a git hook, and would point
// git at the wrong repository or index.
var locationVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}

// git runs git in dir, without the repository's hooks, and returns its output.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	stdout, stderr := &process.Buffer{Limit: 1 << 20}, &process.Tail{Limit: 1 << 10}
	err := process.Run(ctx, process.Command{
		Args:   append([]string{"git", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor="}, args...),
		Dir:    dir,
		Hide:   func(name, _ string) bool { return slices.Contains(locationVariables, name) },
		Stdout: stdout, Stderr: stderr,
	})
	if process.Exited(err) {
		err = fmt.Errorf("git: %s (%w)", strings.TrimSpace(stderr.String()), err)
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}
