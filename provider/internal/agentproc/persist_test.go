package agentproc_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

// runs is a provider whose program ends in each of these ways in turn.
type runs struct {
	engine.Provider
	readOnly        bool
	ends            []pt.Outcome
	started, closed int
}

func (r *runs) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return agentproc.Persist(ctx, req, r.readOnly, func(context.Context) (engine.Child, error) {
		if r.started == len(r.ends) {
			return nil, errNoMore
		}
		r.started++
		return r, nil
	})
}

func (r *runs) Wait() (engine.AgentResult, error) {
	end := r.ends[r.started-1]
	return end.AgentResult, end.Err
}

func (r *runs) Close() error {
	r.closed++
	return nil
}

var (
	errNoMore = errors.New("no more runs")
	limit     = engine.UsageLimit{Message: "slow down"}

	limited  = pt.Outcome{Err: limit}
	empty    = pt.Outcome{AgentResult: engine.Failed(engine.ReasonEmpty, "")}
	failed   = pt.Outcome{AgentResult: engine.Failed(engine.ReasonError, "")}
	answered = pt.Outcome{AgentResult: engine.AgentResult{Text: "yes"}}
)

func TestPersist(t *testing.T) {
	for name, c := range map[string]struct {
		runs
		want  pt.Outcome
		waits int
	}{
		"limits":                  {runs{ends: []pt.Outcome{limited, limited, answered}}, answered, 2},
		"a limit, then empty":     {runs{readOnly: true, ends: []pt.Outcome{limited, empty, answered}}, answered, 1},
		"empty twice":             {runs{readOnly: true, ends: []pt.Outcome{empty, limited, empty}}, empty, 1},
		"empty, and it can write": {runs{ends: []pt.Outcome{empty}}, empty, 0},
		"another failure":         {runs{readOnly: true, ends: []pt.Outcome{failed}}, failed, 0},
		"no second start":         {runs{ends: []pt.Outcome{limited}}, pt.Outcome{Err: errNoMore}, 1},
	} {
		out := pt.Call(t, &c.runs, pt.In(""))
		assert.Len(t, out.Limits, c.waits, name)
		out.Limits = nil
		assert.Equal(t, c.want, out, name)
		assert.Equal(t, len(c.ends), c.started, name)
		assert.Equal(t, c.started, c.closed, name)
	}
}

func TestClosingEndsAWait(t *testing.T) {
	waiting, closed := make(chan struct{}), make(chan error)
	r := &runs{ends: []pt.Outcome{limited, answered}}
	child, err := r.Start(t.Context(), engine.AgentRequest{OnLimit: func(ctx context.Context, _ engine.UsageLimit) error {
		close(waiting)
		<-ctx.Done()
		return ctx.Err()
	}})
	require.NoError(t, err)
	go func() {
		<-waiting
		closed <- child.Close()
	}()
	_, err = child.Wait()
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, <-closed)
	assert.Equal(t, [2]int{1, 1}, [2]int{r.started, r.closed})
}
