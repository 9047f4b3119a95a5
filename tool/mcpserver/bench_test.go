package mcpserver

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

// BenchmarkWorkflowCall times the same run on the engine, through the tool
// without a store and with one, and through that over pipes and over HTTP. The last two
// include the client, which finds the value in the reply.
func BenchmarkWorkflowCall(b *testing.B) {
	rows := func(n int) string {
		return `{"rows":[` + strings.Repeat(`{"id":7,"text":"`+strings.Repeat("x", 80)+`"},`, n) + `null]}`
	}
	for _, c := range []struct{ name, script, args, want string }{
		{"trivial", "return 1", "{}", "1"},
		{"one-agent", "await agent('x'); return 1", "{}", "1"},
		{"10KB-args", "return 1", rows(100), "1"},
		{"1MB-args", "return 1", rows(10_000), "1"},
		{"1MB-returned", "return args", rows(10_000), rows(10_000)},
	} {
		input := tooltest.Input(c.script, `"args":`+c.args)
		b.Run(c.name+"/engine", func(b *testing.B) {
			h := tooltest.New(b)
			measure(b, c.want, func() string {
				run, err := h.Engine.Start(b.Context(), engine.Request{
					Meta: engine.Meta{Name: "test", Description: "A test."}, Script: c.script, Args: []byte(c.args), Parent: h.Config.Parent,
				})
				require.NoError(b, err)
				defer run.Close()
				return string(run.Wait().Value)
			})
		})
		b.Run(c.name+"/no-store", func(b *testing.B) {
			cfg := tooltest.New(b).Config
			cfg.Runner.Runs = nil
			workflow, call := tool.Workflow(cfg), tool.Call{Input: input}
			measure(b, c.want, func() string { return string(workflow.Call(b.Context(), call).Run.Value) })
		})
		b.Run(c.name+"/tool", func(b *testing.B) {
			workflow, call := tool.Workflow(tooltest.New(b).Config), tool.Call{Input: input}
			measure(b, c.want, func() string { return string(workflow.Call(b.Context(), call).Run.Value) })
		})
		b.Run(c.name+"/stdio", func(b *testing.B) {
			client, request := servePipes(b, tooltest.New(b).Config, Options{}), callOf(1, "workflow", input)
			measure(b, c.want, func() string { return client.ask(request).Get("result.structuredContent.result").Raw })
		})
		b.Run(c.name+"/http", func(b *testing.B) {
			s := serveHTTP(b, HTTPConfig{})
			session, request := s.session("north"), callOf(1, "workflow", input)
			measure(b, c.want, func() string { return s.result(s.post(session, request)).Get("structuredContent.result").Raw })
		})
	}
}

func measure(b *testing.B, want string, call func() string) {
	call() // compiles the guest
	var times []time.Duration
	for b.Loop() {
		began := time.Now()
		if value := call(); value != want {
			b.Fatalf("the call gave %.100q", value)
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Microseconds()), "median-µs")
}
