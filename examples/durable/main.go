// Durable gives a script a function that needs approval, and finishes its run
// after a restart.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
)

const (
	tenant = "acme"
	script = `return await tools.ticket({title: 'The build is slow'})`
)

type ticket struct {
	Title string `json:"title" jsonschema:"One line on what is wrong"`
}

// openTicket would give call.Key to the tracker, as the key against duplicates.
func openTicket(_ context.Context, call engine.Call, in ticket) (string, error) {
	return fmt.Sprintf("opened %q for %s", in.Title, call.Parent.Tenant), nil
}

func main() {
	if err := demonstrate(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func demonstrate(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "durable")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(filepath.Join(dir, "runs.db"))
	if err != nil {
		return err
	}
	defer store.Close()

	function := engine.Func("ticket", "Opens a ticket", openTicket)
	function.Approval = true
	eng, err := engine.New(engine.Config{Functions: []engine.Function{function}})
	if err != nil {
		return err
	}
	id, err := startAndShutDown(ctx, runs.New(eng, runs.Config{Store: store}))
	if err != nil {
		return err
	}
	return approveAndFinish(ctx, runs.New(eng, runs.Config{Store: store}), id)
}

func startAndShutDown(ctx context.Context, manager *runs.Manager) (id string, err error) {
	defer manager.Close() // which leaves the run interrupted
	asked := make(chan *engine.Question, 1)
	id, err = manager.Start(ctx, runs.Request{Request: engine.Request{
		Meta: engine.Meta{Name: "report", Description: "Open a ticket"}, Script: script, Parent: engine.Parent{ID: "example", Tenant: tenant},
		OnEvent: func(e engine.Event) {
			if e.Type == engine.EventQuestion {
				asked <- e.Ask
			}
		},
	}})
	if err == nil {
		q := <-asked
		fmt.Printf("%s %q\n", q.Text, q.Input) // %q, as the input is the script's
	}
	return id, err
}

func approveAndFinish(ctx context.Context, manager *runs.Manager, id string) error {
	defer manager.Close()
	if err := manager.Answer(ctx, tenant, id, 0, []byte("true")); err != nil {
		return err
	}
	// A server would leave this to manager.Serve.
	if _, err := manager.Resume(ctx, tenant, id); err != nil {
		return err
	}
	fin, err := manager.Wait(ctx, tenant, id)
	if err != nil {
		return err
	}
	fmt.Printf("%s: %s\n", fin.State(), fin.Value)
	return fin.Err
}
