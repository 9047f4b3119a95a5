package config

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFunctionsTakeBothForms(t *testing.T) {
	base := t.TempDir()
	f, err := parse([]byte(`
[tools.line]
command = "git diff | wc"
input_schema = {type = "object", required = ["n"], properties.n.maximum = 3}
[tools.list]
command = ["bin/count", "a b"]
input_schema = '{"type": "string"}'
[mcp_servers.far]
url = "https://example.com/mcp"
token_env = "FAR_TOKEN"
tools = ["a"]
`), filepath.Join(base, "config.toml"))
	require.NoError(t, err)
	assert.Equal(t, Program{Shell: "git diff | wc"}, f.Tools["line"].Program)
	assert.JSONEq(t, `{"type":"object","required":["n"],"properties":{"n":{"maximum":3}}}`, string(f.Tools["line"].Schema))
	assert.Equal(t, Program{Args: []string{filepath.Join(base, "bin", "count"), "a b"}}, f.Tools["list"].Program)
	assert.JSONEq(t, `{"type":"string"}`, string(f.Tools["list"].Schema))
	assert.Equal(t, []string{"FAR_TOKEN"}, f.KeyVariables())
}

func TestMistakesInFunctions(t *testing.T) {
	const server = "[mcp_servers.s]\ntools = ['a']\n"
	for text, want := range map[string]string{
		"[tools.t]\ndescription = 'x'":                           "tools.t: command must be",
		"[tools.t]\ncommand = ['secret', 1]":                     "tools.t: command must be",
		"[tools.'a.b']\ncommand = 'x'":                           "dot",
		"[tools.t]\ncommand = 'x'\noutput = 'secret'":            "output must be",
		"[tools.t]\ncommand = 'x'\ninput_schema = '{'":           "input_schema must be",
		"[tools.t]\ncommand = 'x'\ninput_schema = {const = nan}": "input_schema holds",
		"[mcp_servers.s]\ncommand = ['x']":                       "mcp_servers.s: give tools",
		server:                                                   "either command or url",
		server + "command = ['x']\napproval = ['b']":             "approval names",
		server + "url = 'https://x/mcp?key=secret'":              "url must be",
		server + "url = 'https://x/mcp'\ntoken_env = 'secret'":   "token_env must be",
	} {
		_, err := parse([]byte(text), "/config.toml")
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "secret", text)
		}
	}
}
