package mcpserver

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

// A largeResult is more than sockets and pipes will hold.
const (
	largeResult      = "return '<'.repeat(8e6)"
	largeResultBytes = 8_000_000
)

// withRoomForTwoResults returns a host whose tenants are refused once three are unread.
func withRoomForTwoResults(t *testing.T) *tooltest.Host {
	return tooltest.NewWith(t, engine.Config{Limits: engine.Limits{OutputBytes: 9e6}, TenantQuota: engine.Quota{Memory: 48e6}})
}

// awaitUnread waits until a tenant is charged for so many large results, and for no run.
func awaitUnread(t *testing.T, h *tooltest.Host, tenant string, results int64) {
	t.Helper()
	require.Eventually(t, func() bool {
		tally := h.Engine.Stats().Tenants[tenant]
		return tally.Runs == 0 && tally.Memory >= results*largeResultBytes && tally.Memory <= results*(largeResultBytes+100_000)
	}, time.Minute, time.Millisecond)
}

func TestUnreadResultsCostTheirTenant(t *testing.T) {
	h := withRoomForTwoResults(t)
	s := serveHost(t, h, HTTPConfig{IOTimeout: time.Hour})
	north := s.session("north")
	var unread []io.Reader
	for id := range 3 {
		unread = append(unread, s.post(north, runOf(id, largeResult)))
		awaitUnread(t, h, "north", int64(len(unread)))
	}
	assert.Regexp(t, "OVERLOADED.*yet to read", s.result(s.post(north, runOf(3, "return 1"))).Raw)
	assert.Equal(t, "1", s.result(s.post(s.session("south"), runOf(1, "return 1"))).Get("structuredContent.result").Raw)

	for _, stream := range unread {
		result := s.result(stream)
		assert.Len(t, result.Get("structuredContent.result").Raw, largeResultBytes+len(`""`))
		assert.False(t, strings.Contains(result.Raw, `\u003c`))
	}
	awaitUnread(t, h, "north", 0)
	assert.Equal(t, "1", s.result(s.post(north, runOf(4, "return 1"))).Get("structuredContent.result").Raw)
}

func TestUnreadResultsCostTheClientOnStdio(t *testing.T) {
	h := withRoomForTwoResults(t)
	c := servePipes(t, h.Config, Options{})
	for id := range int64(3) {
		c.send(runOf(int(id), largeResult))
		awaitUnread(t, h, "", id+1)
	}
	c.send(runOf(3, "return 1"))
	require.Eventually(t, func() bool { return h.Engine.Stats().Overloaded == 1 }, time.Minute, time.Millisecond)
	sizes := map[int64]int{}
	for range 4 {
		answer := c.answer()
		sizes[answer.Get("id").Int()] = len(answer.Get("result.structuredContent.result").Str)
	}
	assert.Equal(t, map[int64]int{0: largeResultBytes, 1: largeResultBytes, 2: largeResultBytes, 3: 0}, sizes)
	awaitUnread(t, h, "", 0)
}

type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestAnAbandonedResultIsLoggedAndCanBeResumed(t *testing.T) {
	h, log := withRoomForTwoResults(t), make(logLines, 10)
	h.Config.Runner.Logger = slog.New(slog.NewTextHandler(log, nil))
	s := serveHost(t, h, HTTPConfig{IOTimeout: time.Hour})
	north, script := s.session("north"), "await agent('x'); "+largeResult
	stream := s.post(north, runOf(1, script))
	awaitUnread(t, h, "north", 1)
	stream.Close()

	var runID string
	_, fields, _ := strings.Cut(<-log, `did not read a run's result" `)
	_, err := fmt.Sscanf(fields, "tenant=north run=%s resumable=true", &runID)
	require.NoError(t, err)
	awaitUnread(t, h, "north", 0)
	s.read(s.post(north, runOf(2, script, `"resumeFromRunId":"`+runID+`"`)))
	assert.EqualValues(t, 1, h.Started.Load())
}

func TestAResultIsNeverTakenForAStandIn(t *testing.T) {
	c := servePipes(t, tooltest.New(t).Config, Options{})
	const lookalike = standInPrefix + "X" + structuredPart
	answer := c.ask(strings.Replace(runOf(1, `return ['`+lookalike+`', '<&>\n\u2028']`), `"id":1`, `"id":"`+lookalike+`"`, 1))
	assert.Equal(t, lookalike, answer.Get("id").Str)
	assert.Equal(t, `["`+lookalike+`","<&>\n\u2028"]`, answer.Get("result.structuredContent.result").Raw)
	assert.Contains(t, answer.Get("result.content.0.text").Raw, "<&>")
}

func TestABatchCountsAsItsMessages(t *testing.T) {
	s := serveHTTP(t, HTTPConfig{Options: Options{MaxCalls: 10}})
	north := s.session("north")
	batch := func(n int) string {
		var pings []string
		for id := range n {
			pings = append(pings, strings.Replace(ping, "99", fmt.Sprint(id), 1))
		}
		return " [" + strings.Join(pings, ",") + "]"
	}
	assert.Equal(t, 3, strings.Count(s.read(s.post(north, batch(3))), `"result"`))
	assert.Equal(t, http.StatusTooManyRequests, s.status("POST /mcp", north, batch(29)))
}

func TestRequestsWaitForAClientThatIsFarBehind(t *testing.T) {
	answers, out := io.Pipe()
	conn := newLineConn(out)
	written := make(chan struct{})
	go func() {
		conn.reject(nil, 1, strings.Repeat("x", maxUnread))
		close(written)
	}()
	require.Eventually(t, func() bool { return conn.unread.Load() > 0 }, time.Minute, time.Millisecond)
	conn.Close()
	requests := strings.NewReader(ping)
	require.NoError(t, conn.readAll(requests, 1000))
	assert.Equal(t, len(ping), requests.Len())

	answers.Close()
	<-written
	assert.True(t, conn.awaitReader())
}
