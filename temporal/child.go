package temporal

import (
	"context"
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

	markStarted   func()
	started, done chan struct{}
	result        engine.AgentResult
	err           error
}

func newChild(ctx context.Context, p *Provider, req engine.AgentRequest, payload converter.RawValue) *child {
	c := &child{provider: p, req: req, payload: payload, started: make(chan struct{}), done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancel(ctx)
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
	for claimed, missed := 0, 0; c.ctx.Err() == nil; {
		out, err := c.attempt()
		last := out.Progress
		switch {
		case err != nil:
			return engine.AgentResult{}, err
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
