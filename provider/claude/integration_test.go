//go:build integration && linux

package claude

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/isolated"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

// A block is a part of a model's message: how it starts, and its one delta.
type block [2]string

func prose(text string) block {
	return block{`{"type":"text","text":""}`, `{"type":"text_delta","text":` + pt.Quote(text) + `}`}
}

func toolUse(tool, input string) block {
	return block{`{"type":"tool_use","id":"toolu_ID","name":"` + tool + `","input":{}}`, `{"type":"input_json_delta","partial_json":` + pt.Quote(input) + `}`}
}

func events(stopReason string, blocks ...block) []string {
	all := []string{`{"type":"message_start","message":{"id":"msg_` + rand.Text() + `","type":"message","role":"assistant","model":"test-model","content":[],` +
		`"usage":{"input_tokens":10,"cache_read_input_tokens":3,"cache_creation_input_tokens":2,"output_tokens":1}}}`}
	for i, b := range blocks {
		all = append(all,
			fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, i, strings.ReplaceAll(b[0], "ID", rand.Text())),
			fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, i, b[1]),
			fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, i))
	}
	return append(all, `{"type":"message_delta","delta":{"stop_reason":"`+stopReason+`"},"usage":{"output_tokens":7}}`, `{"type":"message_stop"}`)
}

// message has new IDs each time that it is sent.
func message(stopReason string, blocks ...block) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { pt.Events(events(stopReason, blocks...)...)(w, r) }
}

func text(text, stopReason string) http.HandlerFunc { return message(stopReason, prose(text)) }

func say(answer string) http.HandlerFunc { return text(answer, "end_turn") }

func use(tool, input string) http.HandlerFunc { return message("tool_use", toolUse(tool, input)) }

func apiError(kind, message string) string {
	return `{"type":"error","error":{"type":"` + kind + `","message":` + pt.Quote(message) + `}}`
}

func badRequest(message string) http.HandlerFunc {
	return pt.Reply(http.StatusBadRequest, apiError("invalid_request_error", message))
}

func allowance(status string, until time.Time) []string {
	const prefix = "anthropic-ratelimit-unified-"
	return []string{prefix + "status", status, prefix + "reset", strconv.FormatInt(until.Unix(), 10), prefix + "representative-claim", "five_hour"}
}

func usedUp(until time.Time) http.HandlerFunc {
	return pt.Reply(http.StatusTooManyRequests, apiError("rate_limit_error", "slow down"), allowance("rejected", until)...)
}

// realClaude is the path of the program.
type realClaude string

// with fills in what cfg leaves out, so that the provider calls a service that gives these replies.
func (c realClaude) with(t *testing.T, cfg Config, replies ...http.HandlerFunc) (engine.Provider, *pt.Service) {
	service := pt.Serve(t, "/v1/messages", replies...)
	cfg.Program, cfg.BaseURL = cmp.Or(cfg.Program, string(c)), service.URL
	if os.Getenv("CLAUDE_CODE_OAUTH_TOKEN") == "" {
		cfg.APIKeyEnv = pt.KeyVariable
	}
	p, err := New(cfg)
	require.NoError(t, err)
	return p, service
}

// call runs a child with no settings in an empty directory.
func (c realClaude) call(t *testing.T, replies ...http.HandlerFunc) (pt.Outcome, *pt.Service) {
	p, service := c.with(t, Config{}, replies...)
	return pt.Call(t, p, pt.In(t.TempDir())), service
}

func TestRealClaude(t *testing.T) {
	installed, inside := isolated.Run(t, func(dir string) { isolated.NPMInstall(t, dir, "@anthropic-ai/claude-code@2.1.358") })
	if !inside {
		return
	}
	// The package's install script would only link this.
	c := realClaude(filepath.Join(installed, "node_modules/@anthropic-ai/claude-code-linux-"+strings.Replace(runtime.GOARCH, "amd", "x", 1), "claude"))
	cli := pt.CLI{
		SayAndRun: func(text, command string) http.HandlerFunc {
			return message("tool_use", prose(text), toolUse("Bash", `{"command":`+pt.Quote(command)+`}`))
		},
		Broken: pt.Reply(http.StatusInternalServerError, apiError("api_error", "down")),
		New: func(t *testing.T, permissions provider.Permissions, replies ...http.HandlerFunc) (engine.Provider, *pt.Service) {
			return c.with(t, Config{Models: provider.Models{Default: "test-model"}, Permissions: permissions}, replies...)
		},
		Personal: func(t *testing.T, replies ...http.HandlerFunc) (engine.Provider, *pt.Service) {
			return c.with(t, Config{Personal: &provider.Personal{}}, replies...)
		},
		Say:      say,
		Run:      func(command string) http.HandlerFunc { return message("tool_use", run(command)) },
		CutOff:   text("half", "max_tokens"),
		WrongKey: pt.Reply(401, apiError("authentication_error", "invalid x-api-key")),
		NoModel:  pt.Reply(404, apiError("not_found_error", "model: test-model")),
		Effort:   "output_config.effort",
		Limit:    usedUp,
		Fatal:    []http.HandlerFunc{badRequest("Your credit balance is too low to access the Anthropic API."), badRequest("API key not valid.")},
		Overflow: badRequest("prompt is too long: 300000 tokens > 200000 maximum"),
		Blank:    say(""),
	}
	cli.Test(t)
	t.Run("files", c.files)
	t.Run("writes", c.writes)
	t.Run("commands", c.commands)
	t.Run("fails closed", c.failsClosed)
	t.Run("tools given and taken", c.toolsGivenAndTaken)
	t.Run("home folder", c.homeFolder)
	t.Run("cloud keys", c.cloudKeys)
	t.Run("broken replies", c.brokenReplies)
	t.Run("kinds of limit", c.limits)
	t.Run("money", c.money)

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

		p, _ = cli.New(t, provider.Permissions{}, say(`{"n":3}`), say("It is above."))
		assert.Equal(t, `{"n":3}`, string(pt.Call(t, p, req).Value))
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

func (c realClaude) brokenReplies(t *testing.T) {
	half, overloaded := events("end_turn", prose("first ")), apiError("overloaded_error", "Overloaded")
	whole := pt.Reply(http.StatusOK, `{"id":"msg_whole","type":"message","role":"assistant","model":"m","content":[{"type":"text","text":"whole"}],`+
		`"stop_reason":"end_turn","usage":{"input_tokens":1,"output_tokens":1}}`)
	errorIn200 := pt.Reply(http.StatusOK, overloaded)
	for name, want := range map[string]struct {
		replies []http.HandlerFunc
		engine.AgentResult
	}{
		"cut off in a block":    {[]http.HandlerFunc{pt.Events(half[:3]...), say("whole")}, engine.AgentResult{Text: "whole"}},
		"cut off after a block": {[]http.HandlerFunc{pt.Events(half[:4]...), say("second")}, engine.AgentResult{Text: "first second"}},
		"always cut off":        {[]http.HandlerFunc{pt.Events(half[:4]...)}, engine.AgentResult{Failure: engine.ReasonError}},
		"an error in a stream":  {[]http.HandlerFunc{pt.Events(append(half[:3:3], overloaded)...), whole}, engine.AgentResult{Text: "whole"}},
		"an error as the body":  {[]http.HandlerFunc{errorIn200, errorIn200, say("whole")}, engine.AgentResult{Text: "whole"}},
		"blank after a remark":  {[]http.HandlerFunc{message("tool_use", prose("Let me look."), read("x")), say("")}, engine.AgentResult{Failure: engine.ReasonEmpty}},
		"blank twice":           {[]http.HandlerFunc{say(""), say(" "), say("whole")}, engine.AgentResult{Text: "whole"}},
		"a gateway's overflow":  {[]http.HandlerFunc{badRequest("This model's maximum context length is 8192 tokens.")}, engine.AgentResult{Failure: engine.ReasonContext}},
		"the context fills":     {[]http.HandlerFunc{text("half", "model_context_window_exceeded")}, engine.AgentResult{Failure: engine.ReasonContext}},
	} {
		out, _ := c.call(t, want.replies...)
		assert.Equal(t, want.AgentResult, engine.AgentResult{Text: out.Text, Failure: out.Failure}, "%s: %+v", name, out)
	}
}

func (c realClaude) limits(t *testing.T) {
	slowDown, remark := apiError("rate_limit_error", "slow down"), message("tool_use", prose("Work so far."), read("x"))
	out, service := c.call(t, remark, pt.Reply(http.StatusTooManyRequests, slowDown, "Retry-After", "1"), say("done"))
	assert.Equal(t, "done", out.Text)
	assert.Len(t, out.Limits, 1)
	assert.Contains(t, service.Last().Raw, "Work so far.")

	spent := badRequest("You have reached your specified API usage limits. You will regain access on 2031-02-01 at 00:00 UTC.")
	out, service = c.call(t, remark, spent, spent, spent, spent, say("done")) // the program makes four tries of its own
	assert.Equal(t, "done", out.Text)
	assert.Contains(t, service.Last().Raw, "Work so far.")
	require.NotEmpty(t, out.Limits)
	assert.Equal(t, time.Date(2031, 2, 1, 0, 0, 0, 0, time.UTC), out.Limits[0].Until)

	t.Setenv("CLAUDE_CODE_OAUTH_TOKEN", pt.Key) // only a subscription has these
	until := time.Now().Add(time.Hour).Truncate(time.Second)
	for _, headers := range [][]string{allowance("allowed_warning", until), append(allowance("rejected", until), "anthropic-ratelimit-unified-overage-status", "allowed")} {
		out, _ = c.call(t, func(w http.ResponseWriter, r *http.Request) {
			for i := 0; i < len(headers); i += 2 {
				w.Header().Set(headers[i], headers[i+1])
			}
			say("done")(w, r)
		})
		assert.Equal(t, "done", out.Text)
		assert.Empty(t, out.Limits)
	}

	// In a run, neither kind of limit makes nulls.
	for _, reply := range []http.HandlerFunc{usedUp(until), pt.Reply(http.StatusTooManyRequests, slowDown, "Retry-After", "3600")} {
		p, service := c.with(t, Config{}, reply)
		err := fanOut(t, p)
		var limit engine.UsageLimit
		require.ErrorIs(t, err, engine.ErrUsageLimit)
		require.ErrorAs(t, err, &limit)
		assert.WithinRange(t, limit.Until, until, until.Add(20*time.Minute)) // the program adds up to a quarter to Retry-After
		assert.LessOrEqual(t, len(service.Requests()), 2)
	}
}

func (c realClaude) money(t *testing.T) {
	done, _ := c.call(t, message("tool_use", read("x")), say("done"))
	assert.Equal(t, engine.Usage{InputTokens: 30, OutputTokens: 14, CachedTokens: 6, Model: "test-model", Cost: done.Usage.Cost}, done.Usage)
	assert.Positive(t, done.Usage.Cost)

	failed, _ := c.call(t, message("tool_use", read("x")), badRequest("bad luck"))
	assert.InDelta(t, int64(done.Usage.Cost/2), int64(failed.Usage.Cost), 1)

	// This one is stopped, and gives no result.
	stopped, _ := c.call(t, message("tool_use", read("x")), pt.Reply(http.StatusUnauthorized, apiError("authentication_error", "expired")))
	assert.Positive(t, stopped.Usage.Cost)
	assert.LessOrEqual(t, stopped.Usage.Cost, failed.Usage.Cost)

	p, _ := c.with(t, Config{Models: provider.Models{Prices: map[string]provider.Price{"test-model": {Output: 1e6}}}}, say("done"))
	assert.Equal(t, engine.Dollars(7), pt.Call(t, p, pt.In(t.TempDir())).Usage.Cost, "the host's price replaces the program's")
}

// fanOut runs many agents, two at a time, and returns the run's error.
func fanOut(t *testing.T, p engine.Provider) error {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"spawn": p}})
	require.NoError(t, err)
	run, err := eng.Start(t.Context(), engine.Request{
		Meta:   engine.Meta{Name: "many", Description: "Fans out"},
		Script: "return parallel([...Array(20).keys()].map(i => () => agent('item ' + i)))",
		Parent: pt.In(t.TempDir()).Parent,
		Limits: engine.Limits{MaxConcurrent: 2},
	})
	require.NoError(t, err)
	defer run.Close()
	return run.Wait().Err
}
