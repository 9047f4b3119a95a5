package engine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A parkingLot is an engine whose agents all answer when it is opened.
type parkingLot struct {
	*Engine
	t    *testing.T
	open chan struct{}
	runs []*Run
}

func inParkingLot(t *testing.T, cfg Config, test func(*testing.T, *parkingLot)) {
	synctest.Test(t, func(t *testing.T) {
		lot := &parkingLot{t: t, open: make(chan struct{})}
		cfg.Providers = map[string]Provider{"test": ProviderFunc(func(context.Context, AgentRequest) (AgentResult, error) {
			<-lot.open
			return AgentResult{Text: "answer"}, nil
		})}
		var err error
		lot.Engine, err = New(cfg)
		require.NoError(t, err)
		defer func() {
			close(lot.open)
			for _, r := range lot.runs {
				require.Equal(t, `"kept answer"`, string(r.Wait().Value), r.Wait().Err)
				r.Close()
			}
		}()
		test(t, lot)
	})
}

// park runs a prelude, and returns when the run is waiting for its agent.
func (lot *parkingLot) park(prelude string) *Run {
	r, err := lot.Start(context.Background(), Request{
		Meta: Meta{Name: "test", Description: "a test"}, Parent: Parent{ID: "parent"},
		Script: prelude + "; const mine = ['kept']; mine.push(await agent('p')); return mine.join(' ')",
	})
	require.NoError(lot.t, err)
	lot.runs = append(lot.runs, r)
	synctest.Wait()
	return r
}

func (lot *parkingLot) awakeAfter(wait time.Duration) (awake []*Run) {
	time.Sleep(wait)
	synctest.Wait()
	for _, r := range lot.runs {
		r.mu.Lock() // which the owner takes before it next looks at its script
		if !r.guest.idle.suspended {
			awake = append(awake, r)
		}
		r.mu.Unlock()
	}
	return awake
}

func TestARunIsSuspendedAfterALongWait(t *testing.T) {
	inParkingLot(t, Config{}, func(t *testing.T, lot *parkingLot) {
		lot.park("")
		require.Len(t, lot.awakeAfter(longWait-time.Second), 1)
		require.Empty(t, lot.awakeAfter(time.Second))
	})
}

func TestRunsAreSuspendedOnceMemoryIsWanted(t *testing.T) {
	inParkingLot(t, Config{Quota: Quota{Memory: 256 << 20}}, func(t *testing.T, lot *parkingLot) {
		for range 20 {
			lot.park("")
		}
		require.Len(t, lot.awakeAfter(time.Second), 20)
		lot.park("const hoard = new Uint8Array(16 << 20)")
		lot.park("")
		latest := lot.park("")
		awake := lot.awakeAfter(time.Second)
		require.Equal(t, []*Run{latest}, awake)
	})
}

func TestSuspendingFreesNoQuota(t *testing.T) {
	inParkingLot(t, Config{TenantQuota: Quota{Memory: 40 << 20}}, func(t *testing.T, lot *parkingLot) {
		for range 5 { // the stacks of any two would not fit together
			lot.park("const f = (n) => n && 1 + f(n - 1); f(1000)")
		}
		charged := lot.Stats().Memory
		require.Len(t, lot.awakeAfter(0), 5)
		require.Empty(t, lot.awakeAfter(longWait))
		require.Equal(t, charged, lot.Stats().Memory)
	})
}

func TestADroppedValueIsRefundedAsTheWaitBegins(t *testing.T) {
	inParkingLot(t, Config{}, func(t *testing.T, lot *parkingLot) {
		lot.park("'word and more '.repeat(250000).replace(/o/g, '0')")
		charged := lot.Stats().Memory
		require.Less(t, charged, int64(512<<10))
		require.Empty(t, lot.awakeAfter(longWait))
		require.Equal(t, charged, lot.Stats().Memory)
	})
}

func TestGarbageIsCollectedBeforeSuspending(t *testing.T) {
	inParkingLot(t, Config{}, func(t *testing.T, lot *parkingLot) {
		lot.park("const weak = (() => { const o = {text: 'x'.repeat(1e6)}; return new WeakRef(o.o = o) })();" +
			"await agent('p'); if (weak.deref()) return 'garbage'")
		require.Empty(t, lot.awakeAfter(longWait))
	})
}

func TestWhatAHostHoldsMakesMemoryWanted(t *testing.T) {
	inParkingLot(t, Config{Quota: Quota{Memory: 64 << 20}}, func(t *testing.T, lot *parkingLot) {
		lot.park("")
		require.Len(t, lot.awakeAfter(time.Second), 1)
		defer lot.Hold("another", 8<<20)()
		require.Empty(t, lot.awakeAfter(time.Second))
	})
}
