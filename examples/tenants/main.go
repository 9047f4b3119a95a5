// Tenants serves a hostile tenant and a good one from the same engine.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/corral-run/corral/engine"
)

func echo(_ context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
	return engine.AgentResult{Text: req.Prompt}, nil
}

func main() {
	if err := serve(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context) error {
	eng, err := engine.New(engine.Config{
		Providers: map[string]engine.Provider{"echo": engine.ProviderFunc(echo)},
		Tenants:   map[string]engine.Quota{"trial": {Runs: 1}},
	})
	if err != nil {
		return err
	}
	start := func(tenant, script string) (*engine.Run, error) {
		return eng.Start(ctx, engine.Request{
			Meta:   engine.Meta{Name: "job", Description: "A tenant's job"},
			Script: script,
			Parent: engine.Parent{ID: "example", Tenant: tenant},
			Limits: engine.Limits{Memory: 16 << 20},
		})
	}

	spinner, err := start("trial", "for (;;) {}")
	if err != nil {
		return err
	}
	defer spinner.Close()
	_, err = start("trial", "return 1")
	fmt.Println("a second trial run is refused:", errors.Is(err, engine.ErrOverloaded))

	for _, script := range []string{"return agent('still served')", "return 'x'.repeat(1e8)"} {
		run, err := start("paying", script)
		if err != nil {
			return err
		}
		res := run.Wait()
		run.Close()
		fmt.Println(res.StopReason, string(res.Value), "out of memory:", errors.Is(res.Err, engine.ErrMemoryLimit))
		log.Printf("bill %v of CPU, %d KiB and %d tokens", res.CPUTime, res.PeakMemory>>10, res.Usage.Total())
	}

	drain, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if eng.Shutdown(drain) != nil {
		fmt.Println(spinner.Wait().Err)
	}
	return nil
}
