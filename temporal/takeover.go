package temporal

import (
	"context"
	"errors"
	"iter"
	"strings"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/corral-run/corral/engine"
)

// An agent's workflow runs only on the host that started it, so it stands still once
// that host has gone. But the server still adds to its history, which anyone may read.
// A host that takes the agent over starts a workflow of its own to receive reports,
// signals the old one to tell the worker so, and reads the outcome from the history.

// errLeft ends the wait for an agent that is to go on without this host.
var errLeft = errors.New("the agent was left for its run's next attempt")

// errVanished says that an agent which was taken over will have no outcome.
var errVanished = errors.New("the agent was lost or stopped")

// StartRecoverable implements [engine.Recoverer]. The agent goes on for
// [Config.HostWait] without a host, and its answer is kept for as long as the server keeps its workflow.
func (p *Provider) StartRecoverable(ctx context.Context, req engine.AgentRequest, rec engine.Recovery) (engine.Child, error) {
	return p.start(ctx, req, rec)
}

// Abandon implements [engine.Recoverer].
func (p *Provider) Abandon(kept string) {
	if h, ok := readHandle(kept); ok {
		terminate(p.life, p.client, string(h.Workflow), "its run has ended")
	}
}

func (h handle) String() string { return strings.TrimSpace(string(encode(h).Payload().GetData())) }

// readHandle reports false for one that is missing, or in a newer format. The agent then starts afresh.
func readHandle(kept string) (handle, bool) {
	h, err := decode[handle](payloadOf(kept))
	return h, err == nil && h.Workflow != "" && h.Claim != ""
}

// takeOver waits for the outcome of an agent that an earlier attempt of the run started.
func (a *attempt) takeOver(ctx context.Context, own client.WorkflowRun) (reply converter.RawValue, err error) {
	p := a.child.provider
	var result *commonpb.Payloads
	err = persevere(ctx, func() (err error) {
		// The name says it all, so the worker needs no codec to read it.
		err = p.client.SignalWorkflow(ctx, a.agentID, "", takeOverSignal+a.id, nil)
		if err == nil || isNotFound(err) { // one that has closed still has its history
			result, err = awaitActivity(ctx, p.client, a.agentID)
		}
		return err
	})
	if isNotFound(err) || errors.Is(err, errVanished) {
		terminate(ctx, p.client, a.id, "there was no agent to take over")
		return reply, errVanished
	}
	if err == nil {
		// A client does not lend its codec, so the result is decoded by passing it through our workflow.
		err = persevere(ctx, func() error {
			_, err := p.client.WorkflowService().SignalWorkflowExecution(ctx, &workflowservice.SignalWorkflowExecutionRequest{
				Namespace: *p.namespace.Load(), WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: a.id}, SignalName: outcomeSignal, Input: result,
			})
			return err
		})
	}
	if err != nil && !isNotFound(err) {
		return reply, p.withdraw(ctx, a.id, err)
	}
	return p.collect(ctx, own)
}

// awaitActivity returns the result of a workflow's activity, as the server holds it.
func awaitActivity(ctx context.Context, c client.Client, id string) (*commonpb.Payloads, error) {
	for event, err := range history(ctx, c, id, "") {
		switch kind := event.GetEventType(); {
		case err != nil:
			return nil, err
		case kind == enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
			return event.GetActivityTaskCompletedEventAttributes().GetResult(), nil
		case kind == enumspb.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT, kind == enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED, kind == enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCELED:
			return nil, errVanished
		}
	}
	return nil, errVanished
}

// history yields a workflow's events as they happen, until it closes or there is an error.
func history(ctx context.Context, c client.Client, id, runID string) iter.Seq2[*historypb.HistoryEvent, error] {
	return func(yield func(*historypb.HistoryEvent, error) bool) {
		events := c.GetWorkflowHistory(ctx, id, runID, true, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			if !yield(events.Next()) {
				return
			}
		}
	}
}

func isNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}
