package engine_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// A remote's agents run until they are taken up again, and then answer with their handle.
type remote struct {
	capable

	mu          sync.Mutex
	got         []engine.Recovery
	interrupted int
	abandoned   []string
}

func (p *remote) StartRecoverable(ctx context.Context, req engine.AgentRequest, rec engine.Recovery) (engine.Child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.got = append(p.got, rec); rec.Handle == "" {
		req.ReportUsage(engine.Usage{Model: "lost", OutputTokens: 1})
		if err := rec.Keep("handle of " + req.Prompt); err != nil {
			return nil, err
		}
	}
	req.ReportUsage(engine.Usage{Model: "m", OutputTokens: 10})
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		if rec.Handle != "" {
			return engine.AgentResult{Text: rec.Handle}, nil
		}
		<-ctx.Done()
		p.mu.Lock()
		defer p.mu.Unlock()
		if errors.Is(context.Cause(ctx), engine.ErrInterrupted) {
			p.interrupted++
		}
		return engine.AgentResult{}, ctx.Err()
	}), nil
}

func (p *remote) Abandon(handle string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.abandoned = append(p.abandoned, handle)
}

// interrupt stops a run once an agent has started, as a host does that shuts down.
func interrupt(t *testing.T, script string, log *memoryLog) *remote {
	p := &remote{}
	ctx, stop := context.WithCancelCause(t.Context())
	r, err := newHost(t, p, engine.Config{}).tryStart(ctx, engine.Request{Script: script, Log: log})
	require.NoError(t, err)
	r.until(engine.EventAgentStart)
	stop(engine.Errorf(engine.ErrInterrupted, "a deploy"))
	r.finish()
	require.Equal(t, 1, p.interrupted)
	require.Empty(t, p.abandoned)
	return p
}

func TestARecoveredCallGetsItsHandle(t *testing.T) {
	const script = `return agent('a')`
	log, p := &memoryLog{}, &remote{}
	interrupt(t, script, log)
	require.Empty(t, interrupt(t, script, log.retry()).got[0].Handle, "a retry starts afresh")

	r := newHost(t, p, engine.Config{}).start(engine.Request{Script: script, Log: log, TokenBudget: 100})
	res := r.finish()
	requireValue(t, `"handle of a"`, res)
	require.Equal(t, []engine.Usage{{Model: "m", OutputTokens: 10}}, p.got[0].Spent)
	require.True(t, p.got[0].Budgeted)
	require.EqualValues(t, 21, res.Usage.Total())
	require.EqualValues(t, 20, r.of(engine.EventAgentEnd)[0].Usage.Total())
	require.Empty(t, p.abandoned)
}

func TestAgentsThatNoCallTakesUpAreAbandoned(t *testing.T) {
	log := &memoryLog{}
	interrupt(t, `return agent('a')`, log)

	p := &remote{}
	newHost(t, p, engine.Config{}).Abandon(log.all())
	require.Equal(t, []string{"handle of a"}, p.abandoned)

	p = &remote{}
	interrupt(t, `return agent('b')`, log)
	h := newHost(t, p, engine.Config{})
	requireValue(t, `"handle of b"`, h.start(engine.Request{Script: `return agent('b')`, Log: log}).finish())
	require.Equal(t, []string{"handle of a"}, p.abandoned)
}

type finalLog struct{ memoryLog }

func (*finalLog) Open() (engine.History, error) { return engine.History{Final: true}, nil }

func TestAgentsOfARunThatCannotBeRecoveredAreStartedAsUsual(t *testing.T) {
	p := &remote{capable: trailer}
	for _, log := range []engine.Log{nil, &finalLog{}} {
		requireValue(t, `""`, newHost(t, p, engine.Config{}).start(engine.Request{Script: `return agent('a')`, Log: log}).finish())
	}
	require.Empty(t, p.got)
}

type confused struct{ capable }

func (confused) Identify(engine.AgentRequest) (string, error) { panic("who?") }

func TestIdentitySurvivesAPanic(t *testing.T) {
	h := newHost(t, confused{}, engine.Config{})
	require.Empty(t, h.Identity("", engine.Parent{ID: "p"}))
	require.Contains(t, h.log.String(), "the provider panicked")
}
