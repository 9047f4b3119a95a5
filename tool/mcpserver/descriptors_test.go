//go:build unix

package mcpserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/owntest"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

// A crowd is many connections to a site. Its ends are in this process too, so
// each is closed as soon as the server's is.
type crowd struct{ open atomic.Int64 }

func (s *site) dial(request string) net.Conn {
	conn, err := net.Dial("tcp", s.addr)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, request)
	return conn
}

func (c *crowd) stay(conn net.Conn) {
	c.open.Add(1)
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
		c.open.Add(-1)
	}()
}

func (c *crowd) awaitAtMost(t *testing.T, n int) {
	t.Helper()
	// Sooner than the server's own timeouts would close them.
	require.Eventually(t, func() bool { return c.open.Load() <= int64(n) }, 9*time.Second, time.Millisecond)
}

func TestWithFewDescriptors(t *testing.T) {
	if owntest.WithDescriptors(t, 256) {
		t.Run("no token", connectionsWithoutATokenHarmNoTenant)
		t.Run("idle", idleConnectionsCostTheTenantThatHasMost)
		t.Run("calls", callsLeaveDescriptorsForOtherTenants)
		t.Run("agents", agentsLeaveDescriptorsForOtherTenants)
	}
}

func connectionsWithoutATokenHarmNoTenant(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{})
	running := s.post(s.session("north"), runOf(1, "await agent('wait'); return agent('x')"))
	s.AwaitWaiting(t, 1)

	var flood crowd
	openings := []string{
		"", "POST /mcp HT", "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n",
		"POST /mcp HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{",
	}
	for range 3 {
		for i := range 100 {
			flood.stay(s.dial(openings[i%len(openings)]))
		}
		assert.Equal(t, "1", s.result(s.post(s.session("south"), runOf(1, "return 1"))).Get("structuredContent.result").Raw)
		flood.awaitAtMost(t, capacity.Measured().UnknownConnections)
	}
	close(s.Release)
	assert.Equal(t, "x", s.result(running).Get("structuredContent.result").Str)
}

func idleConnectionsCostTheTenantThatHasMost(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{})
	ask := func(conn net.Conn, name string) {
		fmt.Fprintf(conn, "GET /mcp HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n\r\n", tokenOf(name))
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
	}
	var idlers crowd
	modest := s.dial("")
	ask(modest, "south")
	for range 100 {
		conn := s.dial("")
		ask(conn, "north")
		idlers.stay(conn)
	}
	idlers.awaitAtMost(t, capacity.Measured().IdleConnections)
	ask(modest, "south")
}

func callsLeaveDescriptorsForOtherTenants(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{Options: Options{Heartbeat: time.Millisecond, MaxCalls: 500}})
	north := s.session("north")
	var accepted []io.Reader
	for {
		status, _, stream := s.begin("POST /mcp", north, runOf(len(accepted), "await agent('x'); return agent('wait')"))
		if status == http.StatusTooManyRequests {
			break
		}
		accepted = append(accepted, stream)
	}
	assert.Less(t, len(accepted), capacity.Measured().BusyConnections)
	assert.Equal(t, "x", s.result(s.post(s.session("south"), runOf(1, "return agent('x')"))).Get("structuredContent.result").Str)
	close(s.Release)
	for _, stream := range accepted {
		assert.Equal(t, "wait", s.result(stream).Get("structuredContent.result").Str)
	}
}

func agentsLeaveDescriptorsForOtherTenants(t *testing.T) {
	var h *tooltest.Host
	var asked atomic.Int64
	reserving := engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		asked.Add(1)
		ctx, release, err := capacity.Reserve(ctx)
		if err != nil {
			return engine.AgentResult{}, err
		}
		defer release()
		child, _ := h.Start(ctx, req)
		return child.Wait()
	})
	h = tooltest.NewWith(t, engine.Config{Providers: map[string]engine.Provider{"host": reserving}, Limits: engine.Limits{MaxConcurrent: 100}})
	s := serveHost(t, h, HTTPConfig{})
	many := s.post(s.session("north"), runOf(1, "return (await parallel(Array(100).fill(() => agent('wait')))).filter(Boolean).length"))
	require.Eventually(t, func() bool { return asked.Load() == 100 }, time.Minute, time.Millisecond)
	assert.Equal(t, "x", s.result(s.post(s.session("south"), runOf(1, "return agent('x')"))).Get("structuredContent.result").Str)
	assert.Less(t, int(h.Waiting.Load()), capacity.Measured().Agents)
	close(s.Release)
	assert.Equal(t, "100", s.result(many).Get("structuredContent.result").Raw)
}
