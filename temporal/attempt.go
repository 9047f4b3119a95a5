package temporal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/corral-run/corral/engine"
)

// An attempt is one workflow of a child, as the host sees it.
type attempt struct {
	child *child
	id    string
	// giveUp ends the wait for the workflow, with the attempt's error.
	giveUp context.CancelCauseFunc

	mu    sync.Mutex
	seen  progress
	spent map[string]engine.Usage // by model
	steps int
	over  bool
}

// attempt offers the call to the fleet once. The outcome's progress is what the
// host has accepted, so it has no claim if no worker was allowed to start.
func (c *child) attempt() (outcome, error) {
	p := c.provider
	ctx, giveUp := context.WithCancelCause(p.life)
	defer giveUp(nil)
	// Hosts choose their own run ids, so only the random part is unique.
	id := fmt.Sprintf("corral-%.64s-%d-%s", strings.ToValidUTF8(c.req.RunID, "_"), c.req.Seq, rand.Text())
	a := &attempt{child: c, id: id, giveUp: giveUp, spent: map[string]engine.Usage{}}
	defer p.track(a)()

	out, err := a.read(a.await(ctx))

	a.mu.Lock()
	defer a.mu.Unlock()
	a.over = true
	if out.Progress.Claim == a.seen.Claim {
		a.account(out.Progress)
	}
	if out.Fault == nil {
		out.Progress = a.seen
	}
	return out, err
}

// await runs the workflow to its end, and passes the child's cancellation on.
func (a *attempt) await(ctx context.Context) (converter.RawValue, error) {
	run, err := a.launch(ctx)
	if err != nil {
		return converter.RawValue{}, err
	}
	defer context.AfterFunc(a.child.ctx, func() { a.recall(ctx) })()
	return a.child.provider.collect(ctx, run)
}

func (a *attempt) launch(ctx context.Context) (client.WorkflowRun, error) {
	c, p := a.child, a.child.provider
	wanted, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	select {
	case p.launching <- struct{}{}:
		defer func() { <-p.launching }()
	case <-wanted.Done():
		return nil, context.Cause(wanted)
	}
	timeout := 7 * 24 * time.Hour
	if deadline, ok := c.ctx.Deadline(); ok {
		timeout = min(max(time.Until(deadline), 0), timeout) + p.cfg.Lease
	}
	return p.launch(ctx, wanted, a.id, runAgent, c.payload, timeout)
}

// recall cancels the workflow. It leaves a claimed child one lease in which to
// stop, so that its last usage and notes come back.
func (a *attempt) recall(ctx context.Context) {
	p := a.child.provider
	defer a.giveUp(context.Cause(a.child.ctx))
	if !a.claimed() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, p.cfg.Lease)
	defer cancel()
	if p.client.CancelWorkflow(ctx, a.id, "") == nil {
		<-ctx.Done()
	}
}

// read makes an outcome of how the workflow ended.
func (a *attempt) read(reply converter.RawValue, err error) (outcome, error) {
	switch {
	case err == nil:
		a.child.provider.markHeard()
		out, err := decode[outcome](reply)
		if err != nil {
			return outcome{}, unusable("%w", err)
		}
		return out, nil
	case !hasClosed(err):
		return outcome{}, err
	case sdk.IsCanceledError(err):
		return failed(engine.ReasonAborted, "its Temporal workflow was cancelled"), nil
	case missedHeartbeat(err):
		return outcome{Interrupted: text(fmt.Sprintf("died or was cut off (no heartbeat for %v)", a.child.provider.cfg.Lease))}, nil
	case sdk.IsTerminatedError(err):
		return outcome{Interrupted: "lost touch with the host, or had its workflow terminated"}, nil
	case sdk.IsTimeoutError(err):
		return failed(engine.ReasonTimeout, "its Temporal workflow timed out"), nil
	}
	return outcome{}, err
}

// hear takes a worker's report, and says whether its child may go on.
func (p *Provider) hear(workflowID string, payload converter.RawValue) (converter.RawValue, error) {
	report, err := decode[progress](payload)
	if err != nil {
		return converter.RawValue{}, err
	}
	if report.Claim == "" {
		return converter.RawValue{}, errors.New("the report has no claim")
	}
	p.markHeard()
	p.mu.Lock()
	a := p.attempts[workflowID]
	p.mu.Unlock()
	return encode(verdict{GoOn: a != nil && a.accept(report)}), nil
}

func (a *attempt) accept(report progress) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seen.Claim == "" && a.child.ctx.Err() == nil {
		a.seen = progress{Claim: report.Claim, Worker: report.Worker, ReadOnly: report.ReadOnly}
	}
	if a.over || report.Claim != a.seen.Claim {
		return false
	}
	a.account(report)
	return a.child.ctx.Err() == nil // after the usage, which may have spent the budget
}

// account passes on what is new in a report. The caller holds the lock.
func (a *attempt) account(report progress) {
	seen, req := &a.seen, a.child.req
	if report.Started {
		a.child.markStarted()
	}
	for _, s := range report.Transcript.after(a.steps).Steps {
		req.Report(s.local())
	}
	a.steps = max(a.steps, report.Transcript.end())
	for _, total := range append(report.Models, report.Usage) {
		if fresh := total.Beyond(a.spent[total.Model]); fresh != (engine.Usage{}) {
			a.spent[total.Model] = a.spent[total.Model].Add(fresh)
			req.ReportUsage(fresh)
		}
	}
	if met := engine.UsageLimit(report.Limit); met.Until.After(seen.Limit.Until) {
		seen.Limit = report.Limit
		// The worker does its own waiting. This holds back the run's other calls meanwhile.
		a.child.provider.spawn(func() { _ = req.WaitOut(a.child.ctx, met) })
	}
	for len(seen.Notes) < min(len(report.Notes), maxNotes) {
		note := report.Notes[len(seen.Notes)]
		seen.Notes = append(seen.Notes, note)
		req.Note(on(seen.Worker, string(note))) // what was left behind is on that machine
	}
}

func (a *attempt) claimed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.seen.Claim != ""
}
