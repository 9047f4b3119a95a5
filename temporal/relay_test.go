package temporal

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
)

func newEnvironment(t *testing.T) *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	p, err := newProvider(nil, Config{Queue: "queue"})
	require.NoError(t, err)
	p.register(env)
	return env
}

func TestAgentWorkflowNeverRetries(t *testing.T) {
	env := newEnvironment(t)
	var tasks []activity.Info
	env.RegisterActivityWithOptions(func(ctx context.Context, _ converter.RawValue) error {
		tasks = append(tasks, activity.GetInfo(ctx))
		return errors.New("the worker broke")
	}, activity.RegisterOptions{Name: runAgent})
	env.ExecuteWorkflow(runAgent, encode(request{}))

	require.ErrorContains(t, env.GetWorkflowError(), "the worker broke")
	require.Len(t, tasks, 1)
	assert.Equal(t, "queue", tasks[0].TaskQueue)
	assert.Equal(t, defaultLease, tasks[0].HeartbeatTimeout)

	value, err := env.QueryWorkflow(reportQuery, encode(progress{Claim: "late"}))
	require.NoError(t, err)
	var reply envelope[verdict]
	require.NoError(t, value.Get(&reply))
	assert.Equal(t, envelope[verdict]{wireVersion, verdict{Away: true}}, reply)
}

func TestDescribeWorkflowReachesAWorker(t *testing.T) {
	env := newEnvironment(t)
	newWorker(t, &conn{}, WorkerConfig{Provider: declaring{echo, everything}}).register(env, env)
	var queue string
	env.SetOnActivityStartedListener(func(task *activity.Info, _ context.Context, _ converter.EncodedValues) { queue = task.TaskQueue })
	env.ExecuteWorkflow(describeAgent, encode(request{}))

	var reply converter.RawValue
	require.NoError(t, env.GetWorkflowResult(&reply))
	d, err := decode[description](reply)
	require.NoError(t, err)
	assert.Equal(t, capabilities(everything), d.Capabilities)
	assert.Equal(t, "queue/control", queue)
}
