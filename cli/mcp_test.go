//go:build unix

package cli

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/jsontext"
)

func connect(t *testing.T, transport mcp.Transport) *mcp.ClientSession {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return session
}

// callWorkflow returns the tool's result as JSON.
func callWorkflow(t *testing.T, session *mcp.ClientSession, body, resume string) gjson.Result {
	input := map[string]any{"script": body, "meta": map[string]string{"name": "remote", "description": "d"}}
	if resume != "" {
		input["resumeFromRunId"] = resume
	}
	res, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "workflow", Arguments: input})
	assert.NoError(t, err)
	return gjson.ParseBytes(jsontext.Marshal(res))
}

func TestMCPOnStandardStreams(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := newChild(t, dir, "mcp", "--exec", "tr a-z A-Z", "--dialect", "claude-code")
	c.Stdout = nil
	session := connect(t, &mcp.CommandTransport{Command: c.Cmd, TerminateDuration: patience})

	res := callWorkflow(t, session, `return [await agent("hi"), budget.total]`, "")
	assert.Equal(t, `["HI",null]`, res.Get("structuredContent.result").Raw, res.Raw)
	require.NoError(t, session.Close())
	assert.Zero(t, c.ProcessState.ExitCode())
	id, p := res.Get("structuredContent.runId").Str, project{t, dir}
	assert.Regexp(t, id+` .* kept +remote`, p.corral("runs").stdout)
	assert.Equal(t, 1, p.corral("resume", id, "--json").report(t, 0).AgentsReplayed, "the server's flags were stored")
}

func TestMCPWithNoJournalKeepsOnlyTheRecord(t *testing.T) {
	t.Parallel()
	p := project{t, t.TempDir()}
	c := p.child("mcp", "--exec", "cat", "--no-journal")
	c.Stdout = nil
	session := connect(t, &mcp.CommandTransport{Command: c.Cmd, TerminateDuration: patience})
	id := callWorkflow(t, session, `return agent("private")`, "").Get("structuredContent.runId").Str
	require.NoError(t, session.Close())
	assert.NotContains(t, p.corral("runs", id, "--json").exits(t, 0), "private")
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	r.Close = true
	return http.DefaultTransport.RoundTrip(r)
}

const (
	acmeToken = "acme-0123456789abcdef"
	boltToken = "bolt-0123456789abcdef"
	tenants   = `
		[http]
		drain_timeout = "10m"
		[tenants.acme]
		token_env = "ACME_TOKEN"
		dir = "acme"
		limits = { cpu = "10s" }
		[tenants.bolt]
		token = "` + boltToken + `"
		dir = "bolt"
		limits = { max_agents = 1 }`
)

func tenantsDir(t *testing.T) string {
	return folder(t, map[string]string{"c.toml": tenants, "acme/name": "A", "bolt/name": "B"})
}

// serveTenants returns a server, and a way to be each of its tenants.
func serveTenants(t *testing.T, dir string) (c *child, as func(token string) *mcp.ClientSession, awaitDrain func()) {
	c = newChild(t, dir, "mcp", "--http", ":0", "--config", "c.toml", "--exec", "sh")
	c.Env = append(c.Env, "ACME_TOKEN="+acmeToken)
	r, w := pipe(t)
	c.Stderr = w
	c.start()
	w.Close()
	lines := bufio.NewScanner(r)
	require.True(t, lines.Scan())
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`).FindString(lines.Text())
	require.NotEmpty(t, url, lines.Text())
	c.Dir = filepath.Join(dir, "acme") // where its sleeper writes

	as = func(token string) *mcp.ClientSession {
		return connect(t, &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}, MaxRetries: -1})
	}
	return c, as, func() {
		for !strings.HasPrefix(lines.Text(), "draining") {
			require.True(t, lines.Scan())
		}
	}
}

func TestMCPKeepsTenantsApartAndDrains(t *testing.T) {
	t.Parallel()
	c, as, awaitDrain := serveTenants(t, tenantsDir(t))
	acme, bolt := as(acmeToken), as(boltToken)

	const twoAgents = `return await agent("cat name") + await agent("echo $ACME_TOKEN")`
	res := callWorkflow(t, acme, twoAgents, "")
	assert.Equal(t, "A", res.Get("structuredContent.result").Str, res.Raw)
	id := res.Get("structuredContent.runId").Str
	assert.Equal(t, "B", callWorkflow(t, bolt, `return agent("cat name")`, "").Get("structuredContent.result").Str)
	assert.Contains(t, callWorkflow(t, bolt, twoAgents, "").Raw, "AGENT_CAP")
	assert.True(t, callWorkflow(t, bolt, "return 1", id).Get("isError").Bool())
	assert.False(t, callWorkflow(t, acme, "return 1", id).Get("isError").Bool())

	answer := make(chan gjson.Result)
	go func() {
		answer <- callWorkflow(t, acme, `return agent("echo $$ > pid; until [ -e go ]; do sleep 0.01; done; echo drained")`, "")
	}()
	c.sleeping()
	c.signal(syscall.SIGTERM)
	awaitDrain()
	write(t, filepath.Join(c.Dir, "go"), "")
	assert.Equal(t, "drained", (<-answer).Get("structuredContent.result").Str)
	c.wait().exits(t, 0)
	assert.Contains(t, newChild(t, filepath.Dir(c.Dir), "runs", "--tenant", "acme").start().wait().stdout, id)
}

func TestASecondSignalLeavesRunsForTheNextServer(t *testing.T) {
	t.Parallel()
	p := project{t, tenantsDir(t)}
	c, as, awaitDrain := serveTenants(t, p.dir)
	acme := as(acmeToken)
	answer := make(chan gjson.Result)
	go func() {
		answer <- callWorkflow(t, acme, `return await agent("echo >> calls; echo $ACME_TOKEN") + await `+gated, "")
	}()
	gone := c.sleeping()
	c.signal(syscall.SIGTERM)
	awaitDrain()
	c.signal(syscall.SIGTERM)
	assert.Contains(t, (<-answer).Raw, "interrupted")
	c.wait().exits(t, 0)
	gone()
	latest := gjson.Get(p.corral("runs", "--tenant", "acme", "--json").exits(t, 0), "0")
	assert.Equal(t, "interrupted", latest.Get("state").Str)
	id := latest.Get("runId").Str

	require.NoError(t, os.Remove(p.path("acme/pid")))
	c, _, _ = serveTenants(t, p.dir)
	c.sleeping()
	write(t, p.path("acme/go"), "")
	assert.Equal(t, "\"through\"\n", p.corral("wait", id, "--tenant", "acme").exits(t, 0))
	assert.Len(t, contents(t, p.path("acme/calls")), 1)
	c.signal(syscall.SIGTERM)
	c.wait().exits(t, 0)

	// The operator can resume it too, with agents that are no less confined.
	resume := p.child("resume", id, "--tenant", "acme", "--exec", "exec sh")
	resume.Env = append(resume.Env, "ACME_TOKEN="+acmeToken)
	assert.Equal(t, "\"through\"\n", resume.start().wait().exits(t, 0))
	assert.Len(t, contents(t, p.path("acme/calls")), 2)
	p.corral("resume", id, "--tenant", "acme", "--config", os.DevNull).refused(t, "has no tenant")
}

func TestMCPRefusesAnUnsafeSetup(t *testing.T) {
	workspace(t, map[string]string{
		"c.toml": tenants, "acme/name": "", "bolt/name": "",
		"short.toml":   "[tenants.a]\ntoken = 'guess-me'\ndir = 'acme'",
		"nowhere.toml": "[tenants.a]\ntoken = '" + acmeToken + "'\ndir = 'nowhere'",
		"inside.toml":  strings.Replace(tenants, `"bolt"`, `"."`, 1),
		"greedy.toml":  strings.Replace(tenants, "max_agents = 1", "max_agents = 5000", 1),
	})
	serve := func(token string, flags ...string) result {
		t.Setenv("ACME_TOKEN", token)
		r := corral(append([]string{"mcp", "--dry-run", "--http", "127.0.0.1:0"}, flags...)...)
		assert.NotRegexp(t, `0123456789abcdef|guess-me`, r.stderr)
		return r
	}
	serve("").refused(t, "[tenants.NAME]")
	serve("", "--dialect", "lisp").refused(t, "standard or claude-code")
	serve("", "--config", "c.toml").refused(t, "ACME_TOKEN")
	serve("", "--config", "short.toml").refused(t, "16")
	serve("", "--config", "nowhere.toml").refused(t, "nowhere")
	serve(boltToken, "--config", "c.toml").refused(t, "token")
	serve(acmeToken, "--config", "inside.toml").refused(t, "holds the configuration file")
	serve(acmeToken, "--config", "c.toml", "--state-dir", "acme/state").refused(t, "holds the state folder")
	serve(acmeToken, "--config", "greedy.toml").refused(t, "5000")
}
