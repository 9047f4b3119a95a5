package temporal_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/command"
	"github.com/corral-run/corral/temporal"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNew() {
	ctx := context.Background()
	c, err := client.Dial(envconfig.MustLoadDefaultClientOptions())
	check(err)
	defer c.Close()
	fleet, err := temporal.New(ctx, c, temporal.Config{Queue: "corral"})
	check(err)
	defer fleet.Close()

	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"fleet": fleet}})
	check(err)
	defer eng.Close()
	run, err := eng.Start(ctx, engine.Request{
		Meta:   engine.Meta{Name: "greet", Description: "Ask one agent"},
		Script: `return agent('hello')`,
		Parent: engine.Parent{ID: "example"},
	})
	check(err)
	defer run.Close()
	fmt.Println(string(run.Wait().Value))
}

func ExampleNewWorker() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c, err := client.Dial(envconfig.MustLoadDefaultClientOptions())
	check(err)
	defer c.Close()
	agents, err := command.New(command.Config{Command: "tr a-z A-Z"})
	check(err)

	w, err := temporal.NewWorker(c, temporal.WorkerConfig{Queue: "corral", Provider: agents, Dir: ".", ReadOnly: true})
	check(err)
	check(w.Run(ctx))
}
