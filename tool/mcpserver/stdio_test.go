package mcpserver

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":` +
	`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`

// callOf spells a tools/call request that asks for progress.
func callOf(id int, name string, input json.RawMessage) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{"progressToken":"p"}}}`, id, name, input)
}

func runOf(id int, script string, more ...string) string {
	return callOf(id, "workflow", tooltest.Input(script, more...))
}

func cancelOf(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

// A pipeClient speaks the protocol by hand, to see its very bytes.
type pipeClient struct {
	t        testing.TB
	requests *os.File
	answers  *os.File
	lines    *bufio.Reader
	greeting gjson.Result
	stop     context.CancelFunc
	served   func() error // waits for ServeStdio
}

func servePipes(t testing.TB, cfg tool.Config, opts Options) *pipeClient {
	return openPipes(t, cfg, opts, initialize)
}

func openPipes(t testing.TB, cfg tool.Config, opts Options, greeting string) *pipeClient {
	in, requests, err := os.Pipe()
	require.NoError(t, err)
	answers, out, err := os.Pipe()
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- ServeStdio(ctx, cfg, in, out, opts) }()
	c := &pipeClient{t: t, requests: requests, answers: answers, lines: bufio.NewReader(answers), stop: stop}
	c.served = sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() {
		_ = c.served()
		for _, f := range []io.Closer{requests, answers, in, out} {
			_ = f.Close()
		}
	})
	c.greeting = c.ask(greeting).Get("result")
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *pipeClient) send(line string) {
	_, err := io.WriteString(c.requests, line+"\n")
	require.NoError(c.t, err)
}

func (c *pipeClient) next() gjson.Result {
	line, err := c.lines.ReadString('\n')
	require.NoError(c.t, err)
	return gjson.Parse(line)
}

// answer skips notifications.
func (c *pipeClient) answer() gjson.Result {
	for {
		if msg := c.next(); !msg.Get("method").Exists() {
			return msg
		}
	}
}

func (c *pipeClient) ask(line string) gjson.Result {
	c.send(line)
	return c.answer()
}

func (c *pipeClient) awaitProgress(text string) {
	for msg := c.next(); !strings.Contains(msg.Get("params.message").Str, text); msg = c.next() {
		require.True(c.t, msg.Get("method").Exists(), msg.Raw)
	}
}

func TestStdioListsAndCallsTheTools(t *testing.T) {
	h := tooltest.New(t)
	c := servePipes(t, h.Config, Options{})
	assert.Contains(t, c.greeting.Get("instructions").Str, tool.Workflow(h.Config).Policy)
	assert.Contains(t, c.greeting.Get("instructions").Str, tool.Ralph(h.Config).Policy)
	tools := c.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Get("result.tools")
	assert.Equal(t, `[["ralph","runs","workflow"],64]`, tools.Get("[#.name,0.inputSchema.properties.maxRounds.maximum]").Raw)
	assert.Regexp(t, "stalled.*3 tries", tools.Get("0.description").Str)

	const args = `{"z":-0,"a":"\ud800\u0000","n":1e+21}`
	assert.Equal(t, args, c.ask(runOf(2, "return args", `"args":`+args)).Get("result.structuredContent.result").Raw)
	assert.Equal(t, "complete", c.ask(callOf(3, "ralph", []byte(`{"objective":"ship"}`))).Get("result.structuredContent.result.status").Str)

	failed := c.ask(runOf(4, "throw new Error('typo')")).Get("result")
	assert.True(t, failed.Get("isError").Bool())
	assert.Contains(t, failed.Get("content.0.text").Str, "typo")
	assert.False(t, failed.Get("structuredContent").Exists())
}

func TestEveryResultGetsAnAnswerHoweverDeep(t *testing.T) {
	c := servePipes(t, tooltest.New(t).Config, Options{})
	for _, depth := range []int{100, 999, 9999, 20000} {
		answer := c.ask(runOf(depth, fmt.Sprintf("let v = 1; for (let i = 0; i < %d; i++) v = [v]; return v", depth)))
		assert.NotEmpty(t, answer.Get("result.content.0.text").Str)
	}
}

func TestRalphFitsTheDeployment(t *testing.T) {
	cfg := tooltest.New(t).Config
	cfg.Limits.MaxAgents = 5
	answer := servePipes(t, cfg, Options{}).ask(callOf(1, "ralph", []byte(`{"objective":"ship"}`)))
	assert.False(t, answer.Get("result.isError").Bool(), answer.Raw)

	cfg.Route = "nowhere"
	assert.ErrorContains(t, ServeStdio(t.Context(), cfg, strings.NewReader(""), io.Discard, Options{}), "nowhere")
}

type declaring struct {
	engine.Provider
	can engine.Capabilities
}

func (d declaring) Capabilities() engine.Capabilities { return d.can }

func listTools(t *testing.T, can engine.Capabilities, loop ralph.Config) gjson.Result {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"only": declaring{can: can}}})
	require.NoError(t, err)
	defer eng.Close()
	c := servePipes(t, tool.Config{Runner: tool.Runner{Engine: eng}, Parent: engine.Parent{ID: "test"}, Ralph: loop}, Options{})
	return c.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Get("result.tools")
}

func TestRalphIsNotOfferedWhereItCannotRun(t *testing.T) {
	assert.Equal(t, `["workflow"]`, listTools(t, engine.Capabilities{InheritsContext: true}, ralph.Config{}).Get("#.name").Raw)
}

func TestAnnotationsFollowWhatAgentsMayDo(t *testing.T) {
	const reads, browses, anything = "[true,false,true,false]", "[true,false,true,true]", "[false,true,false,true]"
	for _, c := range []struct {
		readOnly, web   bool
		verify          ralph.Check
		ralph, workflow string
	}{
		{readOnly: true, ralph: reads, workflow: reads},
		{readOnly: true, web: true, ralph: browses, workflow: browses},
		{readOnly: true, verify: ralph.CommandCheck("true"), ralph: anything, workflow: reads},
		{ralph: anything, workflow: anything},
	} {
		tools := listTools(t, engine.Capabilities{StructuredOutput: true, ReadOnly: c.readOnly, Web: c.web}, ralph.Config{Verify: c.verify})
		assert.Equal(t, "["+c.ralph+","+c.workflow+"]", tools.Get("#.annotations.[readOnlyHint,destructiveHint,idempotentHint,openWorldHint]").Raw)
	}
}

func TestProgressTellsOfAWait(t *testing.T) {
	until := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	assert.Equal(t, "Waiting until 2030-01-02T03:04:05Z: too fast", describe(engine.Event{Type: engine.EventWait, Message: "too\nfast", Until: until}))
}

func TestAPanicInTheHostFailsOneCall(t *testing.T) {
	cfg := tooltest.New(t).Config
	cfg.Workflows = func(context.Context, string) (engine.Workflow, error) { panic("resolver") }
	c := servePipes(t, cfg, Options{MaxCalls: 1})
	assert.True(t, c.ask(callOf(1, "workflow", []byte(`{"name":"x"}`))).Get("result.isError").Bool())
	assert.Equal(t, "1", c.ask(runOf(2, "return 1")).Get("result.structuredContent.result").Raw)
}

func TestProgressComesInOrderBeforeTheAnswer(t *testing.T) {
	c := servePipes(t, tooltest.New(t).Config, Options{})
	c.send(runOf(1, `phase('Find'); log('a\x1b[2Jb\u202e'); await agent('x', {label: 'one'})`))
	var messages []string
	msg := c.next()
	for ; msg.Get("method").Exists(); msg = c.next() {
		messages = append(messages, msg.Get("params.message").Str)
		assert.Equal(t, fmt.Sprintf(`["p",%d]`, len(messages)), msg.Get("params.[progressToken,progress]").Raw)
	}
	assert.Equal(t, []string{
		"Run " + msg.Get("result.structuredContent.runId").Str + " started: test",
		"Phase: Find", "a [2Jb ", "Agent 1 started: one", "Agent 1 completed: one",
	}, messages)

	c.send(strings.Replace(runOf(2, "log('unasked')"), `"progressToken":"p"`, "", 1))
	assert.EqualValues(t, 2, c.next().Get("id").Int())
}

func TestALongAgentHasAHeartbeat(t *testing.T) {
	cfg := tooltest.New(t).Config
	for _, want := range []string{"1 running, 1 ended. Agent 2 is using sleep", "1 running, 1 ended"} {
		c := servePipes(t, cfg, Options{Heartbeat: 5 * time.Millisecond})
		c.send(runOf(1, "await agent('x'); await agent('wait')"))
		c.awaitProgress(want)
		c.awaitProgress(want)
		cfg.Runner.Runs = nil
	}
}

func TestWaysToStopACallOverStdio(t *testing.T) {
	for want, cancel := range map[error]func(*pipeClient){
		errClientCancelled: func(c *pipeClient) { c.send(cancelOf(1)) },
		errClientGone:      func(c *pipeClient) { _ = c.requests.Close() },
		errShuttingDown:    func(c *pipeClient) { c.stop() },
	} {
		h := tooltest.New(t)
		c := servePipes(t, h.Config, Options{})
		c.send(runOf(1, "await agent('x'); log('spinning'); for (;;) {}"))
		c.awaitProgress("spinning")
		cancel(c)
		state, why := runs.Cancelled, want.Error()
		if errors.Is(want, engine.ErrInterrupted) {
			state, why = runs.Interrupted, errShuttingDown.Message
		}
		assert.Regexp(t, "(?s)was "+string(state)+".*only resumeFromRunId.*"+why, c.answer().Get("result.content.0.text").Str)
		assert.Equal(t, state, h.AwaitEnd(t, ""))
		c.stop()
		assert.NoError(t, c.served())
	}
}

func TestABrokenOutputCancels(t *testing.T) {
	h := tooltest.New(t)
	c := servePipes(t, h.Config, Options{Heartbeat: time.Millisecond})
	c.send(runOf(1, "await agent('wait')"))
	h.AwaitWaiting(t, 1)
	require.NoError(t, c.answers.Close())
	assert.Error(t, c.served())
	assert.Equal(t, runs.Cancelled, h.AwaitEnd(t, ""))
}

func TestAClientThatStopsReadingHoldsUpNeitherRunNorExit(t *testing.T) {
	h := tooltest.New(t)
	c := servePipes(t, h.Config, Options{})
	c.send(runOf(1, "for (let i = 0; i < 3000; i++) log('x'.repeat(200)); return 'x'.repeat(200000)"))
	assert.Equal(t, runs.Completed, h.AwaitEnd(t, ""))
	assert.Zero(t, h.Engine.Stats().Runs)
	c.stop()
	assert.NoError(t, c.served())
}

func TestABadLineHarmsNoOtherCall(t *testing.T) {
	h := tooltest.New(t)
	c := servePipes(t, h.Config, Options{MaxMessageBytes: 100_000, MaxCalls: 1})
	c.send("\r\n\uFEFF" + runOf(1, "return agent('wait')") + "\r")
	h.AwaitWaiting(t, 1)

	assert.EqualValues(t, -32700, c.ask("not JSON").Get("error.code").Int())
	assert.Equal(t, "[2,-32700]", c.ask(runOf(2, "", `"args":`+strings.Repeat("[", 2000)+strings.Repeat("]", 2000))).Get("[id,error.code]").Raw)
	assert.Equal(t, "[3,-32600]", c.ask(runOf(3, strings.Repeat(" ", 500_000))).Get("[id,error.code]").Raw)
	assert.Contains(t, c.ask(runOf(4, "return 1")).Get("result.content.0.text").Str, "OVERLOADED")

	close(h.Release)
	assert.Equal(t, "wait", c.answer().Get("result.structuredContent.result").Str)
}

func TestLargeArgumentsReachTheToolAsTheyWereSent(t *testing.T) {
	c := servePipes(t, tooltest.New(t).Config, Options{})
	args := `{"z":-0,"a":"\ud800` + strings.Repeat(`}\"é`, 10_000) + `"}`
	call := runOf(1, "return args", `"args":`+args)
	c.send(call)
	c.awaitProgress("started")
	assert.Equal(t, args, c.answer().Get("result.structuredContent.result").Raw)

	assert.Contains(t, c.ask(runOf(2, "", `"args":oops`+args)).Raw, "one JSON object")
	assert.Contains(t, c.ask(runOf(3, "", `"args":`+strings.Repeat("[", 1e6)+strings.Repeat("]", 1e6))).Raw, "one JSON object")
	assert.Equal(t, "[1,-32700]", c.ask(call[:len(call)/2]).Get("[id,error.code]").Raw)
}

func FuzzLines(f *testing.F) {
	f.Add(initialize + "\n" + runOf(1, "return 1") + "\n" + cancelOf(1))
	f.Add("[]\n{\"id\":1.5}\n\x00")
	f.Fuzz(func(t *testing.T, lines string) {
		var out strings.Builder
		conn := newLineConn(&out)
		conn.incoming = make(chan jsonrpc.Message, strings.Count(lines, "\n")+1)
		require.NoError(t, conn.readAll(strings.NewReader(lines), 1000))
		for line := range strings.Lines(out.String()) {
			require.True(t, json.Valid([]byte(line)) && gjson.Get(line, "error.code").Exists(), line)
		}
	})
}
