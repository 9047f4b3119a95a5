package engine_test

import (
	"context"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// describing answers with what it was asked, at ten tokens a call.
var describing = capable{func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	req.ReportUsage(engine.Usage{OutputTokens: 10})
	switch req.Prompt {
	case "fail":
		return engine.Failed(engine.ReasonError, ""), nil
	case "hang":
		<-ctx.Done()
	}
	return engine.AgentResult{Text: fmt.Sprint(req.Phase, "/", req.Effort, "/", req.AgentType, "/", req.Worktree), Value: []byte(req.Prompt)}, nil
}}

func TestDialectSwitches(t *testing.T) {
	h := newHost(t, describing, engine.Config{})
	for _, c := range []struct{ script, standard, claudeCode string }{
		{"return pipeline(['fail'], (p) => agent(p), () => 'next')", `["next"]`, `[null]`},
		{"return {a: undefined, b: [undefined]}", "RESULT_UNSERIALIZABLE", `{"b":[null]}`},
		{"return [typeof budget, typeof workflow]", `["undefined","undefined"]`, `["object","function"]`},
		{"return agent('p', {effort: 'low', agentType: 'Explore', isolation: 'worktree'})", "UNSUPPORTED_OPTION", `"/low/Explore/true"`},
		{"return agent('p', {isolation: 'vm'})", "UNSUPPORTED_OPTION", "UNSUPPORTED_OPTION"},
		{`const schema = {type: 'object', title: undefined, properties: {n: {enum: [1, 2, 3], minimum: 2}}}
		  return [await agent('{"n":1}', {schema}), await agent('{"n":2}', {schema})]`, "INVALID_ARGUMENT", `[null,{"n":2}]`},
	} {
		for dialect, want := range map[engine.Dialect]string{engine.Standard: c.standard, engine.ClaudeCode: c.claudeCode} {
			if res := h.start(engine.Request{Script: c.script, Dialect: dialect}).finish(); res.Err != nil {
				requireFault(t, res.Err, engine.Code(want))
			} else {
				requireValue(t, want, res)
			}
		}
	}
}

func TestUndeclaredOptionsAreNeverIgnored(t *testing.T) {
	h := newHost(t, faulty{}, engine.Config{})
	for option, value := range map[string]string{"effort": "'low'", "agentType": "'x'", "isolation": "'worktree'", "schema": "{type: 'object'}"} {
		res := h.start(engine.Request{Script: fmt.Sprintf("await agent('p', {%s: %s})", option, value), Dialect: engine.ClaudeCode}).finish()
		requireFault(t, res.Err, engine.ErrUnsupportedOption, option)
		require.Zero(t, res.AgentsStarted)
	}
}

func TestBudgetGlobal(t *testing.T) {
	h := newHost(t, describing, engine.Config{})
	req := engine.Request{Script: "await agent('p'); return [budget.total, budget.spent(), String(budget.remaining())]", Dialect: engine.ClaudeCode}
	requireValue(t, `[null,10,"Infinity"]`, h.start(req).finish())
	req.TokenBudget = 5e9
	requireValue(t, `[5000000000,10,"4999999990"]`, h.start(req).finish())
}

func TestLenientMeta(t *testing.T) {
	meta, err := engine.ParseMeta([]byte(`{"name":"n","description":"d","tags":[],"whenToUse":null,"phases":["a",{"title":"b","agents":3}]}`), engine.ClaudeCode)
	require.NoError(t, err)
	require.Equal(t, engine.Meta{Name: "n", Description: "d", Phases: []engine.Phase{{Title: "a"}, {Title: "b"}}}, meta)
}

func TestNestedWorkflows(t *testing.T) {
	h := newHost(t, describing, engine.Config{Limits: engine.Limits{MaxAgents: 4, MaxCalls: 8}})
	saved := map[string]string{
		"child":  "const meta = 1; phase(args.phase); args.phase = 0; await agent('p'); return agent('p')",
		"deep":   "return workflow('child')",
		"throws": "\nnull.x",
		"broken": "\n\nreturn )",
		"hangs":  "await agent('hang')",
	}
	request := func(script string) engine.Request {
		return engine.Request{Script: script, Dialect: engine.ClaudeCode, Workflows: func(ctx context.Context, name string) (engine.Workflow, error) {
			if name == "slow" {
				<-ctx.Done()
			}
			if saved[name] == "" {
				return engine.Workflow{}, fs.ErrNotExist
			}
			return engine.Workflow{Script: saved[name]}, nil
		}}
	}
	run := func(script string) engine.Result { return h.start(request(script)).finish() }

	res := run(`const a = {phase: 'A'}; return [await Promise.all([workflow('child', a), workflow({scriptPath: 'child'}, {phase: 'B'})]), a]`)
	requireValue(t, `[["A///false","B///false"],{"phase":"A"}]`, res)
	require.EqualValues(t, 40, res.Usage.Total())

	requireFault(t, run("for (;;) await workflow('child', {phase: 'A'})").Err, engine.ErrAgentCap, `of the workflow "child"`)
	requireFault(t, run("for (;;) await workflow('throws').catch((e) => { if (e.fatal) throw e })").Err, engine.ErrAgentCap, "8 calls besides agents")
	requireFault(t, run("await workflow('deep')").Err, engine.ErrInvalidArgument, "one level")
	requireFault(t, run("await workflow('missing')").Err, engine.ErrInvalidArgument, `"missing"`, "does not exist")
	requireFault(t, run("await workflow('throws')").Err, engine.ErrScript, `line 2 of the workflow "throws"`)
	requireFault(t, run("await parallel([() => workflow('broken')])").Err, engine.ErrScriptParse, "line 3, column 8")

	budgeted := request("await workflow('child', {phase: 'A'})")
	budgeted.TokenBudget = 15
	requireFault(t, h.start(budgeted).finish().Err, engine.ErrTokenBudget)
	for _, name := range []string{"hangs", "slow"} {
		stuck := h.start(request("log('calling'); await workflow('" + name + "')")).until(engine.EventLog)
		stuck.Cancel("")
		require.Equal(t, engine.Cancelled, stuck.finish().StopReason)
	}
}

func TestAFileDoesNotLoseItsRunOverWhatJSONCanSay(t *testing.T) {
	h := newHost(t, describing, engine.Config{})
	run := func(script string) engine.Result {
		return h.start(engine.Request{Script: script, Dialect: engine.ClaudeCode}).finish()
	}
	requireValue(t, `{"rate":null,"list":[null,null],"at":"1970-01-01T00:00:00.000Z"}`, run(`log(3); log(); log(new Error('e'))
		await agent('p', {maxTurns: Infinity, onDone() {}})
		return {rate: 0 / 0, f() {}, list: [-Infinity, async () => {}], at: new Date(0)}`))
	requireFault(t, run("return new Set([1])").Err, engine.ErrResultUnserializable, "Set")
}
