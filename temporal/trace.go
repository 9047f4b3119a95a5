package temporal

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// traceOf returns the W3C Trace Context headers for the span in ctx, if it has one.
func traceOf(ctx context.Context) (headers map[string]string) {
	if trace.SpanContextFromContext(ctx).IsValid() {
		headers = map[string]string{}
		propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(headers))
	}
	return headers
}

// continueTrace gives an agent's context the trace of its host, and a span for its
// time on this worker. That has no content: the host's span has it, if anyone asked.
func (w *Worker) continueTrace(ctx context.Context, headers map[string]string, workflowID string) (_ context.Context, end func(outcome)) {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(headers))
	ctx, span := w.cfg.TracerProvider.Tracer("github.com/corral-run/corral/temporal").Start(ctx, "corral.worker",
		trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(
			attribute.String("corral.worker.name", w.cfg.Name),
			attribute.String("corral.worker.queue", w.cfg.Queue),
			attribute.String("corral.worker.workflow_id", workflowID),
		))
	return ctx, func(out outcome) {
		if kind := out.errorType(); kind != "" {
			span.SetAttributes(attribute.String("error.type", kind))
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
}

// errorType names how an attempt went wrong, in a word.
func (o outcome) errorType() string {
	switch {
	case o.Fault != nil:
		return "error"
	case o.Interrupted != "":
		return "interrupted"
	case o.Limit != nil:
		return "usage-limit"
	}
	return strings.ToValidUTF8(string(clipName(string(o.Failure))), "\uFFFD")
}
