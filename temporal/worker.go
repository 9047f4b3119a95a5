package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/worker"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// WorkerConfig sets up a [Worker]. Queue, Provider and Dir are required. Any
// other zero field means the default.
type WorkerConfig struct {
	Queue    string
	Provider engine.Provider
	// Dir is where agents work when their run has no tenant.
	Dir string
	// TenantDir returns the directory for a tenant's agents, or "" to refuse them.
	// Without it all are refused, so that tenants never share files unawares.
	TenantDir func(tenant string) string
	// ReadOnly vouches that the provider's agents change nothing, so that they may
	// be tried again. It is not enforced. Without it, [provider.PermissionsOf] decides.
	ReadOnly bool

	Concurrency  int           // agents at once; 16
	AgentTimeout time.Duration // one agent's running time; 1 h
	PromptBytes  int           // 4 MiB, and always within Temporal's payload limit
	AnswerBytes  int           // 16 MiB, likewise
	Grace        time.Duration // for a child to stop, after which it is abandoned; 5 s
	Drain        time.Duration // for running agents to finish when the worker is stopped; 20 s

	// Name stands for the worker in failures and notes. The default is PID@HOSTNAME.
	Name string
	// Logger defaults to [slog.Default]. It never gets a prompt or an answer.
	Logger *slog.Logger
	// TracerProvider, if set, gets a span for each agent, within the trace of its host.
	// With or without one, the agent's context has that trace.
	TracerProvider trace.TracerProvider
}

func (c WorkerConfig) withDefaults() (WorkerConfig, error) {
	hostname, _ := os.Hostname()
	c.Name = cmp.Or(c.Name, fmt.Sprintf("%d@%s", os.Getpid(), hostname))
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.TracerProvider == nil {
		c.TracerProvider = noop.NewTracerProvider()
	}
	c.Concurrency = cmp.Or(c.Concurrency, 16)
	c.AgentTimeout = cmp.Or(c.AgentTimeout, time.Hour)
	c.PromptBytes = cmp.Or(c.PromptBytes, 4<<20)
	c.AnswerBytes = cmp.Or(c.AnswerBytes, 16<<20)
	c.Grace = cmp.Or(c.Grace, 5*time.Second)
	c.Drain = cmp.Or(c.Drain, 20*time.Second)
	switch {
	case c.Provider == nil || c.Dir == "":
		return c, errors.New("a worker needs a provider and a directory")
	case min(c.Concurrency, c.PromptBytes, c.AnswerBytes) < 0 || min(c.AgentTimeout, c.Grace, c.Drain) < 0:
		return c, errors.New("a worker's limits cannot be negative")
	}
	return c, checkQueue(c.Queue)
}

// A Worker serves a queue with a local provider. The workers of one queue should
// be set up alike, since any of them may get any call.
type Worker struct {
	client       client.Client
	cfg          WorkerConfig
	capabilities engine.Capabilities
	permissions  provider.Permissions

	draining atomic.Bool
	life     context.Context // of the children
	halt     context.CancelFunc

	hosts     hosts
	blobLimit atomic.Int64 // zero until the server has said
}

// NewWorker returns a worker that does nothing until it is run.
func NewWorker(c client.Client, cfg WorkerConfig) (*Worker, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	w := &Worker{client: c, cfg: cfg, capabilities: cfg.Provider.Capabilities(), hosts: hosts{last: map[text]contact{}}}
	if !cfg.ReadOnly {
		w.permissions = provider.PermissionsOf(cfg.Provider)
	}
	w.capabilities.ReadOnly = w.permissions.ReadOnly()
	w.life, w.halt = context.WithCancel(context.Background())
	return w, nil
}

// Run serves until ctx ends. It then takes no more calls, lets running agents
// finish for the drain period, stops the rest and returns. Call it once.
func (w *Worker) Run(ctx context.Context) error {
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	defer context.AfterFunc(w.life, fail)()
	defer w.Halt()
	fatal := make(chan error, 2)
	options := worker.Options{
		Identity:                           w.cfg.Name,
		DisableWorkflowWorker:              true,
		MaxConcurrentActivityExecutionSize: w.cfg.Concurrency,
		OnFatalError:                       func(err error) { fatal <- err; fail() },
	}
	control := worker.New(w.client, controlQueue(w.cfg.Queue), options)
	options.MaxConcurrentActivityTaskPollers = min(w.cfg.Concurrency, 4)
	options.WorkerStopTimeout = w.cfg.Drain + w.cfg.Grace + 5*time.Second // time to send the outcomes
	agents := worker.New(w.client, w.cfg.Queue, options)
	w.register(agents, control)

	// The control queue is served to the last, or hosts would give up runs that are about to finish.
	for _, queue := range []worker.Worker{control, agents} {
		defer stopIdle(queue.Stop)
		if err := queue.Start(); err != nil {
			return fmt.Errorf("the Temporal server: %w", err)
		}
	}
	w.cfg.Logger.Info("serving agents", "queue", w.cfg.Queue, "worker", w.cfg.Name, "dir", w.cfg.Dir,
		"concurrency", w.cfg.Concurrency, "readOnly", w.permissions.ReadOnly())
	<-ctx.Done()
	w.drain(agents.Stop)
	select {
	case err := <-fatal:
		return fmt.Errorf("the Temporal server: %w", err)
	default:
		return nil
	}
}

// drain calls wait, which returns once no agent is running.
func (w *Worker) drain(wait func()) {
	w.draining.Store(true)
	w.cfg.Logger.Info("stopping: running agents may finish", "within", w.cfg.Drain)
	defer time.AfterFunc(w.cfg.Drain, w.Halt).Stop()
	wait()
}

// Halt stops the running agents and makes [Worker.Run] return, without a drain.
func (w *Worker) Halt() { w.halt() }

func (w *Worker) register(agents, control worker.ActivityRegistry) {
	agents.RegisterActivityWithOptions(func(ctx context.Context, req converter.RawValue) (converter.RawValue, error) {
		return w.serve(ctx, activity.GetInfo(ctx), req), nil
	}, activity.RegisterOptions{Name: runAgent})
	control.RegisterActivityWithOptions(func(ctx context.Context, req converter.RawValue) (converter.RawValue, error) {
		return encode(w.describe(ctx, activity.GetInfo(ctx), req)), nil
	}, activity.RegisterOptions{Name: describeAgent})
}

// payloadBytes is the most that one message may take.
func (w *Worker) payloadBytes(ctx context.Context, namespace string) int {
	const (
		usual    = 2 << 20
		most     = 3 << 20 // whatever the setting, a gRPC message or a transaction has 4 MiB
		wrapping = 4 << 10 // metadata, and what a codec adds
	)
	if w.blobLimit.Load() == 0 {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		reply, err := w.client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
		if err == nil {
			w.blobLimit.Store(cmp.Or(reply.GetNamespaceInfo().GetLimits().GetBlobSizeLimitError(), usual))
		}
	}
	return int(min(cmp.Or(w.blobLimit.Load(), usual), most)) - wrapping
}
