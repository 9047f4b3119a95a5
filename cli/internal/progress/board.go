package progress

import (
	"slices"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// A board is a run's status, which the live view reads while entries arrive.
type board struct {
	mu sync.Mutex
	runs.Status
}

func (b *board) apply(e engine.Entry) []engine.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Apply(&e)
}

// took returns how long a call that has ended ran for.
func (b *board) took(seq int) time.Duration {
	i, _ := slices.BinarySearchFunc(b.Calls, seq, func(c *runs.Call, seq int) int { return c.Seq - seq })
	return b.Calls[i].Ended.Sub(b.Calls[i].Started)
}
