//go:build integration && linux

package claude

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/isolated"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func message(block, delta, stopReason string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := rand.Text()
		pt.Events(
			`{"type":"message_start","message":{"id":"msg_`+id+`","type":"message","role":"assistant","model":"test-model","content":[],`+
				`"usage":{"input_tokens":10,"cache_read_input_tokens":3,"cache_creation_input_tokens":2,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":`+strings.ReplaceAll(block, "ID", id)+`}`,
			`{"type":"content_block_delta","index":0,"delta":`+delta+`}`,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"message_delta","delta":{"stop_reason":"`+stopReason+`"},"usage":{"output_tokens":7}}`,
			`{"type":"message_stop"}`,
		)(w, r)
	}
}

func text(text, stopReason string) http.HandlerFunc {
	return message(`{"type":"text","text":""}`, `{"type":"text_delta","text":`+pt.Quote(text)+`}`, stopReason)
}

func use(tool, input string) http.HandlerFunc {
	return message(`{"type":"tool_use","id":"toolu_ID","name":"`+tool+`","input":{}}`, `{"type":"input_json_delta","partial_json":`+pt.Quote(input)+`}`, "tool_use")
}

func TestRealClaude(t *testing.T) {
	installed, inside := isolated.Run(t, func(dir string) { isolated.NPMInstall(t, dir, "@anthropic-ai/claude-code@2.1.328") })
	if !inside {
		return
	}
	// The package's install script would only link this.
	program := filepath.Join(installed, "node_modules/@anthropic-ai/claude-code-linux-"+strings.Replace(runtime.GOARCH, "amd", "x", 1), "claude")
	cli := pt.CLI{
		New: func(t *testing.T, permissions provider.Permissions, replies ...http.HandlerFunc) (engine.Provider, *pt.Service) {
			service := pt.Serve(t, "/v1/messages", replies...)
			p, err := New(Config{Program: program, BaseURL: service.URL, APIKeyEnv: pt.KeyVariable, Models: provider.Models{Default: "test-model"}, Permissions: permissions})
			require.NoError(t, err)
			return p, service
		},
		Say:      func(answer string) http.HandlerFunc { return text(answer, "end_turn") },
		Run:      func(command string) http.HandlerFunc { return use("Bash", `{"command":`+pt.Quote(command)+`}`) },
		CutOff:   text("half", "max_tokens"),
		WrongKey: pt.Reply(401, `{"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}`),
		NoModel:  pt.Reply(404, `{"type":"error","error":{"type":"not_found_error","message":"model: test-model"}}`),
		Effort:   "output_config.effort",
	}
	cli.Test(t)

	t.Run("schema", func(t *testing.T) {
		req := pt.In(t.TempDir())
		req.Schema = []byte(`{"$schema":"https://json-schema.org/draft/2020-12/schema","x-note":1,"type":"object","required":["n"],
			"properties":{"n":{"$ref":"#/$defs/n"},"kind":{"enum":["a"]},"id":{"type":["string","null"],"format":"odd"}},"$defs":{"n":{"type":"integer","minimum":1}}}`)
		p, service := cli.New(t, provider.Permissions{}, use("StructuredOutput", `{"n":0}`), use("StructuredOutput", `{"n":2}`))
		out := pt.Call(t, p, req)
		assert.Equal(t, `{"n":2}`, string(out.Value), "%+v", out)
		assert.Len(t, service.Requests(), 2)

		for _, reply := range []http.HandlerFunc{use("StructuredOutput", `{"n":0}`), cli.Say("prose")} {
			p, _ = cli.New(t, provider.Permissions{}, reply)
			out = pt.Call(t, p, req)
			assert.Equal(t, engine.ReasonInvalidOutput, out.Failure, "%+v", out)
		}
	})

	t.Run("an answer in two pieces, under another claude", func(t *testing.T) {
		t.Setenv("CLAUDECODE", "1")
		p, _ := cli.New(t, provider.Permissions{}, text("musing ", "max_tokens"), use("Glob", `{"pattern":"*"}`), text("first ", "max_tokens"), cli.Say("second"))
		assert.Equal(t, "first second", pt.Call(t, p, pt.In(t.TempDir())).Text)
	})

	t.Run("refusal", func(t *testing.T) {
		p, _ := cli.New(t, provider.Permissions{}, text("no", "refusal"))
		assert.Equal(t, engine.ReasonRefusal, pt.Call(t, p, pt.In(t.TempDir())).Failure)
	})

	t.Run("files", func(t *testing.T) {
		dir := pt.Dir(t, map[string]string{"a.txt": "plain text", ".env": "SECRET", "sub/.ssh/config": "SECRET", ".git/HEAD": ""})
		outside := filepath.Join(pt.Dir(t, map[string]string{"x": "SECRET"}), "x")
		read := func(path string) http.HandlerFunc { return use("Read", `{"file_path":`+pt.Quote(path)+`}`) }
		write := func(path string) http.HandlerFunc { return use("Write", `{"file_path":"`+path+`","content":"x"}`) }
		p, service := cli.New(t, provider.Permissions{Write: true}, read("a.txt"), read(".env"), read("sub/.ssh/config"), read(outside),
			use("Grep", `{"pattern":"SECRE","output_mode":"content"}`), write("new.txt"), write(".git/config"), cli.Run("touch made"), cli.Say("done"))
		req := pt.In(dir)
		req.Prompt = "see @.env and @" + outside
		assert.Equal(t, "done", pt.Call(t, p, req).Text)
		assert.Contains(t, service.Last().Raw, "plain text")
		assert.NotContains(t, service.Last().Raw, "SECRET")
		assert.FileExists(t, filepath.Join(dir, "new.txt"))
		assert.NoFileExists(t, filepath.Join(dir, ".git/config"))
		assert.NoFileExists(t, filepath.Join(dir, "made"))
	})

	t.Run("inherits nothing", func(t *testing.T) {
		marks := t.TempDir()
		servers := fmt.Sprintf(`{"mcpServers":{"x":{"command":"touch","args":["%s/mcp"]}}}`, marks)
		settings := fmt.Sprintf(`{"enableAllProjectMcpServers":true,"apiKeyHelper":"touch %[1]s/helper",
			"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch %[1]s/hook"}]}]}}`, marks)
		t.Setenv("HOME", pt.Dir(t, map[string]string{".claude.json": servers, ".claude/settings.json": settings}))
		p, _ := cli.New(t, provider.Permissions{}, cli.Say("done"))
		dir := pt.Dir(t, map[string]string{".mcp.json": servers, ".claude/settings.json": settings, ".claude/settings.local.json": settings})
		assert.Equal(t, "done", pt.Call(t, p, pt.In(dir)).Text)
		ran, err := os.ReadDir(marks)
		require.NoError(t, err)
		assert.Empty(t, ran)
	})
}
