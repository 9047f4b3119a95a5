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
	res, err := eng.Run(context.Background(), engine.Request{
		Meta:   engine.Meta{Name: "greet", Description: "Greets in parallel"},
		Script: "return parallel(args.map((name) => () => agent('hello, ' + name)))",
		Args:   []byte(`["north", "south"]`),
		Parent: engine.Parent{ID: "example"},
	})
	if err != nil {
		log.Fatal(err)
	}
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

func ExampleEngine_SetQuota() {
	cfg := engine.Config{
		Providers: map[string]engine.Provider{"spawn": engine.ProviderFunc(shout)},
		Tenants:   map[string]engine.Quota{"acme": {Memory: 1 << 20}},
	}
	eng, err := engine.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	try := func() engine.StopReason {
		run, err := eng.Start(context.Background(), engine.Request{
			Meta:   engine.Meta{Name: "large", Description: "Needs 8 MiB"},
			Script: "return new Uint8Array(8 << 20).length",
			Parent: engine.Parent{ID: "example", Tenant: "acme"},
		})
		if err != nil {
			log.Fatal(err)
		}
		defer run.Close()
		return run.Wait().StopReason
	}
	fmt.Println(try())

	cfg.Tenants["acme"] = engine.Quota{Memory: 64 << 20} // it has moved to a larger plan
	if err := eng.SetQuota(cfg.Quota, cfg.TenantQuota, cfg.Tenants); err != nil {
		log.Fatal(err)
	}
	fmt.Println(try())
	// Output:
	// error
	// completed
}
