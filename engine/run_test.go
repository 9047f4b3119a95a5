package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/enginetest"
)

func TestCancelResultAndCloseRace(t *testing.T) {
	p := &enginetest.Scripted{}
	h := newHost(t, p, engine.Config{Limits: engine.Limits{MaxConcurrent: 3}})
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[engine.StopReason]int{}
	for i := range 300 {
		ctx, abort := context.WithCancel(t.Context())
		run, err := h.tryStart(ctx, engine.Request{Script: "log('go'); return pipeline([1, 2, 3, 4, 5], (n) => agent('echo ' + n), (n) => agent('echo ' + n))"})
		require.NoError(t, err)
		if i%10 == 0 {
			run.Wait()
		}
		var racers sync.WaitGroup
		for _, stop := range []func(){abort, run.Close, run.Close, func() { run.Cancel("race") }} {
			yields := random.IntN(1 << (i % 14))
			racers.Go(func() {
				for range yields {
					runtime.Gosched()
				}
				stop()
			})
		}
		res := run.finish()
		racers.Wait()
		outcomes[res.StopReason]++
		require.Equal(t, res.StopReason, run.of(engine.EventEnd)[0].StopReason)
		if res.StopReason == engine.Completed {
			requireValue(t, `["1","2","3","4","5"]`, res)
		} else {
			requireFault(t, res.Err, engine.ErrCancelled)
			require.Equal(t, "null", string(res.Value))
		}
		require.Empty(t, res.Failures)
		require.NoError(t, p.Check(3))
	}
	require.Len(t, outcomes, 2, "both sides should win at times")
	require.Zero(t, h.Stats().Tally)
}

func TestContextCausesAreKept(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	ctx, cancel := context.WithTimeoutCause(t.Context(), 20*time.Millisecond, io.EOF)
	defer cancel()
	run, err := h.tryStart(ctx, engine.Request{Script: "await agent('hang')"})
	require.NoError(t, err)
	res := run.finish()
	require.Equal(t, engine.Cancelled, res.StopReason)
	require.ErrorIs(t, res.Err, context.DeadlineExceeded)
	require.ErrorIs(t, res.Err, io.EOF)

	_, err = h.tryStart(ctx, engine.Request{Script: "return ("})
	requireFault(t, err, engine.ErrScriptParse)
}

func TestARunUnderAChildIsCancelledWhateverEndedItsParent(t *testing.T) {
	inner := newHost(t, nil, engine.Config{})
	results := make(chan engine.Result, 1)
	started := make(gate)
	outer := newHost(t, engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		if req.Prompt == "wait" {
			return started.provider()(ctx, req)
		}
		run, err := inner.tryStart(ctx, engine.Request{Script: "await agent('hang')"})
		close(started)
		results <- run.Wait()
		return engine.AgentResult{}, err
	}), engine.Config{})
	requireValue(t, `"wait"`, outer.run("agent('nest'); return agent('wait')"))
	require.Equal(t, engine.Cancelled, (<-results).StopReason)
}

func TestPanickingListenerIsContained(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	run := h.start(engine.Request{Script: "log('a'); return agent('echo b')", OnEvent: func(engine.Event) { panic("listener bug") }})
	requireValue(t, `"b"`, run.finish())
	require.Len(t, run.events.Events(), 5)
	require.Contains(t, h.log.String(), "listener bug")
}

func TestStuckListenerHoldsUpNothing(t *testing.T) {
	h := newHost(t, nil, engine.Config{Limits: engine.Limits{Grace: 20 * time.Millisecond, Memory: 4 << 20}})
	stuck := func(engine.Event) { <-t.Context().Done() }
	run := h.start(engine.Request{Script: "log('a'); await agent('hang')", OnEvent: stuck})
	requireValue(t, "1", h.run("return 1"))
	run.Cancel("")
	require.Equal(t, engine.Cancelled, run.Wait().StopReason)
	run.Close()
	require.Contains(t, h.log.String(), "before its children or its listener had finished")

	flood := h.start(engine.Request{Script: "for (;;) log('')", OnEvent: stuck})
	requireFault(t, flood.Wait().Err, engine.ErrMemoryLimit)
}

// faulty misbehaves where its prompt says.
type faulty struct {
	prompt string
	stuck  <-chan struct{}
}

func (faulty) Capabilities() engine.Capabilities { return engine.Capabilities{} }

func (f faulty) at(step string) {
	switch f.prompt {
	case "panic in " + step:
		panic("secret-key")
	case "exit in " + step:
		runtime.Goexit()
	case "stall in " + step:
		<-f.stuck
	}
}

func (f faulty) Start(_ context.Context, req engine.AgentRequest) (engine.Child, error) {
	if f.prompt = req.Prompt; f.prompt == "no child" {
		return nil, nil
	}
	f.at("Start")
	return f, nil
}

func (f faulty) Wait() (engine.AgentResult, error) {
	f.at("Wait")
	return engine.AgentResult{Text: "ok"}, nil
}
func (f faulty) Close() error { f.at("Close"); return nil }

func TestFaultyProviderIsContained(t *testing.T) {
	h := newHost(t, faulty{stuck: t.Context().Done()}, engine.Config{Limits: engine.Limits{MaxConcurrent: 1, Grace: 20 * time.Millisecond}})
	for prompt, want := range map[string]string{
		"panic in Start": `"AGENT_START"`, "panic in Wait": `"AGENT_RESULT"`, "panic in Close": `"ok"`,
		"exit in Start": `"AGENT_RESULT"`, "exit in Wait": `"AGENT_RESULT"`, "no child": `"AGENT_RESULT"`,
		"stall in Start": "null", "stall in Wait": "null", "stall in Close": `"ok"`,
	} {
		req := engine.Request{Script: fmt.Sprintf("return [await agent(%q).catch((e) => (log(e.message), e.code)), await agent('next')]", prompt)}
		if prompt[:5] == "stall" {
			req.Limits.AgentTimeout = 300 * time.Millisecond
		}
		run := h.start(req)
		res := run.Wait()
		requireValue(t, "["+want+`,"ok"]`, res)
		if want == "null" {
			require.Equal(t, []engine.Failure{{Seq: 1, Label: prompt, Reason: engine.ReasonTimeout, Message: "the agent was still running after 300ms"}}, res.Failures)
		}
		run.until(engine.EventEnd).finish()
		require.NotContains(t, fmt.Sprint(run.events.Events()), "secret-key")
	}
	require.Contains(t, h.log.String(), "the provider panicked")
	eventually(t, func() bool { return h.Stats().Tally == engine.Tally{} })
}

func TestProviderErrors(t *testing.T) {
	h := newHost(t, engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		return engine.AgentResult{}, map[string]error{
			"broken":   io.ErrUnexpectedEOF,
			"model":    engine.Errorf(engine.ErrUnsupportedOption, "use small or large"),
			"unusable": fmt.Errorf("%w: wrong key", engine.ErrProviderUnusable),
			"forged":   engine.Errorf(engine.ErrCancelled, "not so"),
		}[req.Prompt]
	}), engine.Config{})
	require.ErrorIs(t, h.run("await parallel([() => agent('broken')])").Err, io.ErrUnexpectedEOF)
	requireFault(t, h.run("await agent('model')").Err, engine.ErrUnsupportedOption, "use small or large")
	requireFault(t, h.run("await agent('forged')").Err, engine.ErrAgentResult)

	res := h.run("for (;;) await agent('unusable').catch(() => {})")
	requireFault(t, res.Err, engine.ErrAgentResult, "wrong key")
	require.True(t, errors.Is(res.Err, engine.ErrProviderUnusable))
	require.Equal(t, 1, res.AgentsStarted)
}

func TestFailuresAreListedWithTheirCauses(t *testing.T) {
	h := newHost(t, nil, engine.Config{Limits: engine.Limits{AnswerBytes: 20}})
	res := h.run(`const schema = {type: 'object', properties: {n: {type: 'number'}}}
		return parallel([
			() => agent('delay 30 fail refusal', {label: 'a'}), () => agent('echo fine'), () => agent('json {"n":"1"}', {schema}),
			() => agent('echo prose', {schema}), () => agent('echo ' + 'x'.repeat(21))])`)
	requireValue(t, `[null,"fine",null,null,null]`, res)
	var causes []string
	for _, f := range res.Failures {
		causes = append(causes, fmt.Sprint(f.Seq, " ", f.Reason))
	}
	require.Equal(t, []string{"1 refusal", "3 invalid-output", "4 invalid-output", "5 too-large"}, causes)
	require.Equal(t, "a", res.Failures[0].Label)
	require.Contains(t, res.Failures[1].Message, "number")
}

func TestMessagesNameTheScriptsLine(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	for script, want := range map[string]string{
		"\n\nnull.x":          "SCRIPT_ERROR: line 3: TypeError: cannot read property 'x' of null",
		"throw {reason: 1}":   `SCRIPT_ERROR: {"reason":1}`,
		"\nawait parallel(1)": "INVALID_ARGUMENT: line 2: parallel() takes an array of functions",
		"await parallel([\n() => 1,\n() => agent('p', {tools: []})])": `UNSUPPORTED_OPTION: line 3: agent() has no option "tools"; the options are label, phase, schema, provider, model`,
		"// a\r\n\r\nawait agent('p', {get label() { return 1 }})":    "INVALID_ARGUMENT: line 3: agent() takes a string as its option label",
	} {
		require.EqualError(t, h.run(script).Err, want)
	}
	_, err := h.tryStart(t.Context(), engine.Request{Script: "let a\nlet b = ;"})
	require.EqualError(t, err, "SCRIPT_PARSE: line 2, column 9: unexpected token in expression: ';'")
}

func TestEveryKindOfStatementHasItsLine(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	for _, statement := range []string{
		"const b = args.x", "return args.x", "if (args.x) {}", "for (const q of args) {}", "const {c} = args", "let n = missing",
		"while (args.x);", "switch (args.x) {}", "throw args.x", "const o = {\n a: args.x }", "(() => { return args.x })()",
	} {
		requireFault(t, h.run("const a = 1\nlog('')\n\n"+statement+"\nlog('')").Err, engine.ErrScript, "line 4: ")
	}
}

func TestTextCrossesUnchanged(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	run := h.start(engine.Request{Script: `const odd = '\ud83d\0é😀\udc00'
		await agent('x'.repeat(46) + '😀😀')
		return await agent('echo ' + odd, {label: odd}) === odd`})
	requireValue(t, "true", run.finish())
	starts := run.of(engine.EventAgentStart)
	require.Equal(t, "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\xed\xa0\xbd…", starts[0].Label)
	require.Equal(t, "\xed\xa0\xbd\x00é😀\xed\xb0\x80", starts[1].Label)
}

func TestAnEarlierCallIsNotOvertaken(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // where Go would run the later goroutine first
	p := &enginetest.Scripted{}
	requireValue(t, `"b"`, newHost(t, p, engine.Config{}).run("agent('hang'); await agent('echo a'); return agent('echo b')"))
	require.Equal(t, []string{"hang", "echo a", "echo b"}, p.Prompts())
}

func TestCallsStartWhileTheScriptComputes(t *testing.T) {
	h := newHost(t, nil, engine.Config{})
	run := h.start(engine.Request{Script: "agent('hang'); for (;;) {}"}).until(engine.EventAgentStart)
	run.Cancel("")
	require.Equal(t, engine.Cancelled, run.finish().StopReason)
}
