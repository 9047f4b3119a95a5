package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/otlp"
	"github.com/corral-run/corral/tracing"
)

// traces are what one use of the command exports. The zero value is ready.
type traces struct {
	opening  sync.Once
	exporter *otlp.Exporter // nil unless the environment asks for one
}

// provider returns nil if no traces are wanted. Settings that cannot be used cost the traces, and never the run.
func (t *traces) provider(a *app) trace.TracerProvider {
	t.opening.Do(func() {
		var err error
		if t.exporter, err = otlp.TakeEnvironment().Open(a.ext.Name, buildVersion(), a.logger); err != nil {
			a.complain(fmt.Errorf("no traces will be exported: %w", err))
		}
	})
	if t.exporter == nil {
		return nil
	}
	return t.exporter
}

// observer returns the one for an engine, or nil. It must be called before any agent
// or function starts, as it takes the collector's credentials out of their environment.
func (t *traces) observer(a *app, s *settings) engine.Observer {
	provider := t.provider(a)
	if provider == nil {
		return nil
	}
	capture := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")))
	tracer := tracing.New(provider, tracing.Config{
		Content: slices.Contains([]string{"true", "span_only", "span_and_event"}, capture), SecretEnv: s.secretVariables(),
	})
	return inheriting{tracer, propagation.MapCarrier{"traceparent": strings.TrimSpace(os.Getenv("TRACEPARENT")), "tracestate": os.Getenv("TRACESTATE")}}
}

// close gives the collector a moment to take the last spans.
func (t *traces) close(a *app) {
	if t.exporter != nil {
		ctx, cancel := context.WithTimeoutCause(a.hurry, 3*time.Second, errors.New("it did not answer before the command ended"))
		defer cancel()
		t.exporter.Close(ctx)
	}
}

// inheriting gives the process's own parent span to the runs that come with none.
type inheriting struct {
	engine.Observer
	parent propagation.MapCarrier
}

func (i inheriting) BeginRun(ctx context.Context, start engine.Event, parent engine.Parent, earlier string) (context.Context, string) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = propagation.TraceContext{}.Extract(ctx, i.parent)
	}
	return i.Observer.BeginRun(ctx, start, parent, earlier)
}
