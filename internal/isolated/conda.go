//go:build integration

package isolated

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// CondaInstall installs packages from conda-forge, each given as name=version or
// name=version=build, into dir. Their programs are then in its bin folder.
func CondaInstall(t *testing.T, dir string, packages ...string) {
	t.Helper()
	args := append([]string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}, packages...)
	out, err := exec.CommandContext(t.Context(), "micromamba", args...).CombinedOutput()
	require.NoError(t, err, "this test needs micromamba, to install %s\n%s", packages, out)
}
