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
	id    string // the workflow that receives its reports
	// agentID is the workflow with the activity. It is another only if an agent is taken over.
	agentID string
	// giveUp ends the wait for the workflow, with the attempt's error.
	giveUp context.CancelCauseFunc

	mu           sync.Mutex
	seen         progress
	spent        map[string]engine.Usage // by model
	steps, notes int
	kept         bool // the run's log has its handle
	heard        bool // its worker has reported to this host
	over         bool
}

func (c *child) newAttempt() *attempt {
	// Hosts choose their own run ids, so only the random part is unique.
	id := fmt.Sprintf("corral-%.64s-%d-%s", strings.ToValidUTF8(c.req.RunID, "_"), c.req.Seq, rand.Text())
	return &attempt{child: c, id: id, agentID: id, spent: map[string]engine.Usage{}}
}

// firstAttempt takes over the agent that the call had before its run was interrupted, if any.
func (c *child) firstAttempt() *attempt {
	a := c.newAttempt()
	if h, ok := readHandle(c.recovery.Handle); ok {
		a.agentID, a.kept, a.seen = string(h.Workflow), true, progress{Claim: h.Claim, Worker: h.Worker, ReadOnly: h.ReadOnly}
		for _, u := range c.recovery.Spent {
			a.spent[u.Model] = u
		}
	}
	return a
}

func (a *attempt) takesOver() bool { return a.agentID != a.id }

// run offers the call to the fleet once. The outcome's progress is what the
// host has accepted, so it has no claim if no worker was allowed to start.
func (a *attempt) run() (outcome, error) {
	p := a.child.provider
	ctx, giveUp := context.WithCancelCause(p.life)
	defer giveUp(nil)
	a.giveUp = giveUp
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
	p := a.child.provider
	defer func() {
		if a.takesOver() && !a.child.interrupted() { // it has no host to close it
			terminate(ctx, p.client, a.agentID, "another host has taken its agent over")
		}
	}()
	run, err := a.launch(ctx)
	if err != nil {
		return converter.RawValue{}, err
	}
	defer context.AfterFunc(a.child.ctx, func() { a.recall(ctx) })()
	if a.takesOver() {
		return a.takeOver(ctx, run)
	}
	return p.collect(ctx, run)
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
	if a.takesOver() {
		return p.launch(ctx, wanted, a.id, takeOverAgent, encode(request{}), timeout)
	}
	return p.launch(ctx, wanted, a.id, runAgent, c.payload, timeout)
}

// recall cancels the workflow, unless the run's next attempt can take it over. It
// leaves a claimed child one lease in which to stop, so that its last usage and notes come back.
func (a *attempt) recall(ctx context.Context) {
	p := a.child.provider
	defer a.giveUp(context.Cause(a.child.ctx))
	a.mu.Lock()
	leaving := a.leaving()
	a.mu.Unlock()
	if leaving {
		a.giveUp(errLeft)
	}
	if leaving || !a.claimed() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, p.cfg.Lease)
	defer cancel()
	if p.client.CancelWorkflow(ctx, a.agentID, "") == nil {
		<-ctx.Done()
	}
}

// leaving reports whether the agent is to go on without this host. The caller holds the lock.
func (a *attempt) leaving() bool { return a.kept && a.child.interrupted() }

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
	case errors.Is(err, errVanished):
		return outcome{Interrupted: "died, was cut off, or had its workflow terminated"}, nil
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
	if a == nil {
		return encode(verdict{Away: true}), nil
	}
	return encode(a.accept(report)), nil
}

func (a *attempt) accept(report progress) verdict {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.child
	if a.seen.Claim == "" && c.ctx.Err() == nil {
		a.seen = progress{Claim: report.Claim, Worker: report.Worker, ReadOnly: report.ReadOnly}
		if keep := c.recovery.Keep; keep != nil {
			a.kept = keep(handle{text(a.id), report.Claim, report.Worker, report.ReadOnly}.String()) == nil
		}
	}
	mine := report.Claim == a.seen.Claim
	if mine && !a.over && !a.leaving() {
		a.heard = true
		a.account(report)
	}
	// Only now, as the usage may have spent the budget.
	stopped := c.ctx.Err() != nil
	switch {
	case mine && a.leaving():
		return verdict{Away: true}
	case !mine || a.over || stopped:
		return verdict{}
	case a.kept:
		return verdict{GoOn: true, HostWait: c.provider.cfg.HostWait, Budgeted: c.recovery.Budgeted}
	}
	return verdict{GoOn: true}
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
	for a.notes = max(a.notes, report.NotesHeard); a.notes < min(len(report.Notes), maxNotes); a.notes++ {
		req.Note(on(seen.Worker, string(report.Notes[a.notes]))) // what was left behind is on that machine
	}
}

func (a *attempt) claimed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.seen.Claim != ""
}
