package tracing_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tracing"
)

func Example() {
	spans := tracetest.NewInMemoryExporter() // a real host has an exporter such as otlptracehttp's
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans))

	agents := engine.ProviderFunc(func(ctx context.Context, _ engine.AgentRequest) (engine.AgentResult, error) {
		_, span := provider.Tracer("my-agents").Start(ctx, "chat") // a child of the agent's span
		defer span.End()
		return engine.AgentResult{Text: "no bugs"}, nil
	})
	eng, err := engine.New(engine.Config{
		Providers: map[string]engine.Provider{"mine": agents},
		Observer:  tracing.New(provider, tracing.Config{}),
	})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(context.Background(), engine.Request{
		Meta:   engine.Meta{Name: "review", Description: "Reviews the code"},
		Script: `return agent('Find bugs', {label: 'finder'})`,
		Parent: engine.Parent{ID: "example"},
	})
	if err != nil {
		log.Fatal(err)
	}
	run.Wait()
	run.Close() // the run's spans have all ended by now

	for _, span := range spans.GetSpans() {
		fmt.Println(span.Name)
	}
	// Output:
	// chat
	// invoke_agent finder
	// invoke_workflow review
}
