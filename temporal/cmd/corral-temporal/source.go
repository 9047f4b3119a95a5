package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"

	"github.com/corral-run/corral/cli"
	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/temporal"
)

func source(server environment) *cli.Source {
	var (
		attempts                    config.Count
		lease, workerWait, hostWait config.Duration
	)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	queue := flags.String("queue", "", "use the workers of the Temporal task queue `NAME`")
	flags.Var(&attempts, "attempts", "starts of a read-only agent whose workers are lost (default 3)")
	flags.Var(&lease, "lease", "silence after which a worker or this host counts as dead (default 15s)")
	flags.Var(&workerWait, "worker-wait", "how long to wait for a worker to exist (default 10s)")
	flags.Var(&hostWait, "host-wait", "how long agents go on without this host, for their run to be recovered (default 5m)")

	return &cli.Source{Flags: flags, Flag: "queue", Open: func(ctx context.Context, _ *slog.Logger) (engine.Provider, error) {
		// Depth starts again on each worker, so nothing else would end the nesting.
		if process.Depth() > 0 {
			return nil, errors.New("this is an agent of another workflow, and may not use --queue: do the work directly")
		}
		// What matters of the SDK's complaints comes back as errors.
		c, err := server.dial(ctx, slog.New(slog.DiscardHandler))
		if err != nil {
			return nil, engine.Errorf(engine.ErrAgentStart, "%w", err)
		}
		p, err := temporal.New(ctx, c, temporal.Config{
			Queue: *queue, Attempts: attempts.Int(), Lease: lease.Duration(), WorkerWait: workerWait.Duration(), HostWait: hostWait.Duration(),
		})
		if err != nil {
			c.Close()
			if errors.Is(err, engine.ErrProviderUnusable) {
				err = engine.Errorf(engine.ErrAgentStart, "%w", err)
			}
			return nil, err
		}
		return fleet{p, c}, nil
	}}
}

// A fleet is a provider that owns its client.
type fleet struct {
	*temporal.Provider
	client client.Client
}

func (f fleet) Close() error {
	defer f.client.Close()
	return f.Provider.Close()
}
