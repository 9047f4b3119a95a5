package tracing

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
)

// askedKey finds the time at which a call was made in its context.
type askedKey struct{}

// ObserveCall implements [engine.Observer]. A call's span covers its time in the queue too.
func (t *Tracer) ObserveCall(ctx context.Context, o engine.Observation) context.Context {
	span := trace.SpanFromContext(ctx)
	switch o.Type {
	case engine.EntryCall:
		ctx, span = t.beginCall(context.WithValue(ctx, askedKey{}, o.Time), &o)
		t.addContent(span, &o)
	case engine.EntryCallStart:
		asked, _ := ctx.Value(askedKey{}).(time.Time)
		span.SetAttributes(attribute.Float64("corral.call.queued_seconds", o.Time.Sub(asked).Seconds()))
		span.AddEvent("corral.call.start", trace.WithTimestamp(o.Time))
	default:
		t.endCall(span, &o)
	}
	return ctx
}

func (t *Tracer) beginCall(ctx context.Context, o *engine.Observation) (context.Context, trace.Span) {
	var label string
	if !o.Unlabelled { // or it is only the start of the prompt
		label = t.name(o.Label)
	}
	attrs := attributes{}.
		text("corral.run.id", t.name(o.RunID)).
		count("corral.call.seq", int64(o.Seq)).
		text("corral.call.kind", string(o.Kind))
	if o.Phase != nil {
		attrs = attrs.text("corral.call.phase", t.name(*o.Phase))
	}
	operation := "corral." + string(o.Kind)
	switch o.Kind {
	case engine.KindAgent:
		operation = "invoke_agent"
		attrs = attrs.text("gen_ai.operation.name", operation).text("gen_ai.agent.name", label).
			text("gen_ai.provider.name", t.name(o.Provider)).text("gen_ai.request.model", t.name(o.Model))
	case engine.KindFunction:
		operation = "execute_tool"
		attrs = attrs.text("gen_ai.operation.name", operation).text("gen_ai.tool.name", label).text("gen_ai.tool.type", "function")
	case engine.KindTimer:
		label = "" // its delay, which would make for endless names
	}
	return t.tracer.Start(ctx, strings.TrimSpace(operation+" "+label), trace.WithTimestamp(o.Time), trace.WithAttributes(attrs...))
}

func (t *Tracer) endCall(span trace.Span, o *engine.Observation) {
	span.SetAttributes(attributes{}.
		text("corral.outcome", string(o.Outcome)).
		add(o.Replayed, attribute.Bool("corral.call.replayed", true)).
		text("gen_ai.response.model", t.name(o.Usage.Model)).
		count("gen_ai.usage.input_tokens", o.Usage.InputTokens).
		count("gen_ai.usage.output_tokens", o.Usage.OutputTokens).
		count("gen_ai.usage.cache_read.input_tokens", o.Usage.CachedTokens).
		amount("corral.call.cost_usd", o.Usage.Cost.Dollars())...)
	switch o.Outcome {
	case engine.OutcomeCompleted:
		t.addContent(span, o)
	case engine.OutcomeFailed:
		t.fail(span, cmp.Or(string(o.Code), string(o.Reason)), o.Message)
	}
	span.End(trace.WithTimestamp(o.Time))
}

// A message is one of those in gen_ai.input.messages or gen_ai.output.messages.
type message struct {
	Role         string `json:"role"`
	Parts        []part `json:"parts"`
	FinishReason string `json:"finish_reason,omitzero"`
}

type part struct {
	Type    string `json:"type"`
	Content string `json:"content"`
}

// addContent records what a call asks, or at its end what it got.
func (t *Tracer) addContent(span trace.Span, o *engine.Observation) {
	if !t.content || !span.IsRecording() || o.Kind == engine.KindTimer {
		return
	}
	asks, content := o.Type == engine.EntryCall, t.excerpt(o.Content)
	said := func(role, finishReason string) string {
		return string(jsontext.Marshal([]message{{role, []part{{"text", content}}, finishReason}}))
	}
	key := "corral.call.output"
	switch {
	case o.Kind == engine.KindAgent && asks:
		key, content = "gen_ai.input.messages", said("user", "")
	case o.Kind == engine.KindAgent:
		key, content = "gen_ai.output.messages", said("assistant", "stop")
	case o.Kind == engine.KindFunction && asks:
		key = "gen_ai.tool.call.arguments"
	case o.Kind == engine.KindFunction:
		key = "gen_ai.tool.call.result"
	case asks:
		key = "corral.call.input"
	}
	span.SetAttributes(attribute.String(key, content))
}
