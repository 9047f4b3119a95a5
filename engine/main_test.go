package engine_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/enginetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A host is an engine whose runs are all held to the event rules.
type host struct {
	*engine.Engine
	t   *testing.T
	log lockedBuffer
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// newHost serves p, or the scripted provider if p is nil.
func newHost(t *testing.T, p engine.Provider, cfg engine.Config) *host {
	if p == nil {
		p = &enginetest.Scripted{Declares: engine.Capabilities{StructuredOutput: true}, Release: t.Context().Done()}
	}
	h := &host{t: t}
	cfg.Providers, cfg.Logger = map[string]engine.Provider{"test": p}, slog.New(slog.NewTextHandler(&h.log, nil))
	var err error
	h.Engine, err = engine.New(cfg)
	require.NoError(t, err)
	return h
}

type liveRun struct {
	*engine.Run
	t      *testing.T
	events enginetest.Recorder
}

func (h *host) tryStart(ctx context.Context, req engine.Request) (*liveRun, error) {
	r, listener := &liveRun{t: h.t}, req.OnEvent
	req.Meta, req.Parent.ID = engine.Meta{Name: "test", Description: "a test"}, "parent"
	req.OnEvent = func(e engine.Event) {
		if r.events.Record(e); listener != nil {
			listener(e)
		}
	}
	var err error
	if r.Run, err = h.Start(ctx, req); err == nil {
		h.t.Cleanup(r.Close)
	}
	return r, err
}

func (h *host) start(req engine.Request) *liveRun {
	h.t.Helper()
	r, err := h.tryStart(h.t.Context(), req)
	require.NoError(h.t, err)
	return r
}

func (r *liveRun) finish() engine.Result {
	r.t.Helper()
	select {
	case <-r.Done():
	case <-time.After(time.Minute):
		r.t.Fatal("the run did not settle")
	}
	r.Close()
	require.NoError(r.t, r.events.Check())
	return r.Wait()
}

// until waits for the run to have emitted an event of a kind.
func (r *liveRun) until(kind engine.EventType) *liveRun {
	r.t.Helper()
	eventually(r.t, func() bool { return len(r.of(kind)) > 0 })
	return r
}

func (r *liveRun) of(kind engine.EventType) (events []engine.Event) {
	for _, e := range r.events.Events() {
		if e.Type == kind {
			events = append(events, e)
		}
	}
	return events
}

func (h *host) run(script string) engine.Result {
	h.t.Helper()
	return h.start(engine.Request{Script: script}).finish()
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 30*time.Second, time.Millisecond)
}

func requireValue(t *testing.T, want string, res engine.Result) {
	t.Helper()
	require.NoError(t, res.Err)
	require.Equal(t, want, string(res.Value))
}

func requireFault(t *testing.T, err error, code engine.Code, mentions ...string) {
	t.Helper()
	fault, ok := errors.AsType[*engine.Error](err)
	require.True(t, ok, "want %s, got %v", code, err)
	require.Equal(t, code, fault.Code, fault.Message)
	for _, part := range mentions {
		require.Contains(t, fault.Message, part)
	}
}

// capable is a plain function that declares everything.
type capable struct{ engine.ProviderFunc }

func (capable) Capabilities() engine.Capabilities {
	return engine.Capabilities{StructuredOutput: true, Usage: true, Effort: true, AgentType: true, Worktree: true}
}

// gate is a provider whose children echo their prompt once it is opened.
type gate chan struct{}

func (g gate) provider() engine.ProviderFunc {
	return func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		select {
		case <-g:
			return engine.AgentResult{Text: req.Prompt}, nil
		case <-ctx.Done():
			return engine.AgentResult{}, ctx.Err()
		}
	}
}
