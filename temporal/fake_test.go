package temporal

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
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
// run under fake time. It does the work of the server and of the two workflows.
type fakeServer struct {
	t               *testing.T
	agents, control chan *flow
	flows           sync.Map // by id
	down            atomic.Bool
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
		close(f.done)
	})
}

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
	f := &flow{id: options.ID, host: c, payload: args[0].(converter.RawValue), done: make(chan struct{})}
	if _, taken := c.server.flows.LoadOrStore(f.id, f); taken {
		return nil, serviceerror.NewWorkflowExecutionAlreadyStarted("the id is taken", "", "")
	}
	queue, timeout := c.server.agents, options.WorkflowExecutionTimeout
	if name == describeAgent {
		queue, timeout = c.server.control, c.provider.cfg.WorkerWait
	}
	time.AfterFunc(timeout, func() { f.fail(sdk.NewTimeoutError(0, nil)) })
	queue <- f
	return f, nil
}

func (c *conn) CancelWorkflow(_ context.Context, id, _ string) error {
	err := c.check()
	c.server.flow(id).cancelled.Store(err == nil)
	return err
}

func (c *conn) TerminateWorkflow(_ context.Context, id, _, _ string, _ ...any) error {
	err := c.check()
	if err == nil {
		c.server.flow(id).fail(&sdk.TerminatedError{})
	}
	return err
}

func (c *conn) RecordActivityHeartbeat(_ context.Context, token []byte, _ ...any) error {
	if err := c.check(); err != nil {
		return err
	}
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

func (c *conn) WorkflowService() workflowservice.WorkflowServiceClient { return namespaces{} }

// namespaces is a server that does not state its limits.
type namespaces struct {
	workflowservice.WorkflowServiceClient
}

func (namespaces) DescribeNamespace(context.Context, *workflowservice.DescribeNamespaceRequest, ...grpc.CallOption) (*workflowservice.DescribeNamespaceResponse, error) {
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
