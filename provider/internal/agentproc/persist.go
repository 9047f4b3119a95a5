package agentproc

import (
	"context"
	"errors"
	"sync"

	"github.com/corral-run/corral/engine"
)

// Persist returns a child that is made of as many runs of a program as it takes.
// If a run's error is an [engine.UsageLimit], that is waited out and the program
// starts again. So it does, once, after [engine.ReasonEmpty], if the child is
// read-only: one that can write may have done its work already.
func Persist(ctx context.Context, req engine.AgentRequest, readOnly bool, start func(context.Context) (engine.Child, error)) (engine.Child, error) {
	ctx, cancel := context.WithCancel(ctx)
	first, err := start(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	return &persistent{ctx: ctx, cancel: cancel, req: req, start: start, mayAskAgain: readOnly, run: first}, nil
}

type persistent struct {
	ctx         context.Context
	cancel      context.CancelFunc
	req         engine.AgentRequest
	start       func(context.Context) (engine.Child, error)
	mayAskAgain bool

	working sync.Mutex   // held during Wait
	run     engine.Child // nil once it is closed
}

func (p *persistent) Wait() (engine.AgentResult, error) {
	p.working.Lock()
	defer p.working.Unlock()
	for p.run != nil {
		result, err := p.run.Wait()
		limit, limited := errors.AsType[engine.UsageLimit](err)
		if !limited && (result.Failure != engine.ReasonEmpty || !p.mayAskAgain) {
			return result, err
		}
		if !limited {
			p.req.Report(Retry(result.Message))
		}
		p.mayAskAgain = p.mayAskAgain && limited
		if err := errors.Join(p.closeRun(), p.req.WaitOut(p.ctx, limit)); err != nil {
			return engine.AgentResult{}, err
		}
		if p.run, err = p.start(p.ctx); err != nil {
			return engine.AgentResult{}, err
		}
	}
	return engine.AgentResult{}, context.Cause(p.ctx)
}

func (p *persistent) Close() error {
	p.cancel()
	p.working.Lock()
	defer p.working.Unlock()
	return p.closeRun()
}

func (p *persistent) closeRun() error {
	run := p.run
	if p.run = nil; run == nil {
		return nil
	}
	return run.Close()
}
