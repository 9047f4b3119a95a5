// Service runs a tenant's workflows behind the HTTP API and the viewer. Its scripts
// can open tickets, each of which a person must approve. Kill it at any moment and
// start it again: its runs go on, and no ticket is opened twice.
//
//	TOKEN=$(openssl rand -hex 16) go run ./examples/service
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
	"github.com/corral-run/corral/server"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/mcpserver"
)

type ticket struct {
	Title string `json:"title" jsonschema:"One line on what is wrong"`
}

// openTicket would give call.Key to the tracker, as the key against duplicates.
func openTicket(_ context.Context, call engine.Call, in ticket) (string, error) {
	return fmt.Sprintf("opened %q for %s", in.Title, call.Parent.Tenant), nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	listener, err := mcpserver.Listen("8080")
	if err == nil {
		log.Printf("open http://%s, and sign in with the token", listener.Addr())
		err = serve(ctx, listener, "service-state", os.Getenv("TOKEN"))
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, listener net.Listener, stateDir, token string) error {
	// For replicas, this is postgres.Open and nothing else changes.
	store, err := sqlite.Open(filepath.Join(stateDir, "runs.db"))
	if err != nil {
		return err
	}
	defer store.Close()

	function := engine.Func("ticket", "Opens a ticket", openTicket)
	function.Approval = true
	eng, err := engine.New(engine.Config{Functions: []engine.Function{function}}) // add Providers for agents
	if err != nil {
		return err
	}
	defer eng.Close()

	manager := runs.New(eng, runs.Config{Store: store})
	acme := tool.Config{
		Runner: tool.Runner{Engine: eng, Runs: manager},
		Parent: engine.Parent{ID: "service", Tenant: "acme"},
		Ask:    true, DetectDialect: true,
	}
	srv, err := server.New(server.Config{HTTPConfig: mcpserver.HTTPConfig{
		Tenants: []mcpserver.Tenant{{Tokens: []string{token}, Tools: acme}},
	}})
	if err != nil {
		return err
	}

	// The manager takes up the runs that the last process left, and leaves its own to the next.
	managing, stopManaging := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { manager.Serve(managing) })
	defer background.Wait()
	defer stopManaging()
	return srv.Serve(ctx, listener)
}
