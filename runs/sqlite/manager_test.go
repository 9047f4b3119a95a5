package sqlite

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// An agent is a provider that answers each prompt with a function.
type agent func(prompt string) string

func echo(prompt string) string { return prompt }

func (agent) Capabilities() engine.Capabilities { return engine.Capabilities{} }

func (a agent) Start(_ context.Context, req engine.AgentRequest) (engine.Child, error) {
	return child(func() string { return a(req.Prompt) }), nil
}

type child func() string

func (c child) Wait() (engine.AgentResult, error) { return engine.AgentResult{Text: c()}, nil }
func (child) Close() error                        { return nil }

func manage(t testing.TB, cfg runs.Config, answer agent) *runs.Manager {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"test": answer}})
	require.NoError(t, err)
	cfg.Logger = slog.New(slog.DiscardHandler)
	m := runs.New(eng, cfg)
	t.Cleanup(func() {
		m.Close()
		eng.Close()
	})
	return m
}

func request(id, script string) runs.Request {
	return runs.Request{Request: engine.Request{ID: id, Meta: engine.Meta{Name: "test", Description: "d"}, Script: script, Parent: engine.Parent{ID: "test"}}}
}

// finish resumes a run, and waits for it.
func finish(t testing.TB, m *runs.Manager, id string) runs.Finished {
	t.Helper()
	id, err := m.Resume(t.Context(), "", id)
	require.NoError(t, err)
	fin, err := m.Wait(t.Context(), "", id)
	require.NoError(t, err)
	require.NoError(t, fin.Err)
	return fin
}
