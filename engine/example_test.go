package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
)

// shout stands in for a model.
func shout(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	return engine.AgentResult{Text: strings.ToUpper(req.Prompt)}, nil
}

func Example() {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"spawn": engine.ProviderFunc(shout)}})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(context.Background(), engine.Request{
		Meta:   engine.Meta{Name: "greet", Description: "Greets in parallel"},
		Script: "return parallel(args.map((name) => () => agent('hello, ' + name)))",
		Args:   []byte(`["north", "south"]`),
		Parent: engine.Parent{ID: "example"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer run.Close()
	res := run.Wait()
	fmt.Println(res.StopReason, string(res.Value))
	// Output: completed ["HELLO, NORTH","HELLO, SOUTH"]
}

func ExampleLimits() {
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"spawn": engine.ProviderFunc(shout)}})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(context.Background(), engine.Request{
		Meta:   engine.Meta{Name: "spin", Description: "Never ends"},
		Script: "try { for (;;) {} } finally { return 'escaped' }",
		Parent: engine.Parent{ID: "example"},
		Limits: engine.Limits{CPUTime: 10 * time.Millisecond},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer run.Close()
	fmt.Println(errors.Is(run.Wait().Err, engine.ErrCPULimit))
	// Output: true
}
