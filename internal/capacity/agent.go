package capacity

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/corral-run/corral/internal/fair"
)

// gates are where agents wait for their part of the budget.
type gates struct {
	agents, commands *fair.Gate
	// spawning bounds the commands that are being started, each of which briefly
	// holds a thread and twice its descriptors.
	spawning chan struct{}
}

func newGates(b Budget) *gates {
	return &gates{
		agents: fair.NewGate(b.Agents), commands: fair.NewGate(b.Commands),
		spawning: make(chan struct{}, min(runtime.GOMAXPROCS(0), 2+min(b.Agents, b.Commands)/16)),
	}
}

var shared = sync.OnceValue(func() *gates { return newGates(Measured()) })

// An agent takes at most one place at each gate, however much it does at once.
// If it queued for a second while it held the first, agents could deadlock.
type agent struct {
	tenant               string
	onWait               func() (waited func())
	life                 context.Context // nil if it is not known when the agent ends
	descriptors, command place
}

type agentKey struct{}

// WithAgent returns a context for the work of one of a tenant's agents, and ctx
// must end when the agent does. If the work has to wait for room, onWait is
// called first, and its result afterwards. It may be nil.
func WithAgent(ctx context.Context, tenant string, onWait func() (waited func())) context.Context {
	return context.WithValue(ctx, agentKey{}, &agent{tenant: tenant, onWait: onWait, life: ctx})
}

// agentOf takes work that belongs to no agent as that of a new one.
func agentOf(ctx context.Context) *agent {
	if a, ok := ctx.Value(agentKey{}).(*agent); ok {
		return a
	}
	return &agent{}
}

func (a *agent) waiting() (waited func()) {
	if a.onWait == nil {
		return func() {}
	}
	return a.onWait()
}

// A place is an agent's at one gate, for as long as any of its work needs it.
type place struct {
	mu     sync.Mutex
	users  int
	ticket *fair.Ticket
}

func (a *agent) enter(ctx context.Context, gate *fair.Gate, p *place) (leave func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == 0 {
		p.ticket = gate.Join(a.tenant)
		if !p.ticket.Held() {
			defer a.waiting()()
		}
		if p.ticket.Wait(ctx) != nil {
			p.ticket.Release(0)
			return nil, context.Cause(ctx)
		}
	}
	return p.use(), nil
}

// use adds a user to a place that is held. The caller holds the lock.
func (p *place) use() (leave func()) {
	p.users++
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.users--; p.users == 0 {
			p.ticket.Release(1)
		}
	})
}

func (p *place) inUse() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.users > 0
}

// keep holds on to a place that is in use until ctx ends.
func (p *place) keep(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	context.AfterFunc(ctx, p.use())
}

// Reserve waits until an agent may hold a few descriptors, such as a directory
// and a socket, or until ctx ends. Commands that run under the returned context
// share the reservation. Release is idempotent.
func Reserve(ctx context.Context) (_ context.Context, release func(), err error) {
	a := agentOf(ctx)
	release, err = a.enter(ctx, shared().agents, &a.descriptors)
	return context.WithValue(ctx, agentKey{}, a), release, err
}

// Spawn waits until there is room for a command, or until ctx ends, and calls
// start. Other programs share the system's limits, so it calls start again for
// as long as the error is [Exhausted]. Call release when the command has gone.
//
// An agent that has no reservation is made of commands, such as git and then a
// coding CLI. It keeps the first one's places until it ends, so that it does not
// go to the back of the queue with its work half done.
func Spawn(ctx context.Context, start func() error) (release func(), err error) {
	reserved := agentOf(ctx).descriptors.inUse()
	ctx, closed, err := Reserve(ctx)
	if err != nil {
		return nil, err
	}
	a := agentOf(ctx)
	exited, err := a.enter(ctx, shared().commands, &a.command)
	if err != nil {
		closed()
		return nil, err
	}
	if !reserved && a.life != nil {
		a.descriptors.keep(a.life)
		a.command.keep(a.life)
	}
	release = func() {
		exited()
		closed()
	}
	if err := a.persist(ctx, start); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (a *agent) persist(ctx context.Context, start func() error) error {
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		if err := shared().try(ctx, start); !Exhausted(err) {
			return err
		}
		waited := a.waiting()
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		waited()
	}
}

func (g *gates) try(ctx context.Context, start func() error) error {
	select {
	case g.spawning <- struct{}{}:
		defer func() { <-g.spawning }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return start()
}
