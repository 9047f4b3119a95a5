//go:build integration

package mcpserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/isolated"
)

func buildCorral(t *testing.T, dir string) {
	out, err := exec.Command("go", "build", "-o", dir, "../../cmd/corral").CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// TestTypeScriptClient has the official TypeScript SDK drive the built command on
// each transport. The assertions are in the scripts of testdata.
func TestTypeScriptClient(t *testing.T) {
	dir, inside := isolated.Run(t, func(dir string) {
		isolated.NPMInstall(t, dir, "@modelcontextprotocol/sdk@1.32.3")
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
		buildCorral(t, dir)
	})
	if !inside {
		return
	}
	for _, args := range [][]string{
		{"client.mjs", "stdio"}, {"client.mjs", "http"},
		{"reconnect.mjs", "stdio", "kill"}, {"reconnect.mjs", "stdio", "exit"},
		{"reconnect.mjs", "http", "kill"}, {"reconnect.mjs", "http", "exit"},
	} {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), "node", append([]string{filepath.Join(dir, args[0])}, args[1:]...)...)
			cmd.Dir = t.TempDir()
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			require.Contains(t, string(out), "all checks passed")
		})
	}
}
