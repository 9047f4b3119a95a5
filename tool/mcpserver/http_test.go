package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

func tokenOf(name string) string { return name + "-0123456789abcdef" }

func tenantOf(h *tooltest.Host, name string) Tenant {
	tools := h.Config
	tools.Parent.Tenant, tools.Parent.Dir = name, "/"+name
	return Tenant{Tokens: []string{tokenOf(name)}, Tools: tools}
}

// A site is a server on loopback for the tenants north and south.
type site struct {
	*tooltest.Host
	t      testing.TB
	server *HTTPServer
	addr   string
	client *http.Client
	stop   context.CancelFunc
	served func() error
}

func serveHTTP(t testing.TB, cfg HTTPConfig) *site {
	return serveHost(t, tooltest.New(t), cfg)
}

func serveHost(t testing.TB, h *tooltest.Host, cfg HTTPConfig) *site {
	s := &site{Host: h, t: t, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	cfg.Tenants, cfg.MetricsToken = []Tenant{tenantOf(s.Host, "north"), tenantOf(s.Host, "south")}, tokenOf("operator")
	cfg.Tenants[1].Tools.Limits.MaxAgents = 1
	cfg.DrainTimeout = cmp.Or(cfg.DrainTimeout, time.Millisecond)
	var err error
	s.server, err = NewHTTP(cfg)
	require.NoError(t, err)
	ln, err := Listen(":0")
	require.NoError(t, err)
	require.True(t, ln.Addr().(*net.TCPAddr).IP.IsLoopback())

	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- s.server.Serve(ctx, ln) }()
	s.addr, s.stop, s.served = ln.Addr().String(), stop, sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { assert.NoError(t, s.served()) })
	return s
}

type headers map[string]string

func as(name string) headers { return headers{"Authorization": "Bearer " + tokenOf(name)} }

func (h headers) with(name, value string) headers {
	h = maps.Clone(h)
	h[name] = value
	return h
}

// begin returns once a response has begun, leaving its body unread.
func (s *site) begin(route string, h headers, body string) (status int, header http.Header, rest io.ReadCloser) {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequest(method, "http://"+s.addr+path, strings.NewReader(body))
	require.NoError(s.t, err)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for name, value := range h {
		req.Header.Set(name, value)
	}
	req.Host = h["Host"]
	resp, err := s.client.Do(req)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { resp.Body.Close() })
	return resp.StatusCode, resp.Header, resp.Body
}

func (s *site) status(route string, h headers, body string) int {
	status, _, _ := s.begin(route, h, body)
	return status
}

func (s *site) post(h headers, body string) io.ReadCloser {
	_, _, rest := s.begin("POST /mcp", h, body)
	return rest
}

func (s *site) read(body io.Reader) string {
	data, err := io.ReadAll(body)
	require.NoError(s.t, err)
	return string(data)
}

// result is that of the last event in a stream.
func (s *site) result(stream io.Reader) gjson.Result {
	events := strings.Split(s.read(stream), "\ndata: ")
	return gjson.Get(events[len(events)-1], "result")
}

func (s *site) session(name string) headers {
	status, header, rest := s.begin("POST /mcp", as(name), initialize)
	require.Equal(s.t, http.StatusOK, status, s.read(rest))
	return as(name).with(sessionHeader, header.Get(sessionHeader))
}

func (s *site) metrics(name string) string {
	_, _, body := s.begin("GET /metrics", as(name), "")
	return s.read(body)
}

const ping = `{"jsonrpc":"2.0","id":99,"method":"ping"}`

func TestEveryRequestNeedsATokenAndAKnownOrigin(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{AllowedOrigins: []string{"https://app.example"}})
	for _, authorization := range []string{"", "Bearer", "Bearer " + tokenOf("west"), "Bearer " + tokenOf("north") + "x", "Basic " + tokenOf("north"), tokenOf("north")} {
		for _, route := range []string{"POST /mcp", "GET /metrics"} {
			assert.Equal(t, http.StatusUnauthorized, s.status(route, headers{"Authorization": authorization}, initialize))
		}
	}
	assert.Equal(t, http.StatusForbidden, s.status("POST /mcp", as("operator"), initialize))
	for origin, want := range map[string]int{"https://app.example": 200, "https://app.example.evil.example": 403, "null": 403, "http://" + s.addr: 403} {
		assert.Equal(t, want, s.status("POST /mcp", as("north").with("Origin", origin), initialize), origin)
	}
	assert.Equal(t, http.StatusForbidden, s.status("POST /mcp", as("north").with("Host", "rebound.example"), initialize))
	assert.Equal(t, http.StatusMethodNotAllowed, s.status("GET /mcp", s.session("north"), ""))
	assert.Equal(t, http.StatusOK, s.status("GET /healthz", nil, ""))
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	h := tooltest.New(t)
	north := tenantOf(h, "north")
	withTokens := func(name string, tokens ...string) Tenant { return Tenant{tokens, tenantOf(h, name).Tools} }
	inside := tenantOf(h, "south")
	inside.Tools.Parent.Dir = "/north/south"
	for want, cfg := range map[string]HTTPConfig{
		"holds or is that of":   {Tenants: []Tenant{north, inside}},
		"at least one tenant":   {},
		"no token":              {Tenants: []Tenant{withTokens("south")}},
		"at least 16":           {Tenants: []Tenant{withTokens("south", "")}},
		"without spaces":        {Tenants: []Tenant{withTokens("south", tokenOf("south")+"\n")}},
		`"south": a token is`:   {Tenants: []Tenant{north, withTokens("south", tokenOf("north"))}},
		"metrics: a token is":   {Tenants: []Tenant{north}, MetricsToken: tokenOf("north")},
		"two tenants have this": {Tenants: []Tenant{north, withTokens("north", tokenOf("south"))}},
		"one engine":            {Tenants: []Tenant{north, tenantOf(tooltest.New(t), "south")}},
	} {
		_, err := NewHTTP(cfg)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "0123456789")
	}
}

func TestTenantsShareNothing(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{})
	north, south := s.session("north"), s.session("south")
	const script = "return [await agent('dir'), await agent('x')]"
	first := s.result(s.post(north, runOf(1, script))).Get("structuredContent")
	assert.Equal(t, `["/north","x"]`, first.Get("result").Raw)
	assert.Contains(t, s.result(s.post(south, runOf(1, script))).Raw, "AGENT_CAP")

	resume := runOf(2, script, `"resumeFromRunId":`+first.Get("runId").Raw)
	assert.Contains(t, s.result(s.post(south, resume)).Raw, "Nothing ran")
	assert.EqualValues(t, 2, s.result(s.post(north, resume)).Get("structuredContent.agentsReplayed").Int())

	running := s.post(north, runOf(3, "return agent('wait')"))
	s.AwaitWaiting(t, 1)
	borrowed := as("south").with(sessionHeader, north[sessionHeader])
	assert.Equal(t, http.StatusNotFound, s.status("POST /mcp", borrowed, cancelOf(3)))
	assert.Equal(t, http.StatusNotFound, s.status("DELETE /mcp", borrowed, ""))
	assert.Equal(t, http.StatusNoContent, s.status("DELETE /mcp", s.session("north"), ""))
	close(s.Release)
	assert.Equal(t, "wait", s.result(running).Get("structuredContent.result").Str)
}

func TestWaysToCancelOverHTTP(t *testing.T) {
	for name, cancel := range map[string]func(*site, headers, io.Closer){
		"notification":   func(s *site, session headers, _ io.Closer) { s.post(session, cancelOf(1)) },
		"end of session": func(s *site, session headers, _ io.Closer) { s.status("DELETE /mcp", session, "") },
		"disconnect":     func(_ *site, _ headers, stream io.Closer) { stream.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s := serveHTTP(t, HTTPConfig{})
			session := s.session("north")
			stream := s.post(session, runOf(1, "await agent('wait')"))
			s.AwaitWaiting(t, 1)
			cancel(s, session, stream)
			assert.Equal(t, runs.Cancelled, s.AwaitEnd(t, "north"))
		})
	}
}

type bearer struct{ http.RoundTripper }

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+tokenOf("north"))
	return b.RoundTripper.RoundTrip(r)
}

func TestTheSessionlessProtocol(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{})
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{
		Endpoint: "http://" + s.addr + "/mcp", HTTPClient: &http.Client{Transport: bearer{s.client.Transport}},
	}, nil)
	require.NoError(t, err)
	defer session.Close()
	require.GreaterOrEqual(t, session.InitializeResult().ProtocolVersion, firstSessionless)

	res, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "workflow", Arguments: tooltest.Input("return agent('dir')")})
	require.NoError(t, err)
	assert.Equal(t, "/north", res.StructuredContent.(map[string]any)["result"])

	ctx, cancel := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		_, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "workflow", Arguments: tooltest.Input("await agent('wait')")})
	})
	s.AwaitWaiting(t, 1)
	cancel()
	calling.Wait()
	assert.Equal(t, runs.Cancelled, s.AwaitEnd(t, "north"))
}

func TestSessionsAreBounded(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{MaxSessions: 2})
	south, busy, idle := s.session("south"), s.session("north"), s.session("north")
	s.post(busy, runOf(1, "await agent('wait')"))
	var latest headers
	for range 10 {
		latest = s.session("north")
	}
	assert.Len(t, slices.Collect(s.server.tenants[0].mcp.Sessions()), 2)
	assert.Equal(t, http.StatusNotFound, s.status("POST /mcp", idle, ping))
	assert.Equal(t, http.StatusOK, s.status("POST /mcp", busy, ping))
	assert.Equal(t, http.StatusOK, s.status("POST /mcp", south, ping))

	s.post(latest, runOf(1, "await agent('wait')"))
	assert.Equal(t, http.StatusTooManyRequests, s.status("POST /mcp", as("north"), initialize))
}

func TestRequestsAreBounded(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{Options: Options{MaxMessageBytes: 10_000}})
	north := s.session("north")
	assert.Equal(t, http.StatusRequestEntityTooLarge, s.status("POST /mcp", north, runOf(1, strings.Repeat(" ", 10_000))))

	large := "await agent('wait')" + strings.Repeat(" ", 9000)
	for id := range 4 {
		require.Equal(t, http.StatusOK, s.status("POST /mcp", north, runOf(id, large)))
	}
	assert.Equal(t, http.StatusTooManyRequests, s.status("POST /mcp", north, runOf(5, large)))
	assert.Equal(t, http.StatusOK, s.status("POST /mcp", s.session("south"), runOf(5, large)))
	s.AwaitWaiting(t, 5)
	assert.Equal(t, http.StatusAccepted, s.status("POST /mcp", north, cancelOf(0)))
	s.AwaitWaiting(t, 4)
}

func TestTimeoutsCutSlowClientsButNotLongRuns(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{IOTimeout: 500 * time.Millisecond})
	long := s.post(s.session("south"), runOf(1, "return agent('wait')"))

	sender, err := net.Dial("tcp", s.addr)
	require.NoError(t, err)
	defer sender.Close()
	fmt.Fprintf(sender, "POST /mcp HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: 99\r\n\r\n{", s.addr, tokenOf("north"))

	// More than the sockets will hold, and never read.
	s.post(s.session("north"), runOf(1, "return 'x'.repeat(4e6)"))
	assert.Equal(t, runs.Completed, s.AwaitEnd(t, "north"))
	assert.Equal(t, "1", s.result(s.post(s.session("north"), runOf(1, "return 1"))).Get("structuredContent.result").Raw)

	assert.Contains(t, s.read(sender), "400 Bad Request")
	require.Eventually(t, func() bool { return s.server.tenants[0].requests.Load() == 0 }, time.Minute, time.Millisecond)
	close(s.Release)
	assert.Equal(t, "wait", s.result(long).Get("structuredContent.result").Str)
}

func TestDrainLetsRunsFinish(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{DrainTimeout: time.Minute})
	north := s.session("north")
	running := s.post(north, runOf(1, "return agent('wait')"))
	s.stop()
	require.Eventually(t, func() bool { return s.status("GET /healthz", nil, "") == http.StatusServiceUnavailable }, time.Minute, time.Millisecond)
	assert.Contains(t, s.result(s.post(north, runOf(2, "return 1"))).Raw, "shutting down")
	close(s.Release)
	assert.Equal(t, "wait", s.result(running).Get("structuredContent.result").Str)
	assert.NoError(t, s.served())
}

func TestDrainInterruptsWhatIsLeft(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{})
	running := s.post(s.session("north"), runOf(1, "await agent('x'); await agent('wait')"))
	s.AwaitWaiting(t, 1)
	s.stop()
	assert.Regexp(t, "resumeFromRunId.*shutting down", s.result(running).Raw)
	require.NoError(t, s.served())
	assert.Zero(t, s.Engine.Stats().Runs)
	assert.Equal(t, runs.Interrupted, s.AwaitEnd(t, "north"))
}

func TestAHostCanDrainWithoutServe(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{})
	north := s.session("north")
	s.post(north, runOf(1, "await agent('wait')"))
	s.server.Drain()
	assert.Zero(t, s.Engine.Stats().Runs)
	assert.Equal(t, http.StatusNotFound, s.status("POST /mcp", north, ping))
}

func TestMetricsShowEachHolderItsOwn(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{})
	north := s.session("north")
	s.read(s.post(north, runOf(1, "phase('CHOSEN'); await agent('x', {label: 'CHOSEN'}); throw new Error('CHOSEN')")))
	s.read(s.post(north, callOf(2, "CHOSEN", []byte("{}"))))
	s.post(north, runOf(3, "await agent('wait')"))
	s.AwaitWaiting(t, 1)

	for _, name := range []string{"north", "operator"} {
		assert.Contains(t, s.metrics(name), `corral_tenant_agents{tenant="north"} 1`)
		assert.Contains(t, s.metrics(name), `corral_tenant_calls_total{outcome="error",tenant="north",tool="workflow"} 1`)
		assert.NotContains(t, s.metrics(name), "CHOSEN")
	}
	assert.Contains(t, s.metrics("operator"), "corral_runs_started_total 2")
	for line := range strings.Lines(s.metrics("south")) {
		assert.Regexp(t, `^#|\{tenant="south"\} 0\n`, line)
	}
}
