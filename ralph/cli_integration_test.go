//go:build integration && unix

package ralph

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestTheCommandLineDisbelievesAnEarlyClaim(t *testing.T) {
	home, workspace := t.TempDir(), t.TempDir()
	out, err := exec.Command("go", "build", "-o", home, "../cmd/corral").CombinedOutput()
	require.NoError(t, err, "%s", out)

	// Each round adds a brick, and from the second on says that the wall is built.
	worker := `cat >> prompts; echo brick >> wall
		if [ $(wc -l < wall) -eq 1 ]; then echo '` + continuing("begun") + `'; else echo '` + complete("built") + `'; fi`
	const check = `n=$(($(wc -l < wall))); echo "the wall has $n bricks"; test $n -ge 3 # SECRET`
	cmd := exec.Command(filepath.Join(home, "corral"), "ralph", "Build the wall.", "--exec", worker, "--verify", check, "--json")
	cmd.Dir, cmd.Env = workspace, []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
	out, err = cmd.Output()
	require.NoError(t, err, "%s", out)
	assert.JSONEq(t, `{"status":"complete","roundsStarted":3,"report":`+complete("built")+`,"verified":true}`, gjson.GetBytes(out, "value").Raw)

	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(workspace, name))
		require.NoError(t, err)
		return string(data)
	}
	assert.Equal(t, strings.Repeat("brick\n", 3), read("wall"))
	assert.Contains(t, read("prompts"), "the wall has 2 bricks")
	assert.NotContains(t, read("prompts"), "SECRET")
}
