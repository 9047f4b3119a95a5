package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.temporal.io/sdk/converter"

	"github.com/corral-run/corral/engine"
)

// reasonWorkerLost is the failure of a child that could not be tried again.
const reasonWorkerLost engine.Reason = "worker-lost"

// maxMisses bounds the attempts that are lost before a worker claims them. They
// ran nothing, so even a child that can write survives them.
const maxMisses = 10

// A child is an agent() call, through all of its attempts.
type child struct {
	provider *Provider
	ctx      context.Context
	cancel   context.CancelFunc
	req      engine.AgentRequest
	payload  converter.RawValue
	recovery engine.Recovery // the zero one if the run cannot be recovered
	// interrupted reports whether the run has stopped in order to go on elsewhere, or later.
	interrupted func() bool

	markStarted   func()
	started, done chan struct{}
	result        engine.AgentResult
	err           error
}

func newChild(ctx context.Context, p *Provider, req engine.AgentRequest, rec engine.Recovery, payload converter.RawValue) *child {
	c := &child{provider: p, req: req, recovery: rec, payload: payload, started: make(chan struct{}), done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.interrupted = func() bool { return errors.Is(context.Cause(ctx), engine.ErrInterrupted) }
	c.markStarted = sync.OnceFunc(func() { close(c.started) })
	return c
}

func (c *child) run() {
	defer close(c.done)
	defer c.cancel()
	if c.result, c.err = c.persist(); c.err == nil {
		c.markStarted() // only a child that has started can have a result
	}
}

// persist makes attempts until one has an outcome, or another is not allowed.
func (c *child) persist() (engine.AgentResult, error) {
	// The first is made even if the child has been stopped, as it may have an agent to stop.
	for a, claimed, missed := c.firstAttempt(), 0, 0; a.takesOver() || c.ctx.Err() == nil; a = c.newAttempt() {
		out, err := a.run()
		last := out.Progress
		switch {
		case err != nil:
			return engine.AgentResult{}, err
		case a.takesOver() && !a.heard && out.cutShort() && c.ctx.Err() == nil:
			// It was in flight at a crash and came to nothing, so it runs again, as a local agent would.
			c.req.Report(engine.Step{Kind: engine.StepRetry, Text: "the agent was stopped while its host was away, so it starts again"})
		case out.Fault != nil:
			return engine.AgentResult{}, out.Fault.from(last.Worker)
		case out.Limit != nil:
			if err := c.req.WaitOut(c.ctx, engine.UsageLimit(*out.Limit)); err != nil {
				return engine.AgentResult{}, err
			}
		case out.Interrupted == "":
			return out.result(), nil
		case last.Claim == "":
			if missed++; missed == maxMisses {
				return lost("%d workers in turn were lost before they started the agent; the last %s", missed, out.Interrupted), nil
			}
		case !last.ReadOnly:
			return lost("worker %s %s; the agent can write, so it was not tried again", last.Worker, out.Interrupted), nil
		default:
			if claimed++; claimed == c.provider.cfg.Attempts {
				return lost("worker %s %s, in attempt %d of %[3]d", last.Worker, out.Interrupted, claimed), nil
			}
			c.req.Report(engine.Step{Kind: engine.StepRetry, Text: fmt.Sprintf("worker %s %s, so the agent starts again", last.Worker, out.Interrupted)})
		}
	}
	return engine.AgentResult{}, context.Cause(c.ctx)
}

func lost(format string, args ...any) engine.AgentResult {
	return engine.Failed(reasonWorkerLost, fmt.Sprintf(format, args...))
}

func (c *child) awaitStart() (engine.Child, error) {
	select {
	case <-c.started:
	case <-c.done:
	}
	select {
	case <-c.started:
		return c, nil
	default:
		return nil, c.err
	}
}

func (c *child) Wait() (engine.AgentResult, error) {
	<-c.done
	return c.result, c.err
}

// Close returns once the worker has stopped the child, or has been given up.
func (c *child) Close() error {
	c.cancel()
	<-c.done
	return nil
}
