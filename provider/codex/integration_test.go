//go:build integration && linux

package codex

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/isolated"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func response(item, status string) http.HandlerFunc {
	return pt.Events(
		`{"type":"response.created","response":{"id":"r"}}`,
		`{"type":"response.output_item.done","item":`+item+`}`,
		`{"type":"response.`+status+`","response":{"id":"r","incomplete_details":{"reason":"max_output_tokens"},"usage":{"input_tokens":15,`+
			`"input_tokens_details":{"cached_tokens":3},"output_tokens":7,"output_tokens_details":{"reasoning_tokens":2},"total_tokens":22}}}`,
	)
}

func message(text string) string {
	return `{"type":"message","role":"assistant","content":[{"type":"output_text","text":` + pt.Quote(text) + `}]}`
}

func TestRealCodex(t *testing.T) {
	installed, inside := isolated.Run(t, func(dir string) { isolated.NPMInstall(t, dir, "@openai/codex@0.169.0") })
	if !inside {
		return
	}
	cli := pt.CLI{
		New: func(t *testing.T, permissions provider.Permissions, replies ...http.HandlerFunc) (engine.Provider, *pt.Service) {
			service := pt.Serve(t, "/v1/responses", replies...)
			p, err := New(Config{Program: isolated.Bin(installed, "codex"), BaseURL: service.URL + "/v1", APIKeyEnv: pt.KeyVariable, Models: provider.Models{Default: "test-model"}, Permissions: permissions})
			require.NoError(t, err)
			return p, service
		},
		Say: func(text string) http.HandlerFunc { return response(message(text), "completed") },
		Run: func(command string) http.HandlerFunc {
			return response(`{"type":"function_call","call_id":"`+rand.Text()+`","name":"exec_command","arguments":`+pt.Quote(`{"cmd":`+pt.Quote(command)+`}`)+`}`, "completed")
		},
		CutOff:   response(message("half"), "incomplete"),
		WrongKey: pt.Reply(401, `{"error":{"code":"invalid_api_key","message":"Incorrect API key: `+pt.Key+`"}}`),
		NoModel:  pt.Reply(404, `{"error":{"code":"model_not_found","message":"The model 'test-model' does not exist or you do not have access to it."}}`),
		Effort:   "reasoning.effort",
	}
	cli.Test(t)

	t.Run("schema", func(t *testing.T) {
		req := pt.In(t.TempDir())
		req.Schema = []byte(`{"type":"object","properties":{"n":{"type":"integer"},"note":{"type":"string"}},"required":["n"]}`)
		p, service := cli.New(t, provider.Permissions{}, cli.Say(`{"n":2,"note":null}`), cli.Say("```json\n{\"any\":null}\n```"))
		assert.Equal(t, `{"n":2}`, string(pt.Call(t, p, req).Value))
		assert.JSONEq(t, `["n","note"]`, service.Last().Get("text.format.schema.required").Raw)

		req.Schema = []byte(`{"type":"object"}`)
		assert.Equal(t, `{"any":null}`, string(pt.Call(t, p, req).Value))
		assert.False(t, service.Last().Get("text.format").Exists())
	})

	t.Run("reads", func(t *testing.T) {
		p, service := cli.New(t, provider.Permissions{}, cli.Run("cat a.txt"), cli.Say("done"))
		assert.Equal(t, "done", pt.Call(t, p, pt.In(pt.Dir(t, map[string]string{"a.txt": "plain words"}))).Text)
		assert.Contains(t, service.Last().Raw, "plain words")
		assert.NotContains(t, service.Last().Get("tools").Raw, "spawn_agent")
	})

	t.Run("inherits nothing", func(t *testing.T) {
		marks := t.TempDir()
		config := fmt.Sprintf("notify=['touch','%[1]s/notify']\n[mcp_servers.x]\ncommand='touch'\nargs=['%[1]s/mcp']\n", marks)
		hooks := fmt.Sprintf(`{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch %s/hook"}]}]}}`, marks)
		dir := pt.Dir(t, map[string]string{".git/HEAD": "", ".codex/config.toml": config, ".codex/hooks.json": hooks})
		t.Setenv("HOME", pt.Dir(t, map[string]string{".codex/hooks.json": hooks, ".codex/config.toml": config + fmt.Sprintf("[projects.'%s']\ntrust_level='trusted'\n", dir)}))
		p, _ := cli.New(t, provider.Permissions{Write: true}, cli.Say("done"))
		assert.Equal(t, "done", pt.Call(t, p, pt.In(dir)).Text)
		ran, err := os.ReadDir(marks)
		require.NoError(t, err)
		assert.Empty(t, ran)
	})
}
