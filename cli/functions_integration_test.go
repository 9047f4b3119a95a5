//go:build integration

package cli

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/corral-run/corral/internal/isolated"
)

// The protocol's own reference servers, in TypeScript.
func TestScriptsCallRealMCPServers(t *testing.T) {
	dir, inside := isolated.Run(t, func(dir string) {
		isolated.NPMInstall(t, dir, "@modelcontextprotocol/server-filesystem@2026.8.31", "@modelcontextprotocol/server-everything@2026.8.31")
	})
	if !inside {
		return
	}
	p := newProject(t, `const {files, everything} = tools, failure = call => call.then(() => 'no failure', e => e.message)
		await files.write_file({path: 'made.txt', content: 'café'})
		return {
			read: await files.read_text_file({path: 'made.txt'}),
			sum: await everything['get-sum']({a: 2, b: 3}),
			picture: (await everything['get-tiny-image']()).some(part => part.type === 'image'),
			missing: /ENOENT/.test(await failure(files.read_text_file({path: 'none'}))),
			unfit: /does not fit its schema/.test(await failure(files.read_text_file({path: 1}))),
			unlisted: typeof files.move_file,
		}`)
	write(t, p.path("c.toml"), fmt.Sprintf(`
[mcp_servers.files]
command = [%q, "."]
tools = ["read_text_file", "write_file"]
approval = ["write_file"]
[mcp_servers.everything]
command = [%q]
tools = ["get-sum", "get-tiny-image"]`, isolated.Bin(dir, "mcp-server-filesystem"), isolated.Bin(dir, "mcp-server-everything")))

	declared := p.corral("tools", "--config", "c.toml").exits(t, 0)
	assert.Contains(t, declared, "write_file(input: {content: string; path: string}): Promise<{content: string}>")
	assert.Contains(t, declared, `"get-sum"(input: {`)

	run := p.child("run", "a.js", "--config", "c.toml").start()
	id := p.asking()
	assert.NoFileExists(t, p.path("made.txt"))
	p.corral("answer", id, "yes").exits(t, 0)
	assert.JSONEq(t, `{"read": {"content": "café"}, "sum": "The sum of 2 and 3 is 5.", "picture": true, "missing": true, "unfit": true, "unlisted": "undefined"}`,
		run.wait().exits(t, 0))
}
