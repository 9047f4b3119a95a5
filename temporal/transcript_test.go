package temporal

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// A listener keeps a call's transcript.
type listener struct {
	mu    sync.Mutex
	steps []engine.Step
}

func (l *listener) request() engine.AgentRequest {
	req := anyCall
	req.OnStep = func(s engine.Step) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.steps = append(l.steps, s)
	}
	return req
}

func (l *listener) heard() []engine.Step {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.steps
}

func TestStepsArriveWhileTheAgentWorks(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		steps := []engine.Step{{Kind: engine.StepTool, Tool: "Read", Text: "a"}, {Kind: engine.StepResult, Tool: "Read", Text: "no", Failed: true}}
		s.worker(WorkerConfig{Provider: engine.ProviderFunc(func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			for _, step := range steps {
				sleep(ctx, time.Minute)
				req.Report(step)
			}
			return engine.AgentResult{Text: fmt.Sprint(req.OnStep != nil)}, nil
		})})
		var l listener
		h := s.host()
		c := h.call(l.request())
		time.Sleep(time.Minute + time.Second)
		assert.Equal(t, steps[:1], l.heard())
		assert.Equal(t, "true", c.wait().result.Text)
		assert.Equal(t, steps, l.heard())
		assert.Equal(t, "false", h.call(anyCall).wait().result.Text, "nobody wants this one's")
	})
}

func TestALongTranscriptCostsNoAnswer(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		var answer string
		s.worker(WorkerConfig{Provider: engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			for i := range 2 * maxSteps {
				req.Report(engine.Step{Kind: engine.StepText, Tool: fmt.Sprint(i), Text: strings.Repeat("x", 5000)})
			}
			return engine.AgentResult{Text: answer}, nil
		})})
		var l listener
		h := s.host()
		answer = strings.Repeat("a", h.fleet.PayloadBytes-1000)
		assert.Len(t, h.call(l.request()).wait().result.Text, len(answer))
		require.Len(t, l.heard(), maxSteps)
		for i, step := range l.heard() {
			require.Equal(t, fmt.Sprint(i), step.Tool)
		}
	})
}

func TestARepeatedStepCountsOnce(t *testing.T) {
	var l listener
	a := &attempt{child: &child{req: l.request()}}
	for _, b := range []batch{{0, []step{{Text: "a"}}}, {0, []step{{Text: "a"}, {Text: "b"}}}, {}, {1, []step{{Text: "b"}}}, {2, []step{{Text: "c"}}}} {
		a.account(progress{Transcript: b})
	}
	assert.Equal(t, []engine.Step{{Text: "a"}, {Text: "b"}, {Text: "c"}}, l.heard())
}

func TestUsageKeepsItsModel(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		large, small := engine.Usage{InputTokens: 100, Model: "large"}, engine.Usage{InputTokens: 1, Model: "small"}
		s.worker(WorkerConfig{Provider: engine.ProviderFunc(func(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
			for _, u := range []engine.Usage{small, large, small} {
				req.ReportUsage(u)
			}
			return engine.AgentResult{}, nil
		})})
		assert.Equal(t, []engine.Usage{large, small.Add(small)}, s.host().call(anyCall).wait().models)
	})
}

// exploring is a provider whose agents can write, unless they are of the type Explore.
type exploring struct{ declaring }

func (exploring) ReadOnly(req engine.AgentRequest) bool { return req.AgentType == "Explore" }

func TestConfinementReachesTheHost(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		s.worker(WorkerConfig{Provider: exploring{declaring{echo, everything}}})
		h, req := s.host(), anyCall
		assert.False(t, h.ReadOnly(req))
		req.AgentType = "Explore"
		assert.True(t, h.ReadOnly(req))
	})
}
