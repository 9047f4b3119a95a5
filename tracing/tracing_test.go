package tracing_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/otlp"
	"github.com/corral-run/corral/internal/otlp/otlptest"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
	"github.com/corral-run/corral/tracing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A host is an engine whose spans go over OTLP to a receiver.
type host struct {
	*engine.Engine
	*otlptest.Receiver
	t        *testing.T
	exporter *otlp.Exporter
	// onStop is called by an agent whose prompt is "stop".
	onStop func()
}

func newHost(t *testing.T, cfg tracing.Config) *host {
	h := &host{t: t, Receiver: otlptest.New(t)}
	var err error
	h.exporter, err = otlp.Environment{"OTEL_EXPORTER_OTLP_ENDPOINT": h.URL}.Open("test", "", slog.Default())
	require.NoError(t, err)
	t.Cleanup(func() { h.exporter.Close(context.Background()) })
	echo := engine.Func("echo", "", func(ctx context.Context, _ engine.Call, in struct{ Text string }) (string, error) {
		_, span := h.exporter.Tracer("test").Start(ctx, "query")
		span.End()
		return in.Text, nil
	})
	h.Engine, err = engine.New(engine.Config{
		Providers: map[string]engine.Provider{"test": engine.ProviderFunc(h.agent)},
		Functions: []engine.Function{echo}, Observer: tracing.New(h.exporter, cfg),
	})
	require.NoError(t, err)
	return h
}

func (h *host) agent(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	switch {
	case strings.HasPrefix(req.Prompt, "refuse"):
		return engine.Failed(engine.ReasonRefusal, "will not: "+req.Prompt), nil
	case req.Prompt == "stop" && h.onStop != nil:
		h.onStop()
		return engine.AgentResult{}, ctx.Err()
	}
	req.ReportUsage(engine.Usage{InputTokens: 90, OutputTokens: 10, CachedTokens: 40, Cost: engine.Dollars(0.25), Model: "large-1"})
	return engine.AgentResult{Text: "re: " + req.Prompt}, nil
}

func request(script string) engine.Request {
	return engine.Request{
		Meta: engine.Meta{Name: "review", Description: "a test"}, Parent: engine.Parent{ID: "test", Tenant: "acme"},
		Script: script, Dialect: engine.ClaudeCode, Ask: true,
	}
}

func (h *host) run(ctx context.Context, script string) string {
	run, err := h.Start(ctx, request(script))
	require.NoError(h.t, err)
	run.Wait()
	run.Close()
	h.flush()
	return run.ID()
}

func (h *host) flush() { require.NoError(h.t, h.exporter.ForceFlush(context.Background())) }

func (h *host) only(prefix string) otlptest.Span {
	h.t.Helper()
	spans := h.Spans(prefix)
	require.Len(h.t, spans, 1, prefix)
	return spans[0]
}

func TestTheTreeOfARun(t *testing.T) {
	h := newHost(t, tracing.Config{})
	id := h.run(t.Context(), `
		phase('Find')
		await parallel([() => agent('a', {label: 'finder', model: 'large'}), () => agent('refuse', {label: 'judge'}), () => agent('c')])
		await tools.echo({Text: 'hi'}); await new Promise(done => setTimeout(done, 1)); await ask('Sure?', {timeout: 1})`)
	assert.Equal(t, "invoke_workflow review(corral.question, corral.timer, execute_tool echo(query), invoke_agent, invoke_agent finder, invoke_agent judge)", h.Tree(""))

	finder := h.only("invoke_agent finder").Attributes
	assert.Contains(t, finder, "corral.call.queued_seconds")
	delete(finder, "corral.call.queued_seconds")
	assert.Equal(t, map[string]string{
		"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "finder", "gen_ai.request.model": "large", "gen_ai.response.model": "large-1",
		"gen_ai.usage.input_tokens": "90", "gen_ai.usage.output_tokens": "10", "gen_ai.usage.cache_read.input_tokens": "40", "corral.call.cost_usd": "0.25",
		"corral.run.id": id, "corral.call.seq": "1", "corral.call.kind": "agent", "corral.call.phase": "Find", "corral.outcome": "completed",
	}, finder)
	assert.Equal(t, map[string]string{
		"gen_ai.operation.name": "invoke_workflow", "gen_ai.agent.name": "review", "gen_ai.workflow.name": "review",
		"corral.run.id": id, "corral.tenant": "acme", "corral.outcome": "completed", "corral.run.agents": "3", "corral.run.agents_failed": "1",
		"corral.run.input_tokens": "180", "corral.run.output_tokens": "20", "corral.run.cost_usd": "0.5",
	}, h.only("invoke_workflow").Attributes)
	judge := h.only("invoke_agent judge")
	assert.True(t, judge.Failed)
	assert.Equal(t, "refusal", judge.Attributes["error.type"])
	assert.Equal(t, "echo", h.only("execute_tool").Attributes["gen_ai.tool.name"])
}

// everywhere puts a text in each place that counts as content.
const everywhere = `
	await agent(text); await agent('refuse ' + text, {label: 'judge'}); await tools.echo({Text: text}); await ask(text, {timeout: 1})
	log(text); throw new Error(text)`

func TestContentIsLeftOutUnlessAskedFor(t *testing.T) {
	h := newHost(t, tracing.Config{})
	h.run(t.Context(), `const text = 'private'`+everywhere)
	h.run(t.Context(), `return 'private'`)
	assert.Len(t, h.Spans(""), 7)
	assert.NotContains(t, h.Bytes(), "private")
	assert.Equal(t, "SCRIPT_ERROR", h.Spans("invoke_workflow")[0].Attributes["error.type"])
}

func TestContentHasKeysStruck(t *testing.T) {
	t.Setenv("MY_KEY", "key-0123456789abcdef")
	h := newHost(t, tracing.Config{Content: true, SecretEnv: []string{"MY_KEY"}})
	h.run(t.Context(), `const text = 'use key-0123456789abcdef'; phase(text)`+everywhere)
	assert.NotContains(t, h.Bytes(), "key-0123")
	agent, tool := h.Spans("invoke_agent")[0].Attributes, h.only("execute_tool").Attributes
	assert.JSONEq(t, `[{"role": "user", "parts": [{"type": "text", "content": "use [redacted]"}]}]`, agent["gen_ai.input.messages"])
	assert.JSONEq(t, `[{"role": "assistant", "parts": [{"type": "text", "content": "re: use [redacted]"}], "finish_reason": "stop"}]`, agent["gen_ai.output.messages"])
	assert.JSONEq(t, `{"Text": "use [redacted]"}`, tool["gen_ai.tool.call.arguments"])
	assert.JSONEq(t, `"use [redacted]"`, tool["gen_ai.tool.call.result"])
	assert.Equal(t, "use [redacted]", h.only("corral.question").Attributes["corral.call.input"])
	assert.Equal(t, "will not: refuse use [redacted]", h.only("invoke_agent judge").Message)
	assert.Contains(t, h.only("invoke_workflow").Message, "use [redacted]")
}

func TestHostileTextCostsNoSpan(t *testing.T) {
	h := newHost(t, tracing.Config{Content: true})
	h.run(t.Context(), `const text = '\ud800\0' + 'x'.repeat(5e5); phase(text); return agent(text, {label: text, model: text})`)
	assert.Len(t, h.Spans(""), 2)
	assert.Less(t, len(h.Bytes()), 52_000)
}

func TestARequestsTraceparentIsTheRunsParent(t *testing.T) {
	h := newHost(t, tracing.Config{})
	req := httptest.NewRequest(http.MethodPost, "/", nil)
	req.Header.Set("Traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	tracing.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { h.run(r.Context(), `await agent('a')`) })).ServeHTTP(nil, req)
	assert.Equal(t, "invoke_workflow review(invoke_agent)", h.Tree("b7ad6b7169203331"))
	assert.Equal(t, "0af7651916cd43dd8448eb211c80319c", h.only("invoke_agent").Trace)
}

func TestEachAttemptLinksToTheOneBefore(t *testing.T) {
	h := newHost(t, tracing.Config{})
	store, err := sqlite.Open(filepath.Join(t.TempDir(), "runs.db"))
	require.NoError(t, err)
	defer store.Close()
	manager := runs.New(h.Engine, runs.Config{Store: store})
	defer manager.Close()

	ctx, stop := context.WithCancelCause(t.Context())
	h.onStop = func() { stop(engine.Errorf(engine.ErrInterrupted, "a deploy")) }
	req := runs.Request{Request: request(`await agent('a', {label: 'first'}); await agent('stop', {label: 'second'})`)}
	fin, err := manager.Run(ctx, req)
	require.NoError(t, err)
	require.ErrorIs(t, fin.Err, engine.ErrInterrupted)
	h.onStop, req.ResumeFrom, req.Recover = nil, fin.RunID, true
	for range 2 { // a recovery, and then a retry
		_, err = manager.Run(t.Context(), req)
		require.NoError(t, err)
	}
	h.flush()

	attempts := h.Spans("invoke_workflow")
	require.Len(t, attempts, 3)
	assert.Equal(t, "interrupted", attempts[0].Attributes["corral.outcome"])
	assert.Equal(t, fin.RunID, attempts[1].Attributes["corral.run.id"])
	assert.Equal(t, [][]string{nil, {attempts[0].ID}, {attempts[1].ID}}, [][]string{attempts[0].Links, attempts[1].Links, attempts[2].Links})
	assert.Equal(t, "invoke_agent first, invoke_agent second", h.Tree(attempts[1].ID))
	replayed := h.Spans("invoke_agent first")[1].Attributes
	assert.Equal(t, "true", replayed["corral.call.replayed"])
	assert.NotContains(t, replayed, "gen_ai.usage.input_tokens")
}
