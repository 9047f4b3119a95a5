package engine_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

type restricting struct{ engine.ProviderFunc }

func (restricting) Capabilities() engine.Capabilities {
	return engine.Capabilities{DisallowedTools: true}
}

func TestOptionsAsClaudeCodeWorkflowsWriteThem(t *testing.T) {
	var got engine.AgentRequest
	h := newHost(t, restricting{func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		got = req
		return engine.AgentResult{Text: "ok"}, nil
	}}, engine.Config{})
	res := h.start(engine.Request{Dialect: engine.ClaudeCode, Script: `
		await agent('a', null)
		await agent('b', {maxTurns: 3})
		return agent('c', {model: 'inherit', effort: null, schema: null, agentType: false, isolation: 'none', label: 7, maxTurns: 5,
			disallowedTools: ['Write', 'Bash(rm:*)'], bashCommandClamp: []})`}).finish()
	requireValue(t, `"ok"`, res)
	assert.Equal(t, []any{"", "7", []string{"Write", "Bash(rm:*)"}, []string{}}, []any{got.Model, got.Label, got.DisallowedTools, got.CommandClamp})
	require.Len(t, res.Notes, 1)
	assert.Contains(t, res.Notes[0], `no option "maxTurns", so it was ignored`)

	res = h.start(engine.Request{Dialect: engine.ClaudeCode, Script: "return agent('a', {disallowedTools: [1]})"}).finish()
	requireFault(t, res.Err, engine.ErrInvalidArgument, "array of strings")
}

func TestAnOptionThatRestrictsIsNeverIgnored(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	for option, value := range map[string]string{"disallowedTools": "['Write']", "bashCommandClamp": "[]"} {
		res := h.start(engine.Request{Dialect: engine.ClaudeCode, Script: "return agent('echo a', {" + option + ": " + value + "})"}).finish()
		requireFault(t, res.Err, engine.ErrUnsupportedOption, option)
	}
}

func TestUsageIsSummedByModel(t *testing.T) {
	h := newHost(t, capable{func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		req.ReportUsage(engine.Usage{Model: req.Prompt, InputTokens: 10, CachedTokens: 4, OutputTokens: 1})
		req.ReportUsage(engine.Usage{Model: req.Prompt, Cost: engine.Dollars(0.1)})
		return engine.AgentResult{}, nil
	}}, engine.Config{})
	res := h.run("await parallel(['small', 'large', 'small'].map(model => () => agent(model)))")
	text, err := json.Marshal(append(res.UsageByModel, res.Usage))
	require.NoError(t, err)
	assert.JSONEq(t, `[
		{"model": "large", "inputTokens": 10, "cachedTokens": 4, "outputTokens": 1, "costUsd": 0.1},
		{"model": "small", "inputTokens": 20, "cachedTokens": 8, "outputTokens": 2, "costUsd": 0.2},
		{"inputTokens": 30, "cachedTokens": 12, "outputTokens": 3, "costUsd": 0.3}]`, string(text))
	assert.Equal(t, "$0.30 $0.0031", res.Usage.Cost.String()+" "+engine.Dollars(0.00312).String())
}
