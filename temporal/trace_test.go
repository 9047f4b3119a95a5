package temporal

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/corral-run/corral/engine"
)

func TestAnAgentHasItsHostsTraceOnAWorkerThatExportsNone(t *testing.T) {
	inBubble(t, func(t *testing.T, s *fakeServer) {
		var got trace.SpanContext
		s.worker(WorkerConfig{}.with(func(ctx context.Context, _ engine.AgentRequest) (engine.AgentResult, error) {
			got = trace.SpanContextFromContext(ctx)
			return engine.AgentResult{}, nil
		}))
		sent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled})
		child, err := s.host().Start(trace.ContextWithSpanContext(t.Context(), sent), anyCall)
		require.NoError(t, err)
		defer child.Close()
		_, err = child.Wait()
		require.NoError(t, err)
		assert.Equal(t, sent.WithRemote(true), got)
	})
}
