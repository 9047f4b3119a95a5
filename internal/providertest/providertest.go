// Package providertest drives providers in tests, and stands in for their services.
package providertest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// Outcome is all that a provider gave for one call.
type Outcome struct {
	engine.AgentResult
	Err   error // of Start or Wait
	Usage engine.Usage
	Notes []string
	// Limits are those that the child waited out. Unless the request says otherwise, that takes no time.
	Limits []engine.UsageLimit
}

// Call runs one child as the engine would.
func Call(t *testing.T, p engine.Provider, req engine.AgentRequest) Outcome {
	return CallUntil(t.Context(), t, p, req)
}

// CallUntil is [Call] with a context.
func CallUntil(ctx context.Context, t *testing.T, p engine.Provider, req engine.AgentRequest) (out Outcome) {
	t.Helper()
	given := req
	var mu sync.Mutex
	record := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
	}
	req.OnNote = func(note string) { record(func() { out.Notes = append(out.Notes, note) }) }
	req.OnUsage = func(u engine.Usage) {
		record(func() { out.Usage = out.Usage.Add(u) })
		given.ReportUsage(u)
	}
	req.OnLimit = func(ctx context.Context, limit engine.UsageLimit) error {
		if limit != (engine.UsageLimit{}) {
			record(func() { out.Limits = append(out.Limits, limit) })
		}
		if given.OnLimit == nil {
			return context.Cause(ctx)
		}
		return given.WaitOut(ctx, limit)
	}
	child, err := p.Start(ctx, req)
	if err != nil {
		return Outcome{Err: err, Notes: out.Notes}
	}
	defer func() { assert.NoError(t, child.Close()) }()
	out.AgentResult, out.Err = child.Wait()
	return out
}

// Transcribe is [Call] for a host that keeps the transcript.
func Transcribe(t *testing.T, p engine.Provider, req engine.AgentRequest) (out Outcome, steps []engine.Step) {
	t.Helper()
	var mu sync.Mutex
	req.OnStep = func(step engine.Step) {
		mu.Lock()
		defer mu.Unlock()
		steps = append(steps, step)
	}
	out = Call(t, p, req)
	return out, steps
}

// Outline gives the kinds of steps, as in "tool result retry". A failed result is "failed".
func Outline(steps []engine.Step) string {
	kinds := make([]string, len(steps))
	for i, step := range steps {
		if kinds[i] = string(step.Kind); step.Failed {
			kinds[i] = "failed"
		}
	}
	return strings.Join(kinds, " ")
}

// In returns a request for a child that works in dir.
func In(dir string) engine.AgentRequest {
	return engine.AgentRequest{Seq: 1, Prompt: "the prompt", Parent: engine.Parent{ID: "test", Dir: dir}}
}

// Dir returns a new directory that holds files, given by path and content.
func Dir(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// Read returns the content of a file.
func Read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// Program writes a shell script that stands in for a CLI, and returns its path.
func Program(t *testing.T, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
	return path
}
