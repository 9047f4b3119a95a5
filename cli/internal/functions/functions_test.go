//go:build unix

package functions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		fmt.Println("Starting the tracker")
		_ = tracker().Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	os.Exit(m.Run())
}

func tracker() *mcp.Server {
	type sum struct {
		A int `json:"a"`
		B int `json:"b,omitempty"`
	}
	s := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, nil)
	mcp.AddTool(s, &mcp.Tool{Name: "math.get-sum", Description: "Adds", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, in sum) (*mcp.CallToolResult, sum, error) {
			return nil, sum{A: in.A + in.B}, nil
		})
	for name, run := range map[string]func(context.Context) (string, error){
		"pid":      func(context.Context) (string, error) { return strconv.Itoa(os.Getpid()), nil },
		"unlisted": func(context.Context) (string, error) { return "reached", nil },
		"fail":     func(context.Context) (string, error) { return "", errors.New("no such issue") },
		"hang":     func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() },
		"crash":    func(context.Context) (string, error) { fmt.Fprint(os.Stderr, "out of ink"); os.Exit(7); return "", nil },
	} {
		mcp.AddTool(s, &mcp.Tool{Name: name}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			text, err := run(ctx)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	}
	return s
}

func setOf(t *testing.T, text string) *Set {
	path := filepath.Join(t.TempDir(), "config.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := config.Load(path)
	require.NoError(t, err)
	s := New(file, 1<<10)
	t.Cleanup(s.Close)
	return s
}

// run returns a script's value. In it, failure(call) gives the message of a call's error.
func run(t *testing.T, s *Set, dir, script string) string {
	eng, err := engine.New(engine.Config{Functions: s.Functions("")})
	require.NoError(t, err)
	r, err := eng.Start(t.Context(), engine.Request{
		Meta: engine.Meta{Name: "n", Description: "d"}, Parent: engine.Parent{ID: "test", Dir: dir},
		Script: "const failure = call => call.then(() => 'no failure', e => e.message)\n" + script,
	})
	require.NoError(t, err)
	defer r.Close()
	res := r.Wait()
	require.NoError(t, res.Err)
	return string(res.Value)
}

func all(string) bool { return true }

func TestCommands(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-not-for-scripts")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "here"), []byte("\ufefftwo\r\n\r\n"), 0o600))
	s := setOf(t, `
tools.echo = {command = ["cat"], output = "json"}
tools.here.command = "cat here"
tools.key.command = "echo ${#CORRAL_CALL_KEY}"
tools.fail.command = "echo bad $OPENAI_API_KEY >&2; exit 3"
tools.prose = {command = "echo hello", output = "json"}
tools.flood.command = "yes"
tools.slow = {command = "sleep 60", timeout = "50ms", read_only = true}
`)
	for script, want := range map[string]string{
		`tools.echo({text: '$(touch x); "'})`: `{"text":"$(touch x); \""}`,
		`tools.here()`:                        `"two\r\n"`,
		`tools.key().then(n => n > 8)`:        `true`,
		`failure(tools.fail())`:               `"tools.fail: exit status 3: bad [redacted]"`,
		`failure(tools.prose())`:              `"tools.prose: its output is not JSON: \"hello\\n\""`,
		`failure(tools.flood())`:              `"tools.flood: its output is over the limit of 1024 bytes"`,
		`failure(tools.slow())`:               `"tools.slow: it was still running after 50ms"`,
	} {
		assert.Equal(t, want, run(t, s, dir, "return "+script))
	}
	assert.NoFileExists(t, filepath.Join(dir, "x"))
}

var stdioServer = fmt.Sprintf(`
[mcp_servers.t]
command = [%q, "serve"]
tools = ["math.get-sum", "pid", "fail", "hang", "crash"]
`, os.Args[0])

func TestServersOfferOnlyWhatIsListed(t *testing.T) {
	for _, described := range []bool{false, true} {
		s, dir := setOf(t, stdioServer), t.TempDir()
		require.Empty(t, s.Describe(t.Context(), dir, func(string) bool { return described }))
		sum := s.Functions("")[0]
		assert.Equal(t, []bool{described, described}, []bool{sum.ReadOnly, sum.Description == "Adds"})
		assert.Equal(t, `[{"a":3},"tools.t.fail: no such issue","undefined",true,true]`, run(t, s, dir, `const sum = tools.t['math.get-sum']
			return [await sum({a: 1, b: 2}), await failure(tools.t.fail()), typeof tools.t.unlisted,
				/input.* fit its schema/.test(await failure(sum({a: 'one'}))), /input/.test(await failure(sum(1)))]`))
	}
}

func TestAServerIsStartedForEachDirectoryAndAgainAfterACrash(t *testing.T) {
	s, dir := setOf(t, stdioServer), t.TempDir()
	const pid = "return +await tools.t.pid()"
	first := run(t, s, dir, pid)
	assert.Equal(t, first, run(t, s, dir, pid))
	assert.NotEqual(t, first, run(t, s, t.TempDir(), pid))
	assert.Equal(t, `"tools.t.crash: the server gave no answer, so it may or may not have happened: exit status 7: out of ink"`, run(t, s, dir, "return failure(tools.t.crash())"))
	second, err := strconv.Atoi(run(t, s, dir, pid))
	require.NoError(t, err)
	assert.NotEqual(t, first, strconv.Itoa(second))

	s.Close()
	assert.ErrorIs(t, syscall.Kill(second, 0), syscall.ESRCH)
}

func TestAServerThatStopsReadingIsReplaced(t *testing.T) {
	s, dir := setOf(t, stdioServer), t.TempDir()
	pid, err := strconv.Atoi(run(t, s, dir, "return +await tools.t.pid()"))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err = s.servers[0].connections[dir].call(ctx, "pid", fmt.Appendf(nil, `{"large":%q}`, strings.Repeat("x", 1<<20)))
	require.Error(t, err)
	assert.NotEqual(t, strconv.Itoa(pid), run(t, s, dir, "return +await tools.t.pid()"))
}

func TestServersThatDoNotWork(t *testing.T) {
	s := setOf(t, strings.Replace(stdioServer, `"pid"`, `"pdi"`, 1)+`
[mcp_servers.absent]
command = ["corral-has-no-such-program"]
tools = ["a"]
[mcp_servers.broken]
command = "echo needs a licence >&2; exit 2"
tools = ["a"]
[mcp_servers.mute]
command = "trap '' TERM; sleep 60"
tools = ["a"]
timeout = "50ms"
`)
	dir := t.TempDir()
	problems := s.Describe(t.Context(), dir, func(name string) bool { return name != "mute" })
	require.Len(t, problems, 3)
	assert.ErrorContains(t, problems[0], "corral-has-no-such-program")
	assert.ErrorContains(t, problems[1], "mcp_servers.broken: cannot reach the server: exit status 2: needs a licence")
	assert.ErrorContains(t, problems[2], "no tool pdi; it has: crash, fail")
	assert.Contains(t, run(t, s, dir, "return failure(tools.broken.a())"), "needs a licence")
	assert.Contains(t, run(t, s, dir, "return failure(tools.mute.a())"), "still running after 50ms")

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := s.servers[3].call(ctx, dir, "hang", json.RawMessage("{}"))
	assert.ErrorContains(t, err, "deadline")
}

func TestATokenGoesOnlyToItsServer(t *testing.T) {
	t.Setenv("TRACKER_TOKEN", "token-of-the-tracker")
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tracker() }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer token-of-the-tracker", r.Header.Get("Authorization"))
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		} else if assert.Equal(t, "/mcp", r.URL.Path) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(web.Close)
	s := setOf(t, fmt.Sprintf(`
mcp_servers.far = {url = "%[1]s/mcp", token_env = "TRACKER_TOKEN", tools = ["math.get-sum"]}
mcp_servers.moved = {url = "%[1]s/moved", token_env = "TRACKER_TOKEN", tools = ["pid"]}`, web.URL))
	problems := s.Describe(t.Context(), "", all)
	require.Len(t, problems, 1)
	assert.ErrorContains(t, problems[0], "mcp_servers.moved")
	assert.Equal(t, `{"a":5}`, run(t, s, "", `return tools.far['math.get-sum']({a: 5})`))
}
