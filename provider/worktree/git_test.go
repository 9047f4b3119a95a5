//go:build unix

package worktree

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/command"
)

// writeOnly is a provider whose children can run no commands.
type writeOnly struct{ engine.Provider }

func (writeOnly) Permissions() provider.Permissions { return provider.Permissions{Write: true} }

func TestFiltersRunOnlyForChildrenWithCommands(t *testing.T) {
	f := setUp(t)
	ran := filepath.Join(t.TempDir(), "ran")
	require.NoError(t, process.Run(t.Context(), process.Command{Dir: f.repo, Env: []string{"RAN=" + ran}, Shell: `
		echo 'a filter=upper' > .gitattributes && git add . && ` + commit + ` && git config filter.upper.required true &&
		git config filter.upper.smudge "touch $RAN; tr a-z A-Z" && git config filter.upper.clean "touch $RAN; tr A-Z a-z"`}))

	sh, err := command.New(command.Config{Command: "sh -e"})
	require.NoError(t, err)
	out := pt.Call(t, WrapIn(writeOnly{sh}, f.home), f.request("touch a; cat a"))
	assert.Equal(t, "committed", out.Text)
	require.Len(t, out.Notes, 1)
	assert.Contains(t, out.Notes[0], "without git's filters")
	assert.NoFileExists(t, ran)

	assert.Equal(t, pt.Outcome{AgentResult: engine.AgentResult{Text: "COMMITTED"}}, pt.Call(t, f.provider, f.request("cat a")))
	assert.FileExists(t, ran)
	assert.Empty(t, f.kept())
}
