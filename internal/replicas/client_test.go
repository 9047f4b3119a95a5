//go:build integration && linux

package replicas

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/apitest"
	"github.com/corral-run/corral/internal/isolated"
)

// generatedClient starts, follows and answers a run. The assertions are in
// testdata/client.ts, which the compiler checks against the generated types.
func generatedClient(t *testing.T, c *cluster) {
	dir := t.TempDir()
	isolated.NPMInstall(t, dir, "@hey-api/openapi-ts@0.99.0", "typescript@5.9.3", "@types/node@22.20.8")
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	document := apitest.Client{T: t, URL: c.at(0).url}.OK("GET", "/v1/openapi.json", "")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "openapi.json"), []byte(document.Raw), 0o600))

	var out []byte
	for _, args := range [][]string{
		{isolated.Bin(dir, "openapi-ts"), "--input", "./openapi.json", "--output", "generated"},
		{isolated.Bin(dir, "tsc"), "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext", "client.ts"},
		{"client.js", token, c.at(0).url, c.at(1).url, c.at(2).url},
	} {
		cmd := exec.CommandContext(t.Context(), "node", args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + t.TempDir()}
		var err error
		out, err = cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	require.Contains(t, string(out), "all checks passed")
}
