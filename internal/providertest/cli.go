//go:build integration && linux

package providertest

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// The dummy key that a [CLI] is given, and the variable that holds it.
const (
	Key         = "dummy-key-0123456789"
	KeyVariable = "TEST_KEY"
)

// CallUsage is what each scripted reply of a [CLI]'s service must report.
var CallUsage = engine.Usage{InputTokens: 15, OutputTokens: 7}

// counted leaves only the parts of the usage that are alike for every [CLI].
func counted(out Outcome) Outcome {
	out.Usage = engine.Usage{InputTokens: out.Usage.InputTokens, OutputTokens: out.Usage.OutputTokens}
	return out
}

// A CLI describes a real coding agent to the tests that all of them must pass.
type CLI struct {
	// New returns a provider whose service gives these replies, and whose default model is "test-model".
	New func(t *testing.T, p provider.Permissions, replies ...http.HandlerFunc) (engine.Provider, *Service)
	// Replies in which the model answers, runs a command, and is cut off.
	Say, Run func(string) http.HandlerFunc
	CutOff   http.HandlerFunc
	// SayAndRun is a reply in which it does both. Broken is one that is worth a retry, and that the program tells of.
	SayAndRun func(text, command string) http.HandlerFunc
	Broken    http.HandlerFunc
	// Replies for a wrong key and an unknown model.
	WrongKey, NoModel http.HandlerFunc
	// Effort is where a request has the effort.
	Effort string

	// Each of the rest adds tests, if it is set.

	// Personal returns a provider for this machine's user, with no models or permissions configured.
	Personal func(t *testing.T, replies ...http.HandlerFunc) (engine.Provider, *Service)
	// Limit is a reply that says that the account's allowance is used up until then.
	Limit func(until time.Time) http.HandlerFunc
	// Replies with status 400 that must end the run, such as for no credit.
	Fatal []http.HandlerFunc
	// Overflow is a reply that says that the conversation is too long for the model.
	Overflow http.HandlerFunc
	// Blank is a reply that ends the turn with no answer.
	Blank http.HandlerFunc
}

// Test runs the shared tests.
func (c CLI) Test(t *testing.T) {
	t.Setenv(KeyVariable, Key)
	t.Run("text", c.text)
	t.Run("read-only", c.readOnly)
	t.Run("shell", c.shell)
	t.Run("failures", c.failures)
	t.Run("transcript", c.transcript)
	t.Run("budget", c.budget)
	t.Run("cancellation", c.cancellation)
	if c.Personal != nil {
		t.Run("review", c.review)
		t.Run("secrets and writes", c.confined)
	}
	if c.Limit != nil {
		t.Run("limit", c.limit)
	}
	if c.Overflow != nil {
		t.Run("overflow", c.overflow)
	}
	if c.Blank != nil {
		t.Run("answers", c.answers)
	}
}

var everything = provider.Permissions{Write: true, Shell: true}

func (c CLI) text(t *testing.T) {
	p, service := c.New(t, provider.Permissions{}, c.Say("the answer"))
	req := In(Dir(t, map[string]string{".claude/agents/poet.md": "---\nname: poet\n---\nSpeak in verse."}))
	req.Effort, req.AgentType = "low", "poet"
	for _, req.Prompt = range []string{"--version", "/clear now", strings.Repeat("long ", 40_000)} {
		out := Call(t, p, req)
		require.Equal(t, Outcome{AgentResult: engine.AgentResult{Text: "the answer"}, Usage: CallUsage}, counted(out), "%.20q", req.Prompt)
		assert.Contains(t, service.Last().Raw, strings.TrimSpace(req.Prompt))
	}
	sent := service.Last()
	assert.Equal(t, "test-model", sent.Get("model").Str)
	assert.Equal(t, "low", sent.Get(c.Effort).Str)
	assert.Contains(t, sent.Raw, "Speak in verse.")
	assert.Contains(t, sent.Header.Get("Authorization")+sent.Header.Get("X-Api-Key"), Key)
}

func (c CLI) readOnly(t *testing.T) {
	for agentType, permissions := range map[string]provider.Permissions{"": {}, "Explore": everything} {
		p, _ := c.New(t, permissions, c.Run("touch made"), c.Say("done"))
		req := In(t.TempDir())
		req.AgentType = agentType
		assert.Equal(t, "done", Call(t, p, req).Text)
		assert.NoFileExists(t, filepath.Join(req.Parent.Dir, "made"))
	}
}

func (c CLI) shell(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", Key+"-other")
	p, _ := c.New(t, everything, c.Run("env > env.txt"), c.Say("done"))
	dir := t.TempDir()
	out := Call(t, p, In(dir))
	assert.Equal(t, Outcome{AgentResult: engine.AgentResult{Text: "done"}, Usage: CallUsage.Add(CallUsage)}, counted(out))
	assert.Contains(t, Read(t, dir, "env.txt"), "CORRAL_DEPTH=1\n")
	assert.NotContains(t, Read(t, dir, "env.txt"), Key)
}

func (c CLI) failures(t *testing.T) {
	for _, reply := range append([]http.HandlerFunc{c.WrongKey, c.NoModel}, c.Fatal...) {
		p, service := c.New(t, provider.Permissions{}, reply)
		out := Call(t, p, In(t.TempDir()))
		require.ErrorIs(t, out.Err, engine.ErrProviderUnusable, "%+v", out)
		assert.NotContains(t, out.Err.Error(), Key)
		assert.LessOrEqual(t, len(service.Requests()), 4)
	}
	p, _ := c.New(t, provider.Permissions{}, c.CutOff)
	out := Call(t, p, In(t.TempDir()))
	assert.Equal(t, engine.ReasonMaxTokens, out.Failure, "%+v", out)

	p, _ = c.New(t, everything, c.Run("true"), Reply(http.StatusBadRequest, `{"type":"error","error":{"type":"invalid_request_error","message":"bad luck"}}`))
	out = Call(t, p, In(t.TempDir()))
	assert.Equal(t, engine.ReasonError, out.Failure)
	assert.Contains(t, out.Message, "bad luck")
	assert.Equal(t, CallUsage, counted(out).Usage, "a failed child's tokens count")
}

func (c CLI) transcript(t *testing.T) {
	p, _ := c.New(t, everything, c.SayAndRun("let me look", "cat a"), c.Run("echo "+Key+"; exit 3"), c.Broken, c.Say("done"))
	out, steps := Transcribe(t, p, In(Dir(t, map[string]string{"a": "the content"})))
	require.Equal(t, "done", out.Text, "%+v", out)
	require.Equal(t, "text tool result tool failed retry", Outline(steps), steps)
	for i, want := range []string{"let me look", "cat a", "the content", "echo [redacted]", "[redacted]"} {
		assert.Contains(t, steps[i].Text, want)
	}
	assert.NotEmpty(t, steps[1].Tool)
	assert.Equal(t, steps[1].Tool, steps[2].Tool)
	assert.NotEmpty(t, steps[5].Text)

	p, _ = c.New(t, provider.Permissions{}, c.Run("cat .env"), c.Say("done"))
	_, steps = Transcribe(t, p, In(Dir(t, map[string]string{".env": "hunter"})))
	assert.Equal(t, "tool failed", Outline(steps))
}

// budget would hang on the second call unless the first is reported by then.
func (c CLI) budget(t *testing.T) {
	p, _ := c.New(t, everything, c.Run("true"), Stall)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	req, spent := In(t.TempDir()), int64(0)
	req.OnUsage = func(u engine.Usage) {
		if spent += u.Total(); spent >= CallUsage.Total() {
			cancel()
		}
	}
	out := CallUntil(ctx, t, p, req)
	assert.Equal(t, Outcome{AgentResult: engine.Failed(engine.ReasonAborted, "context canceled"), Usage: CallUsage}, counted(out))
}

// cancellation checks on commands, which CLIs put in process groups of their own.
func (c CLI) cancellation(t *testing.T) {
	p, _ := c.New(t, everything, c.Run("exec 3>fifo; tail -f /dev/null"), Stall)
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	opened := make(chan *os.File, 1)
	go func() {
		fifo, _ := os.Open(filepath.Join(dir, "fifo"))
		opened <- fifo
		cancel()
	}()
	require.Equal(t, engine.Failed(engine.ReasonAborted, "context canceled"), CallUntil(ctx, t, p, In(dir)).AgentResult)
	fifo := <-opened
	defer fifo.Close()
	require.NoError(t, fifo.SetReadDeadline(time.Now().Add(20*time.Second)))
	_, err := io.ReadAll(fifo)
	assert.NoError(t, err, "the command outlived its agent")
}
