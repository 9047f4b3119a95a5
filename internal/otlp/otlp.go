// Package otlp exports the command's traces over OTLP/HTTP, as the standard OTEL_
// variables say.
//
// OpenTelemetry's own client for that, otlptracehttp, imports gRPC and with it
// html/template, which keeps the linker from dropping any method: it takes the command
// from 68 MB to 102 MB. So the SDK batches and converts spans, and this package posts them.
package otlp

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// An Exporter is a provider of tracers whose spans go to a collector.
type Exporter struct {
	*sdktrace.TracerProvider
	client *client
}

// Open returns nil if the environment asks for no traces. The logger hears of spans that are lost.
func (e Environment) Open(service, version string, logger *slog.Logger) (*Exporter, error) {
	if wanted, err := e.wanted(); !wanted {
		return nil, err
	}
	c, err := e.client()
	if err != nil {
		return nil, err
	}
	c.logger = logger
	c.life, c.end = context.WithCancel(context.Background())

	// A faulty attribute is left out, and the SDK says so.
	about, _ := resource.New(c.life,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	var batching []sdktrace.BatchSpanProcessorOption
	if e["OTEL_BSP_MAX_QUEUE_SIZE"] == "" {
		batching = append(batching, sdktrace.WithMaxQueueSize(16384)) // a recovery replays thousands of calls at once
	}
	return &Exporter{sdktrace.NewTracerProvider(sdktrace.WithResource(about), sdktrace.WithBatcher(otlptrace.NewUnstarted(c), batching...)), c}, nil
}

// Close sends the spans that are left, and gives them up when ctx ends.
func (e *Exporter) Close(ctx context.Context) {
	if err := e.Shutdown(ctx); err != nil {
		e.client.lost(context.Cause(ctx))
	}
	e.client.end()
	e.client.http.CloseIdleConnections()
}
