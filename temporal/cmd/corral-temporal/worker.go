package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/corral-run/corral/cli"
	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/tenantdir"
	"github.com/corral-run/corral/temporal"
)

// workerOptions are the flags that only a worker has.
type workerOptions struct {
	queue    string
	readOnly bool
	drain    config.Duration
	tenants  map[string]string
}

func worker(server environment) *cli.Worker {
	o := &workerOptions{tenants: map[string]string{}}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&o.queue, "queue", "corral", "serve the Temporal task queue `NAME`")
	flags.BoolVar(&o.readOnly, "read-only", false, "vouch that the command changes nothing, so that its agents may be tried again")
	flags.Var(&o.drain, "drain", "how long running agents may go on after a signal (default 20s)")
	flags.Func("tenant", "serve a tenant of serve or mcp --http in a directory of its own: `NAME=DIR` (repeatable)", o.addTenant)

	return &cli.Worker{
		Short: "Run agents here for the hosts of a Temporal queue",
		Flags: flags,
		Serve: func(ctx context.Context, local cli.Local) error {
			cfg, err := o.config(local)
			if err != nil {
				return err
			}
			return serve(ctx, server, cfg)
		},
	}
}

func (o *workerOptions) addTenant(pair string) (err error) {
	name, dir, _ := strings.Cut(pair, "=")
	if name == "" || dir == "" {
		return errors.New("give NAME=DIR")
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	if o.tenants[name], err = filepath.Abs(dir); err != nil {
		return err
	}
	return tenantdir.Check(o.tenants)
}

func (o *workerOptions) config(local cli.Local) (temporal.WorkerConfig, error) {
	// Only a command, which reports no usage, has permissions that we cannot know.
	if o.readOnly && !local.Permissions.ReadOnly() && local.Provider.Capabilities().Usage {
		return temporal.WorkerConfig{}, engine.Errorf(engine.ErrInvalidArgument, "--read-only does not go with a provider that is allowed to write or to run commands")
	}
	return temporal.WorkerConfig{
		Queue: o.queue, Provider: local.Provider, ReadOnly: o.readOnly,
		Dir: local.Dir, TenantDir: func(tenant string) string { return o.tenants[tenant] },
		Concurrency: local.Limits.MaxConcurrent, AgentTimeout: local.Limits.AgentTimeout,
		PromptBytes: local.Limits.OutputBytes, AnswerBytes: local.Limits.AnswerBytes,
		Grace: local.Limits.Grace, Drain: o.drain.Duration(), Logger: local.Logger, TracerProvider: local.TracerProvider,
	}, nil
}

func serve(ctx context.Context, server environment, cfg temporal.WorkerConfig) error {
	c, err := server.dial(ctx, slog.New(warningsOnly{cfg.Logger.Handler()}))
	if err != nil {
		return err
	}
	defer c.Close()
	w, err := temporal.NewWorker(c, cfg)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals // which ends ctx
		<-signals
		w.Halt()
	}()
	return w.Run(ctx)
}

// warningsOnly drops the SDK's lesser messages, one of which quotes an answer.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
