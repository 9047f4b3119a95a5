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
}

func (p *Provider) agentWorkflow(ctx workflow.Context, req converter.RawValue) (out converter.RawValue, err error) {
	info := workflow.GetInfo(ctx)
	// The handler changes the host's state, and never the workflow's.
	err = workflow.SetQueryHandler(ctx, reportQuery, func(report converter.RawValue) (converter.RawValue, error) {
		return p.hear(info.WorkflowExecution.ID, report)
	})
	if err != nil {
		return out, err
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:           p.cfg.Queue,
		StartToCloseTimeout: info.WorkflowExecutionTimeout,
		HeartbeatTimeout:    p.cfg.Lease,
		WaitForCancellation: true,
		RetryPolicy:         &sdk.RetryPolicy{MaximumAttempts: 1}, // the child decides
	})
	err = workflow.ExecuteActivity(ctx, runAgent, req).Get(ctx, &out)
	return out, err
}

func (p *Provider) describeWorkflow(ctx workflow.Context, req converter.RawValue) (out converter.RawValue, err error) {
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
