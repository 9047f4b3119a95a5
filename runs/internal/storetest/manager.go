package storetest

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// An agent is a provider that answers each prompt with a function. One that starts with "paid" uses ten tokens.
type agent func(prompt string) string

// Echo answers with the prompt.
func Echo(prompt string) string { return prompt }

func (agent) Capabilities() engine.Capabilities { return engine.Capabilities{Usage: true} }

func (a agent) Start(_ context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		if strings.HasPrefix(req.Prompt, "paid") {
			req.ReportUsage(engine.Usage{InputTokens: 7, OutputTokens: 3, Model: "m"})
		}
		return engine.AgentResult{Text: a(req.Prompt)}, nil
	}), nil
}

// Manage returns a manager whose agents answer with a function.
func Manage(t testing.TB, cfg runs.Config, answer func(prompt string) string) *runs.Manager {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"test": agent(answer)}})
	require.NoError(t, err)
	cfg.Logger = slog.New(slog.DiscardHandler)
	m := runs.New(eng, cfg)
	t.Cleanup(func() {
		m.Close()
		eng.Close()
	})
	return m
}

// Request asks for a run of a script.
func Request(id, script string) runs.Request {
	return runs.Request{Request: engine.Request{ID: id, Meta: engine.Meta{Name: "test", Description: "d"}, Script: script, Parent: engine.Parent{ID: "test"}}}
}

// Finish resumes a run, and waits for it.
func Finish(t testing.TB, m *runs.Manager, id string) runs.Finished {
	t.Helper()
	id, err := m.Resume(t.Context(), "", id)
	require.NoError(t, err)
	fin, err := m.Wait(t.Context(), "", id)
	require.NoError(t, err)
	require.NoError(t, fin.Err)
	return fin
}

// DurableCalls measures instant agents, in one run and in many at once, each time on a new store.
func DurableCalls(b *testing.B, open func() runs.Store) {
	const calls = 100
	script := fmt.Sprintf("for (let i = 0; i < %d; i++) await agent('step ' + i)", calls)
	for _, atOnce := range []int{1, 32} {
		b.Run(fmt.Sprint("runs=", atOnce), func(b *testing.B) {
			m := Manage(b, runs.Config{Store: open()}, Echo)
			_, err := m.Run(b.Context(), Request("warm", "return 1"))
			require.NoError(b, err)
			for b.Loop() {
				var all sync.WaitGroup
				for range atOnce {
					all.Go(func() {
						fin, err := m.Run(b.Context(), Request("", script))
						assert.NoError(b, err)
						assert.Equal(b, calls, fin.AgentsStarted)
					})
				}
				all.Wait()
			}
			b.ReportMetric(float64(b.N*atOnce*calls)/b.Elapsed().Seconds(), "calls/s")
		})
	}
}
