package temporal

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"

	"github.com/corral-run/corral/engine"
)

// A fakeServer joins real providers to real workers in memory, so that tests can
// run under fake time. It does the work of the server and of the workflows.
type fakeServer struct {
	t               *testing.T
	agents, control chan *flow
	flows           sync.Map // by id
	down            atomic.Bool
	actions         atomic.Int64 // heartbeats and queries
	tasks           sync.WaitGroup
}

// A flow is one workflow with its activity.
type flow struct {
	client.WorkflowRun
	id        string
	host      *conn
	payload   converter.RawValue
	cancelled atomic.Bool
	heartbeat *time.Timer // set when a worker takes it

	mu      sync.Mutex
	events  []*historypb.HistoryEvent
	changed chan struct{} // closed and replaced at each event

	once  sync.Once
	done  chan struct{}
	reply converter.RawValue
	err   error
}

func (f *flow) close(reply converter.RawValue, err error) {
	f.once.Do(func() {
		if f.reply = reply; err != nil {
			f.err = errors.Join(&sdk.WorkflowExecutionError{}, err)
		}
		switch {
		case err == nil:
			f.add(enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED, func(e *historypb.HistoryEvent) {
				e.Attributes = &historypb.HistoryEvent_ActivityTaskCompletedEventAttributes{ActivityTaskCompletedEventAttributes: &historypb.ActivityTaskCompletedEventAttributes{
					Result: &commonpb.Payloads{Payloads: []*commonpb.Payload{reply.Payload()}},
				}}
			})
		case sdk.IsTerminatedError(err):
			f.add(enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, nil)
		default:
			f.add(enumspb.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT, nil)
		}
		close(f.done)
	})
}

func (f *flow) add(kind enumspb.EventType, fill func(*historypb.HistoryEvent)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	e := &historypb.HistoryEvent{EventId: int64(len(f.events) + 1), EventType: kind}
	if fill != nil {
		fill(e)
	}
	f.events = append(f.events, e)
	close(f.changed)
	f.changed = make(chan struct{})
}

// A reader follows a flow's history.
type reader struct {
	ctx  context.Context
	conn *conn
	id   string
	read int
	next *historypb.HistoryEvent
	err  error
}

func (r *reader) HasNext() bool {
	for r.err == nil {
		f, err := r.conn.find(r.id)
		if r.err = cmp.Or(err, r.ctx.Err()); r.err != nil {
			return true
		}
		open := f.open()
		f.mu.Lock()
		events, changed := f.events[r.read:], f.changed
		f.mu.Unlock()
		if len(events) > 0 {
			r.next, r.read = events[0], r.read+1
			return true
		}
		if !open {
			break
		}
		select {
		case <-changed:
		case <-f.done:
		case <-r.ctx.Done():
		}
	}
	return false
}

func (r *reader) Next() (*historypb.HistoryEvent, error) { return r.next, r.err }

func (f *flow) fail(err error) { f.close(converter.RawValue{}, err) }

func (f *flow) open() bool {
	select {
	case <-f.done:
		return false
	default:
		return true
	}
}

func (f *flow) GetID() string { return f.id }

func (f *flow) Get(ctx context.Context, reply any) error {
	if f.host.missWake.Swap(false) {
		sleep(ctx, 20*time.Second)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-f.done:
	}
	if err := f.host.check(); err != nil {
		return err
	}
	*reply.(*converter.RawValue) = f.reply
	return f.err
}

func newServer(t *testing.T) *fakeServer {
	s := &fakeServer{t: t, agents: make(chan *flow, 1000), control: make(chan *flow, 1000)}
	t.Cleanup(s.tasks.Wait)
	return s
}

func (s *fakeServer) flow(id string) *flow {
	f, _ := s.flows.Load(id)
	return f.(*flow)
}

func (s *fakeServer) openFlows() (open []*flow) {
	for _, f := range s.flows.Range {
		if f.(*flow).open() {
			open = append(open, f.(*flow))
		}
	}
	return open
}

// A conn is one process's client. Cutting it is, to the others, that process's death.
type conn struct {
	client.Client
	server   *fakeServer
	provider *Provider
	cut      atomic.Bool
	// loseReplies is how many reports reach the host without the worker hearing back.
	loseReplies atomic.Int64
	// stalled is a workflow whose reports go unanswered.
	stalled atomic.Value
	// missWake makes the next wait for a result sleep through it.
	missWake atomic.Bool
}

func (c *conn) check() error {
	if c.cut.Load() || c.server.down.Load() {
		return serviceerror.NewUnavailable("connection refused")
	}
	return nil
}

func (c *conn) ExecuteWorkflow(_ context.Context, options client.StartWorkflowOptions, name any, args ...any) (client.WorkflowRun, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	f := &flow{id: options.ID, host: c, payload: args[0].(converter.RawValue), changed: make(chan struct{}), done: make(chan struct{})}
	if _, taken := c.server.flows.LoadOrStore(f.id, f); taken {
		return nil, serviceerror.NewWorkflowExecutionAlreadyStarted("the id is taken", "", "")
	}
	queue, timeout := c.server.agents, options.WorkflowExecutionTimeout
	if name == describeAgent {
		queue, timeout = c.server.control, c.provider.cfg.WorkerWait
	}
	time.AfterFunc(timeout, func() { f.fail(sdk.NewTimeoutError(0, nil)) })
	if name != takeOverAgent {
		queue <- f
	}
	return f, nil
}

func (c *conn) find(id string) (*flow, error) {
	f, ok := c.server.flows.Load(id)
	if !ok {
		return nil, cmp.Or[error](c.check(), serviceerror.NewNotFound("no such workflow"))
	}
	return f.(*flow), c.check()
}

func (c *conn) GetWorkflowHistory(ctx context.Context, id, _ string, _ bool, _ enumspb.HistoryEventFilterType) client.HistoryEventIterator {
	return &reader{ctx: ctx, conn: c, id: id}
}

func (c *conn) SignalWorkflow(_ context.Context, id, _, name string, _ any) error {
	f, err := c.find(id)
	if err == nil && !f.open() {
		err = serviceerror.NewNotFound("the workflow has closed")
	}
	if err == nil {
		f.add(enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED, func(e *historypb.HistoryEvent) {
			e.Attributes = &historypb.HistoryEvent_WorkflowExecutionSignaledEventAttributes{
				WorkflowExecutionSignaledEventAttributes: &historypb.WorkflowExecutionSignaledEventAttributes{SignalName: name},
			}
		})
	}
	return err
}

func (c *conn) CancelWorkflow(_ context.Context, id, _ string) error {
	f, err := c.find(id)
	if err == nil {
		f.cancelled.Store(true)
		f.add(enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED, nil)
	}
	return err
}

func (c *conn) TerminateWorkflow(_ context.Context, id, _, _ string, _ ...any) error {
	f, err := c.find(id)
	if err == nil {
		f.fail(&sdk.TerminatedError{})
	}
	return err
}

func (c *conn) RecordActivityHeartbeat(_ context.Context, token []byte, _ ...any) error {
	if err := c.check(); err != nil {
		return err
	}
	c.server.actions.Add(1)
	f := c.server.flow(string(token))
	f.heartbeat.Reset(f.host.provider.cfg.Lease)
	switch {
	case !f.open():
		return serviceerror.NewNotFound("the workflow has closed")
	case f.cancelled.Load():
		return sdk.NewCanceledError()
	}
	return nil
}

func (c *conn) QueryWorkflow(_ context.Context, id, _, _ string, args ...any) (converter.EncodedValue, error) {
	c.server.actions.Add(1)
	host := c.server.flow(id).host
	if err := errors.Join(c.check(), host.check()); err != nil {
		return nil, err
	}
	if c.stalled.Load() == id {
		return nil, context.DeadlineExceeded
	}
	reply, err := host.provider.hear(id, args[0].(converter.RawValue))
	if c.loseReplies.Add(-1) >= 0 {
		return nil, context.DeadlineExceeded
	}
	payloads, _ := converter.GetDefaultDataConverter().ToPayloads(reply)
	return client.NewValue(payloads), err
}

func (c *conn) WorkflowService() workflowservice.WorkflowServiceClient { return service{conn: c} }

// service is a server that does not state its limits.
type service struct {
	workflowservice.WorkflowServiceClient
	conn *conn
}

func (s service) SignalWorkflowExecution(_ context.Context, req *workflowservice.SignalWorkflowExecutionRequest, _ ...grpc.CallOption) (*workflowservice.SignalWorkflowExecutionResponse, error) {
	f, err := s.conn.find(req.GetWorkflowExecution().GetWorkflowId())
	if err == nil {
		f.close(converter.NewRawValue(req.GetInput().GetPayloads()[0]), nil)
	}
	return nil, err
}

func (service) DescribeNamespace(context.Context, *workflowservice.DescribeNamespaceRequest, ...grpc.CallOption) (*workflowservice.DescribeNamespaceResponse, error) {
	return &workflowservice.DescribeNamespaceResponse{}, nil
}

type testHost struct {
	*Provider
	*conn
}

func (s *fakeServer) tryHost(cfg Config) (testHost, error) {
	c := &conn{server: s}
	cfg.Queue = "queue"
	p, err := newProvider(c, cfg)
	require.NoError(s.t, err)
	c.provider = p
	p.namespace.Store(new("default"))
	s.t.Cleanup(func() { _ = p.Close() })
	return testHost{p, c}, p.meetFleet(s.t.Context())
}

func (s *fakeServer) host() testHost {
	h, err := s.tryHost(Config{})
	require.NoError(s.t, err)
	return h
}

type testWorker struct {
	*Worker
	*conn
}

func newWorker(t *testing.T, c client.Client, cfg WorkerConfig) *Worker {
	cfg.Queue, cfg.Dir, cfg.Logger = "queue", "/worker", slog.New(slog.DiscardHandler)
	w, err := NewWorker(c, cfg)
	require.NoError(t, err)
	t.Cleanup(w.Halt)
	return w
}

func (s *fakeServer) worker(cfg WorkerConfig) testWorker {
	c := &conn{server: s}
	w := testWorker{newWorker(s.t, c, cfg), c}
	s.tasks.Go(func() {
		w.poll(s.control, func(f *flow) converter.RawValue { return encode(w.describe(s.t.Context(), activity.Info{}, f.payload)) })
	})
	for range w.cfg.Concurrency {
		s.tasks.Go(func() {
			w.poll(s.agents, func(f *flow) converter.RawValue {
				lease := f.host.provider.cfg.Lease
				f.heartbeat = time.AfterFunc(lease, func() { f.fail(sdk.NewHeartbeatTimeoutError()) })
				task := activity.Info{TaskToken: []byte(f.id), WorkflowExecution: workflow.Execution{ID: f.id}, HeartbeatTimeout: lease}
				return w.serve(context.Background(), task, f.payload)
			})
		})
	}
	return w
}

func (w testWorker) poll(queue chan *flow, serve func(*flow) converter.RawValue) {
	for {
		select {
		case <-w.life.Done():
			return
		case f := <-queue:
			if w.check() != nil || w.life.Err() != nil || w.draining.Load() {
				queue <- f
				sleep(w.life, retryPause)
			} else if f.open() {
				if reply := serve(f); w.check() == nil {
					f.close(reply, nil)
				}
			}
		}
	}
}

// A pending is a call that has been made, with all that it has reported.
type pending struct {
	cancel context.CancelFunc
	done   chan struct{}

	usage         engine.Usage
	models        []engine.Usage
	notes         []string
	result        engine.AgentResult
	startErr, err error
}

func (h testHost) call(req engine.AgentRequest) *pending { return h.callWithin(0, req) }

// callWithin cancels the call when it has used its budget, as an engine does.
func (h testHost) callWithin(budget int64, req engine.AgentRequest) *pending {
	ctx, cancel := context.WithCancel(context.Background())
	c := &pending{cancel: cancel, done: make(chan struct{})}
	req.OnNote = func(note string) { c.notes = append(c.notes, note) }
	req.OnUsage = func(u engine.Usage) {
		c.models = engine.AddByModel(c.models, u)
		if c.usage = c.usage.Add(u); budget > 0 && c.usage.Total() >= budget {
			cancel()
		}
	}
	go func() {
		defer close(c.done)
		child, err := h.Start(ctx, req)
		if c.startErr = err; err == nil {
			defer child.Close()
			c.result, c.err = child.Wait()
		}
	}()
	return c
}

func (c *pending) wait() *pending {
	<-c.done
	return c
}
