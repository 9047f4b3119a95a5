// Package tracing makes OpenTelemetry spans of runs and their calls, by the
// semantic conventions for generative AI. docs/tracing.md lists them.
//
// It uses only OpenTelemetry's API. The host chooses the SDK and the exporter.
package tracing

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/secret"
)

// Config says what goes in spans. The zero value leaves out all content.
type Config struct {
	// Content adds prompts, inputs, answers, results and the messages of failures.
	// Each is cut to 16,000 characters.
	Content bool
	// SecretEnv names variables whose values are struck from spans, as the keys of
	// the well-known model services always are.
	SecretEnv []string
}

// A Tracer is the [engine.Observer] that makes the spans.
type Tracer struct {
	tracer  trace.Tracer
	content bool
	keys    secret.Keys
}

// New returns a tracer, for [engine.Config.Observer].
func New(provider trace.TracerProvider, cfg Config) *Tracer {
	return &Tracer{provider.Tracer("github.com/corral-run/corral/tracing"), cfg.Content, secret.NewKeys("", cfg.SecretEnv...)}
}

// Handler makes the traceparent header of each request the parent of the runs that
// next starts with the request's context.
func Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))))
	})
}

// BeginRun implements [engine.Observer]. The mark is the span's traceparent, to which the next attempt links.
func (t *Tracer) BeginRun(ctx context.Context, start engine.Event, parent engine.Parent, earlier string) (_ context.Context, mark string) {
	const markKey = "traceparent"
	var w3c propagation.TraceContext
	name := t.name(start.Meta.Name)
	attrs := attributes{}.
		text("gen_ai.operation.name", "invoke_workflow").
		text("gen_ai.agent.name", name).
		text("gen_ai.workflow.name", name). // its key in the conventions up to 1.41
		text("corral.run.id", t.name(start.RunID)).
		text("corral.tenant", t.name(parent.Tenant))
	options := []trace.SpanStartOption{trace.WithTimestamp(start.Time), trace.WithAttributes(attrs...)}
	if link := trace.LinkFromContext(w3c.Extract(context.Background(), propagation.MapCarrier{markKey: earlier})); link.SpanContext.IsValid() {
		options = append(options, trace.WithLinks(link))
	}
	ctx, _ = t.tracer.Start(ctx, "invoke_workflow "+name, options...)
	carrier := propagation.MapCarrier{}
	w3c.Inject(ctx, carrier)
	return ctx, carrier[markKey]
}

// EndRun implements [engine.Observer].
func (t *Tracer) EndRun(ctx context.Context, at time.Time, res engine.Result) {
	span := trace.SpanFromContext(ctx)
	outcome := string(res.StopReason)
	if res.StopReason == engine.Cancelled && errors.Is(res.Err, engine.ErrInterrupted) {
		outcome = "interrupted"
	}
	// The tokens are not under gen_ai.usage, where they would be added to those of the agents.
	attrs := attributes{}.
		text("corral.outcome", outcome).
		count("corral.run.agents", int64(res.AgentsStarted)).
		count("corral.run.agents_failed", int64(len(res.Failures))).
		count("corral.run.agents_replayed", int64(res.AgentsReplayed)).
		count("corral.run.input_tokens", res.Usage.InputTokens).
		count("corral.run.output_tokens", res.Usage.OutputTokens).
		amount("corral.run.cost_usd", res.Usage.Cost.Dollars())
	if t.content && res.StopReason == engine.Completed {
		attrs = attrs.text("corral.run.result", t.excerpt(string(res.Value)))
	}
	if fault, ok := errors.AsType[*engine.Error](res.Err); ok && res.StopReason == engine.Errored {
		t.fail(span, string(fault.Code), fault.Message)
	}
	span.SetAttributes(attrs...)
	span.End(trace.WithTimestamp(at))
}

// fail marks a span as an error. The message counts as content, since it may quote some.
func (t *Tracer) fail(span trace.Span, kind, message string) {
	if !t.content {
		message = ""
	}
	span.SetAttributes(attribute.String("error.type", t.name(kind)))
	span.SetStatus(codes.Error, t.excerpt(message))
}

func (t *Tracer) name(text string) string    { return t.clean(text, 200) }
func (t *Tracer) excerpt(text string) string { return t.clean(text, 16_000) }

// clean makes hostile text fit for a span. One string that is not UTF-8 would have its whole batch refused.
func (t *Tracer) clean(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(t.keys.Redact(chars.Cut(text, limit, "…")), "\uFFFD"))
}

// attributes leave out what is empty or zero.
type attributes []attribute.KeyValue

func (a attributes) text(key, value string) attributes {
	return a.add(value != "", attribute.String(key, value))
}

func (a attributes) count(key string, value int64) attributes {
	return a.add(value != 0, attribute.Int64(key, value))
}

func (a attributes) amount(key string, value float64) attributes {
	return a.add(value != 0, attribute.Float64(key, value))
}

func (a attributes) add(wanted bool, attr attribute.KeyValue) attributes {
	if wanted {
		return append(a, attr)
	}
	return a
}
