package temporal

import (
	"context"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/command"
	"github.com/corral-run/corral/provider/worktree"
)

func TestWorkerRefuses(t *testing.T) {
	started := starting(func() (engine.Child, error) { panic("a refused request was started") })
	for body, want := range map[string]fault{
		`{"dir": "/etc"}`:                      {Unusable: true, Message: `unknown field "dir"`},
		`{"write": true}`:                      {Unusable: true, Message: `unknown field "write"`},
		`{"prompt": 1}`:                        {Unusable: true, Message: "not a string"},
		`{"tenant": "acme"}`:                   {Unusable: true, Message: `no directory for the tenant "acme"`},
		`{"promised": {"usage": true}}`:        {Unusable: true, Message: "no token usage"},
		`{"promised": {"freshContext": true}}`: {Unusable: true, Message: "inherit context"},
		`{"prompt": "eleven bytes"}`:           {Message: "the worker's limit is 10"},
		`{"options": "{"}`:                     {Message: "not JSON"},
		`{"effort": "high"}`:                   {Code: engine.ErrUnsupportedOption, Message: "effort"},
		`{"agentType": "Explore"}`:             {Code: engine.ErrUnsupportedOption, Message: "agentType"},
		`{"worktree": true}`:                   {Code: engine.ErrUnsupportedOption, Message: "isolation"},
		`{"schema": "{"}`:                      {Code: engine.ErrUnsupportedSchema, Message: "schema"},
	} {
		w := newWorker(t, nil, WorkerConfig{PromptBytes: 10, Provider: declaring{started, engine.Capabilities{StructuredOutput: true, InheritsContext: true}}})
		out, err := decode[outcome](w.serve(t.Context(), activity.Info{}, payloadOf(`{"corral": 1, "body": `+body+`}`)))
		require.NoError(t, err)
		require.NotNil(t, out.Fault, body)
		assert.Contains(t, out.Fault.Message, want.Message, body)
		out.Fault.Message = want.Message
		assert.Equal(t, want, *out.Fault, body)
	}
}

func TestWorkerLimits(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		s.worker(WorkerConfig{Name: "w", ReadOnly: true, AgentTimeout: time.Minute, AnswerBytes: 4, Provider: newSleeper(time.Hour)})
		assert.Equal(t, engine.Failed(engine.ReasonTimeout, "on worker w: the agent was still running after 1m0s"), s.host().call(anyCall).wait().result)
	})
	inBubble(t, func(t *testing.T, s *fakeServer) {
		s.worker(WorkerConfig{AnswerBytes: 4, Provider: echo})
		assert.Equal(t, engine.Failed(engine.ReasonTooLarge, "the answer is 5 bytes, and the worker's limit is 4"), s.host().call(anyCall).wait().result)
	})
	inBubble(t, func(t *testing.T, s *fakeServer) {
		long := strings.Repeat("x", 4<<20)
		s.worker(WorkerConfig{}.with(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			for range 2 * maxNotes {
				req.Note(long)
			}
			return engine.Failed(engine.ReasonError, long), nil
		}))
		c := s.host().call(anyCall).wait()
		assert.Equal(t, engine.ReasonError, c.result.Failure)
		assert.Len(t, c.notes, maxNotes)
	})
}

// A stubborn child ignores its context and Close.
type stubborn struct {
	freed  chan struct{}
	closes atomic.Int64
}

func (s *stubborn) Wait() (engine.AgentResult, error) {
	<-s.freed
	return engine.AgentResult{}, nil
}

func (s *stubborn) Close() error {
	s.closes.Add(1)
	return nil
}

func TestStubbornChildIsAbandoned(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		child := &stubborn{freed: make(chan struct{})}
		s.worker(WorkerConfig{Provider: starting(func() (engine.Child, error) { return child, nil })})
		c := s.host().call(anyCall)
		time.Sleep(time.Second)
		c.cancel()
		assert.Equal(t, engine.ReasonAborted, c.wait().result.Failure)
		assert.EqualValues(t, 1, child.closes.Load())
		close(child.freed)
		time.Sleep(time.Second)
		assert.EqualValues(t, 1, child.closes.Load())
	})
}

func TestDrain(t *testing.T) {
	for name, test := range map[string]struct {
		takes    time.Duration
		readOnly bool
		want     engine.AgentResult
	}{
		"quick writer": {10 * time.Second, false, engine.AgentResult{Text: "slept"}},
		"slow reader":  {time.Hour, true, engine.AgentResult{Text: "hello"}},
		"slow writer":  {time.Hour, false, engine.Failed(reasonWorkerLost, "worker w was shut down; the agent can write, so it was not tried again")},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *fakeServer) {
				w := s.worker(WorkerConfig{Name: "w", Provider: newSleeper(test.takes), ReadOnly: test.readOnly})
				c := s.host().call(anyCall)
				time.Sleep(time.Second)
				s.worker(WorkerConfig{Provider: echo})
				w.drain(func() { c.wait() })
				assert.Equal(t, test.want, c.result)
				assert.Equal(t, oneCall, c.usage)
			})
		})
	}
}

type reading struct{ engine.Provider }

func (reading) Permissions() provider.Permissions { return provider.Permissions{} }

func TestWhatCountsAsReadOnly(t *testing.T) {
	exec, err := command.New(command.Config{Command: "cat"})
	require.NoError(t, err)
	readOnly := func(cfg WorkerConfig) (is bool) {
		inBubble(t, func(_ *testing.T, s *fakeServer) {
			s.worker(cfg)
			is = s.host().Permissions().ReadOnly()
		})
		return is
	}
	assert.False(t, readOnly(WorkerConfig{Provider: exec}))
	assert.False(t, readOnly(WorkerConfig{Provider: worktree.WrapIn(exec, t.TempDir())}))
	assert.True(t, readOnly(WorkerConfig{Provider: exec, ReadOnly: true}))
	assert.True(t, readOnly(WorkerConfig{Provider: reading{echo}}))
}

func TestWaitsDoNotCountAgainstTheTimeout(t *testing.T) {
	_, release, err := capacity.Reserve(t.Context()) // the process's gates must not belong to the bubble
	require.NoError(t, err)
	release()
	inBubble(t, func(t *testing.T, s *fakeServer) {
		s.worker(WorkerConfig{AgentTimeout: time.Minute, Provider: engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			shortUntil := time.Now().Add(5 * time.Minute)
			release, err := capacity.Spawn(ctx, func() error {
				if time.Now().Before(shortUntil) {
					return syscall.EMFILE
				}
				return nil
			})
			if err != nil {
				return engine.AgentResult{}, err
			}
			defer release()
			return engine.AgentResult{Text: "in time"}, req.WaitOut(ctx, engine.UsageLimit{Until: time.Now().Add(90 * time.Second)})
		})})
		assert.Equal(t, engine.AgentResult{Text: "in time"}, s.host().call(anyCall).wait().result)
	})
}
