//go:build integration && linux

package mcpserver

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/isolated"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

// modelSends is a reply of the Responses API with one item.
func modelSends(format string, args ...any) http.HandlerFunc {
	return pt.Events(
		`{"type":"response.output_item.done","item":`+fmt.Sprintf(format, args...)+`}`,
		`{"type":"response.completed","response":{"id":"r"}}`,
	)
}

func modelSays(text string) http.HandlerFunc {
	return modelSends(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]}`, text)
}

// TestCodexSetupOfTheDocs has codex exec call the built command, whose agents are Codex too.
func TestCodexSetupOfTheDocs(t *testing.T) {
	installed, inside := isolated.Run(t, func(dir string) {
		isolated.NPMInstall(t, dir, "@openai/codex@0.177.4")
		buildCorral(t, isolated.Bin(dir, ""))
	})
	if !inside {
		return
	}
	t.Setenv("PATH", isolated.Bin(installed, "")+":"+os.Getenv("PATH"))
	t.Setenv("CODEX_API_KEY", pt.Key)
	docs, err := os.ReadFile("../../docs/mcp.md")
	require.NoError(t, err)
	setups := regexp.MustCompile(`\[mcp_servers\.corral\][^`+"`]*").FindAllString(string(docs), -1)
	require.Len(t, setups, 2)
	unapproved, _, _ := strings.Cut(setups[1], "default_tools_approval_mode")

	for name, c := range map[string]struct {
		setup        string
		runs, writes bool
	}{
		"reading":                 {setup: setups[0], runs: true},
		"writing":                 {setup: setups[1], runs: true, writes: true},
		"writing, but unapproved": {setup: unapproved},
	} {
		t.Run(name, func(t *testing.T) {
			caller := pt.Serve(t, "/v1/responses",
				modelSends(`{"type":"function_call","call_id":"c","namespace":"mcp__corral","name":"workflow","arguments":%q}`, tooltest.Input("return agent('work')")),
				modelSends(`{"type":"function_call","call_id":"d","namespace":"mcp__corral","name":"runs","arguments":%q}`, `{"action":"list"}`),
				modelSays("done"))
			agent := pt.Serve(t, "/v1/responses",
				modelSends(`{"type":"function_call","call_id":"c","name":"exec_command","arguments":%q}`, `{"cmd":"cat a.txt; touch b.txt"}`),
				modelSays("the agent's answer"))
			t.Setenv("HOME", pt.Dir(t, map[string]string{
				".codex/config.toml":         c.setup,
				".config/corral/config.toml": fmt.Sprintf("[providers.codex]\nmodel = 'test-model'\nbase_url = '%s/v1'\n", agent.URL),
			}))
			codex := exec.CommandContext(t.Context(), "codex", "exec", "--skip-git-repo-check", "--model=test-model", "--config=model_provider='mock'",
				fmt.Sprintf("--config=model_providers.mock={name='mock', base_url='%s/v1'}", caller.URL), "Run the workflow.")
			codex.Dir = pt.Dir(t, map[string]string{"a.txt": "plain words"})
			out, err := codex.CombinedOutput()
			require.NoError(t, err, "%s", out)

			told := caller.Last().Get(`input.#(type=="function_call_output").output`).String()
			if c.runs {
				require.Contains(t, told, "the agent's answer", "%s", out)
				assert.Contains(t, caller.Last().Get(`input.#(type=="function_call_output")#|1.output`).String(), "completed", "runs needs no more approval than workflow")
				assert.Contains(t, agent.Last().Raw, "plain words")
				assert.Equal(t, "Bearer "+pt.Key, agent.Last().Header.Get("Authorization"))
			} else {
				assert.Contains(t, told, "approval")
				assert.Empty(t, agent.Requests())
			}
			_, err = os.Stat(filepath.Join(codex.Dir, "b.txt"))
			assert.Equal(t, c.writes, err == nil)
		})
	}
}
