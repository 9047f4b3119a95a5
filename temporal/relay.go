package temporal

import (
	"time"

	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// The workflows run only in the process that started them. So they may read
// its settings, and no other version of them ever replays their history.
func (p *Provider) register(r worker.WorkflowRegistry) {
	r.RegisterWorkflowWithOptions(p.agentWorkflow, workflow.RegisterOptions{Name: runAgent})
	r.RegisterWorkflowWithOptions(p.describeWorkflow, workflow.RegisterOptions{Name: describeAgent})
	r.RegisterWorkflowWithOptions(p.takeOverWorkflow, workflow.RegisterOptions{Name: takeOverAgent})
}

// receiveReports sets a handler that changes the host's state, and never the workflow's.
func (p *Provider) receiveReports(ctx workflow.Context) error {
	id := workflow.GetInfo(ctx).WorkflowExecution.ID
	return workflow.SetQueryHandler(ctx, reportQuery, func(report converter.RawValue) (converter.RawValue, error) {
		return p.hear(id, report)
	})
}

func (p *Provider) agentWorkflow(ctx workflow.Context, req converter.RawValue) (out converter.RawValue, err error) {
	if err := p.receiveReports(ctx); err != nil {
		return out, err
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:           p.cfg.Queue,
		StartToCloseTimeout: workflow.GetInfo(ctx).WorkflowExecutionTimeout,
		HeartbeatTimeout:    p.cfg.Lease,
		WaitForCancellation: true,
		RetryPolicy:         &sdk.RetryPolicy{MaximumAttempts: 1}, // the child decides
	})
	err = workflow.ExecuteActivity(ctx, runAgent, req).Get(ctx, &out)
	return out, err
}

func (p *Provider) takeOverWorkflow(ctx workflow.Context, _ converter.RawValue) (out converter.RawValue, err error) {
	if err = p.receiveReports(ctx); err == nil {
		workflow.GetSignalChannel(ctx, outcomeSignal).Receive(ctx, &out)
	}
	return out, err
}

func (p *Provider) describeWorkflow(ctx workflow.Context, req converter.RawValue) (out converter.RawValue, err error) {
	p.namespace.Store(&workflow.GetInfo(ctx).Namespace)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              controlQueue(p.cfg.Queue),
		ScheduleToCloseTimeout: p.cfg.WorkerWait,
		// The server may hand the task to a machine that has just vanished.
		StartToCloseTimeout: min(p.cfg.WorkerWait, 2*time.Second),
		RetryPolicy:         &sdk.RetryPolicy{InitialInterval: 100 * time.Millisecond, BackoffCoefficient: 1},
	})
	err = workflow.ExecuteActivity(ctx, describeAgent, req).Get(ctx, &out)
	return out, err
}
