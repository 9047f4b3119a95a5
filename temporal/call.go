package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"
	"google.golang.org/grpc/codes"
)

// pack encodes a request that the server will accept.
func (p *Provider) pack(message request) (converter.RawValue, error) {
	payload := encode(message)
	if size, limit := sizeOf(payload), p.fleet.PayloadBytes; size > limit {
		return payload, fmt.Errorf("the prompt and options take %d bytes, and Temporal's payload limit leaves room for %d; send less, or name a file for the agent to read", size, limit)
	}
	return payload, nil
}

// launch starts a workflow, which the server ends after timeout should the host
// die. The end of wanted stops the retries but not a request in flight, whose
// workflow might then start after it had been withdrawn.
func (p *Provider) launch(ctx, wanted context.Context, id, name string, payload converter.RawValue, timeout time.Duration) (run client.WorkflowRun, err error) {
	options := client.StartWorkflowOptions{
		ID: id, TaskQueue: p.host, WorkflowExecutionTimeout: timeout, EnableEagerStart: true,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, // so a retry finds the first
	}
	err = persevere(wanted, func() (err error) {
		run, err = p.client.ExecuteWorkflow(ctx, options, name, payload)
		return err
	})
	if err != nil {
		return nil, p.withdraw(wanted, id, err)
	}
	return run, nil
}

// collect waits for a workflow's result. It leaves none open, unless it is told to.
func (p *Provider) collect(ctx context.Context, run client.WorkflowRun) (reply converter.RawValue, err error) {
	err = persevere(ctx, func() error { return get(ctx, run, &reply) })
	if err != nil && errors.Is(context.Cause(ctx), errLeft) {
		return reply, errLeft
	}
	if err != nil && !hasClosed(err) {
		err = p.withdraw(ctx, run.GetID(), err)
	}
	return reply, err
}

// get asks afresh now and then. A busy server can fail to wake a long poll, and
// then holds the result back until the poll expires, 20 seconds on.
func get(ctx context.Context, run client.WorkflowRun, reply *converter.RawValue) error {
	for patience := time.Second; ; patience = min(2*patience, 8*time.Second) {
		poll, cancel := context.WithCancel(ctx) // with no deadline, which the server would act on
		timer := time.AfterFunc(patience, cancel)
		err := run.Get(poll, reply)
		inTime := timer.Stop()
		cancel()
		if err == nil || inTime || hasClosed(err) {
			return err
		}
	}
}

// withdraw terminates a workflow that may be open after err, and returns the cause.
func (p *Provider) withdraw(ctx context.Context, id string, err error) error {
	cause := context.Cause(ctx)
	if cause == nil {
		cause = serverFault(err)
	}
	terminate(ctx, p.client, id, "its host gave it up")
	return cause
}

// terminate only tidies up: if it fails, the lease and the timeout still apply.
func terminate(ctx context.Context, c client.Client, id, reason string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = c.TerminateWorkflow(ctx, id, "", reason)
}

func serverFault(err error) error { return unusable("the Temporal server: %w", err) }

// hasClosed reports whether err is how a workflow ended, rather than a failure to find out.
func hasClosed(err error) bool {
	_, ok := errors.AsType[*sdk.WorkflowExecutionError](err)
	return ok
}

func missedHeartbeat(err error) bool {
	timeout, ok := errors.AsType[*sdk.TimeoutError](err)
	return ok && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_HEARTBEAT
}

const retryPause = 200 * time.Millisecond

// persevere repeats a request while the server is away or busy, until ctx ends.
func persevere(ctx context.Context, request func() error) error {
	passing := []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Canceled}
	for {
		err := request()
		if hasClosed(err) || !slices.Contains(passing, serviceerror.ToStatus(err).Code()) || !sleep(ctx, retryPause) {
			return err
		}
	}
}

// stopIdle stops an SDK worker that has nothing left to do. It does not wait out
// the ten seconds that the SDK spends on a server that does not answer.
func stopIdle(stop func()) {
	stopped, done := context.WithCancel(context.Background())
	go func() {
		defer done()
		stop()
	}()
	sleep(stopped, 2*time.Second)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
