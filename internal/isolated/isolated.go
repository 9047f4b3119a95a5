//go:build integration

// Package isolated tests against other people's programs without letting them
// reach the network or the machine's own settings.
//
//	func TestClient(t *testing.T) {
//		dir, inside := isolated.Run(t, func(dir string) { isolated.NPMInstall(t, dir, "client@1.2.3") })
//		if !inside {
//			return
//		}
//		// Start a mock on 127.0.0.1, and run isolated.Bin(dir, "client").
//	}
package isolated

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/process"
)

// dirVariable marks the inner run of a test, and holds its prepared folder.
const dirVariable = "CORRAL_ISOLATED_DIR"

// Run runs the calling top-level test again, in a network namespace that has
// only loopback, with a throwaway HOME and no other variables but PATH and
// TMPDIR. The PATH holds node and the system's own programs.
//
// In the outer run it first calls prepare, which has the network and the Go
// tools, and returns inside == false once the inner run has passed. In the
// inner run it returns at once, with the folder that prepare filled.
func Run(t *testing.T, prepare func(dir string)) (dir string, inside bool) {
	t.Helper()
	if dir := os.Getenv(dirVariable); dir != "" {
		return dir, true
	}
	dir = t.TempDir()
	prepare(dir)

	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run="+pattern(t),
		"-test.timeout="+flag.Lookup("test.timeout").Value.String())
	cmd.Env = []string{dirVariable + "=" + dir, "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "PATH=" + searchPath(t)}
	unshare(t, cmd)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "in isolation:\n%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name()+" ", "the test did not run in isolation")
	t.Logf("in isolation:\n%s", out)
	return dir, false
}

// pattern selects the test, and the subtests that the outer run was asked for.
func pattern(t *testing.T) string {
	pattern := "^" + regexp.QuoteMeta(t.Name()) + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	return pattern
}

// searchPath links node alone, since its folder also holds the machine's global packages.
func searchPath(t *testing.T) string {
	bin := t.TempDir()
	if node, err := exec.LookPath("node"); err == nil {
		require.NoError(t, os.Symlink(node, filepath.Join(bin, "node")))
	}
	return bin + ":/usr/bin:/bin"
}

// NPMInstall installs packages, each given as name@version, into dir. It runs
// none of their install scripts, which would have the network.
func NPMInstall(t *testing.T, dir string, packages ...string) {
	t.Helper()
	log := &process.Tail{Limit: 8 << 10}
	err := process.Run(t.Context(), process.Command{
		Args:   append([]string{"npm", "install", "--prefix", dir, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"}, packages...),
		Dir:    dir,
		Stdout: log, Stderr: log,
	})
	require.NoError(t, err, "npm install:\n%s", log)
}

// Bin is the path of a program that [NPMInstall] put in dir.
func Bin(dir, name string) string { return filepath.Join(dir, "node_modules", ".bin", name) }
