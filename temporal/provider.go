package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// Config sets up a [Provider]. A zero field means the default.
type Config struct {
	// Queue is the task queue that the workers poll. It is required.
	Queue string
	// Attempts is how often a child that cannot write may be started, if its
	// workers are lost. The default is 3.
	Attempts int
	// Lease is how long the host and a worker may go without word from each other
	// before the child is given up. The default is 15 s, and the range 3 s to 5 min.
	// Workers send three heartbeats in that time, which Temporal Cloud bills.
	Lease time.Duration
	// HostWait is how long an agent goes on once its host has gone, for its run to be
	// recovered. The default is 5 min. It is only for runs that have a log.
	HostWait time.Duration
	// WorkerWait is how long to wait for a worker to exist. The default is 10 s.
	// Calls wait for busy workers as long as the agent timeout allows.
	WorkerWait time.Duration
}

const minLease, defaultLease, maxLease = 3 * time.Second, 15 * time.Second, 5 * time.Minute

func (c Config) withDefaults() (Config, error) {
	c.Attempts = cmp.Or(c.Attempts, 3)
	c.Lease = cmp.Or(c.Lease, defaultLease)
	c.HostWait = cmp.Or(c.HostWait, 5*time.Minute)
	c.WorkerWait = cmp.Or(c.WorkerWait, 10*time.Second)
	switch {
	case c.Attempts < 0 || c.WorkerWait < 0 || c.HostWait < 0:
		return c, errors.New("the attempts, and the waits for a worker and a host, cannot be negative")
	case c.Lease < minLease || c.Lease > maxLease:
		return c, fmt.Errorf("the lease is %v, and must be from %v to %v", c.Lease, minLease, maxLease)
	}
	return c, checkQueue(c.Queue)
}

func checkQueue(name string) error {
	const most = 200 // leaves room for the suffixes in the server's 255
	if name == "" || len(name) > most || !utf8.ValidString(name) {
		return fmt.Errorf("the task queue needs a name, of at most %d bytes of UTF-8", most)
	}
	return nil
}

// maxLaunching keeps a wide fan-out from swamping the server, which would delay
// the reports and heartbeats of running children.
const maxLaunching = 16

var errClosed = unusable("it has been closed")

// ErrNoWorker is the cause of a failure for want of a worker on the queue.
var ErrNoWorker = errors.New("no worker is polling")

// A Provider runs agents on the workers of one queue. It can serve many runs at once.
type Provider struct {
	client client.Client
	cfg    Config
	host   string // the queue of this provider's workflows
	fleet  description
	// namespace is the client's, which only a workflow can tell. It is known once New returns.
	namespace atomic.Pointer[string]

	life      context.Context
	end       context.CancelCauseFunc
	tasks     sync.WaitGroup
	stopRelay func()

	identities identities
	launching  chan struct{} // a semaphore

	mu       sync.Mutex
	attempts map[string]*attempt // by workflow id
	heard    time.Time           // from any worker
}

// New asks a worker what the fleet can do, and fails with [ErrNoWorker] if there
// is none. The caller must close the provider before the client.
func New(ctx context.Context, c client.Client, cfg Config) (*Provider, error) {
	p, err := newProvider(c, cfg)
	if err != nil {
		return nil, err
	}
	relay := worker.New(c, p.host, worker.Options{
		LocalActivityWorkerOnly: true,
		// A fixed number would all poll the sticky queue while it has a backlog, and
		// leave a report that had missed it unanswered.
		WorkflowTaskPollerBehavior: worker.NewPollerBehaviorAutoscaling(worker.PollerBehaviorAutoscalingOptions{MinimumNumberOfPollers: 4}),
		DeadlockDetectionTimeout:   time.Minute, // a second can pass on a busy machine
	})
	p.register(relay)
	p.stopRelay = relay.Stop
	if err = relay.Start(); err != nil {
		err = serverFault(err)
	} else {
		err = p.meetFleet(ctx)
	}
	if err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

func newProvider(c client.Client, cfg Config) (*Provider, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	p := &Provider{
		client: c, cfg: cfg, host: "corral-host-" + rand.Text(), stopRelay: func() {},
		launching: make(chan struct{}, maxLaunching), attempts: map[string]*attempt{},
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	return p, nil
}

// Capabilities are those of the worker that answered [New]. A worker that
// lacks one refuses the calls that rely on it.
func (p *Provider) Capabilities() engine.Capabilities {
	return engine.Capabilities(p.fleet.Capabilities)
}

// Permissions are those of the worker that answered [New].
func (p *Provider) Permissions() provider.Permissions {
	return provider.Permissions{Write: p.fleet.Write, Shell: p.fleet.Shell}
}

// Start implements [engine.Provider]. It returns once a worker has started the child.
func (p *Provider) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return p.start(ctx, req, engine.Recovery{})
}

func (p *Provider) start(ctx context.Context, req engine.AgentRequest, rec engine.Recovery) (engine.Child, error) {
	message := requestOf(req)
	message.Host, message.Trace = text(p.host), traceOf(ctx)
	message.Promised = promise{Usage: p.fleet.Capabilities.Usage, FreshContext: !p.fleet.Capabilities.InheritsContext}
	payload, err := p.pack(message)
	if err != nil {
		return nil, err
	}
	c := newChild(ctx, p, req, rec, payload)
	if !p.spawn(c.run) {
		c.cancel()
		return nil, errClosed
	}
	return c.awaitStart()
}

// spawn runs task on a goroutine that Close waits for, unless it is too late.
func (p *Provider) spawn(task func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return false
	}
	p.tasks.Go(task)
	return true
}

// Close gives up the children that remain, whose workers then stop them.
func (p *Provider) Close() error {
	p.mu.Lock()
	p.end(errClosed)
	p.mu.Unlock()
	p.tasks.Wait()
	stopIdle(p.stopRelay)
	return nil
}
