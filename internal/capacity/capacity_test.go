package capacity

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTheBudgetFitsTheLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		descriptors, tasks := rapid.IntRange(56, unlimited).Draw(t, "descriptors"), rapid.IntRange(64, unlimited).Draw(t, "tasks")
		b := divide(descriptors, tasks+runtime.GOMAXPROCS(0))
		planned := b.Agents*agentDescriptors + b.BusyConnections + b.IdleConnections + b.UnknownConnections
		assert.LessOrEqual(t, planned+ownDescriptors, descriptors)
		assert.LessOrEqual(t, b.Commands*commandTasks+ownThreads, tasks)
	})
	assert.Equal(t, Budget{2, 2, 2, 2, 2}, divide(-5, -5))
}

func TestThreadsAreStocked(t *testing.T) {
	stockThreads(-1)
	stockThreads(40)
	assert.GreaterOrEqual(t, pprof.Lookup("threadcreate").Count(), 40)
}

// withRoomForTwo leaves each of two tenants one place.
func withRoomForTwo(t *testing.T) {
	original, small := shared, newGates(divide(0, 0))
	shared = func() *gates { return small }
	t.Cleanup(func() { shared = original })
}

func started() error { return nil }

func TestAnAgentNeverWaitsForItself(t *testing.T) {
	withRoomForTwo(t)
	ctx, release, err := Reserve(t.Context())
	require.NoError(t, err)
	defer release()
	for range 5 {
		release, err := Spawn(ctx, started)
		require.NoError(t, err)
		defer release()
	}
}

func TestATenantWaitsForItsOwnAgentsOnly(t *testing.T) {
	withRoomForTwo(t)
	first, endFirst := context.WithCancel(t.Context())
	first = WithAgent(first, "hog", nil)
	release, err := Spawn(first, started)
	require.NoError(t, err)
	release() // it keeps its place between commands

	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("enough")
	_, err = Spawn(WithAgent(ctx, "hog", func() func() { cancel(cause); return func() {} }), started)
	assert.Equal(t, cause, err)

	other, err := Spawn(WithAgent(t.Context(), "modest", nil), started)
	require.NoError(t, err)
	other()

	release, err = Spawn(first, started)
	require.NoError(t, err)
	release()

	waited := false
	second, err := Spawn(WithAgent(t.Context(), "hog", func() func() { endFirst(); return func() { waited = true } }), started)
	require.NoError(t, err)
	assert.True(t, waited)
	second()
}

func TestAnAgentWithAReservationGivesUpEachCommandsPlace(t *testing.T) {
	withRoomForTwo(t)
	ctx, release, err := Reserve(WithAgent(t.Context(), "", nil))
	require.NoError(t, err)
	defer release()
	exited, err := Spawn(ctx, started)
	require.NoError(t, err)
	exited()
	assert.False(t, agentOf(ctx).command.inUse())
}

func TestAFailedStartFreesItsPlace(t *testing.T) {
	withRoomForTwo(t)
	for range 3 {
		_, err := Spawn(t.Context(), func() error { return errors.ErrUnsupported })
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	}
}
