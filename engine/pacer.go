package engine

import (
	"runtime"
	"time"

	"github.com/corral-run/corral/internal/fair"
	"github.com/corral-run/corral/internal/schema"
)

// lastChance is how long the check of an answer may go on once its run has
// ended, so that what was paid for can still be recorded.
const lastChance = 50 * time.Millisecond

// A pacer makes the host's long work for a run take turns on the cores, as the
// run's script does. Work that fits in one slice never queues.
type pacer struct {
	run         *Run
	core        *fair.Ticket
	began, turn time.Time
}

func newPacer(r *Run) pacer {
	now := time.Now()
	return pacer{run: r, began: now, turn: now}
}

func (p *pacer) poll() error {
	used := time.Since(p.turn)
	if used < slice {
		return nil
	}
	var err error
	if runtime.Gosched(); p.core == nil {
		p.core = p.run.account.Core()
		err = p.core.Wait(p.run.ctx)
	} else if err = p.run.ctx.Err(); err == nil {
		err = p.core.Yield(p.run.ctx, int64(used))
	}
	if p.turn = time.Now(); p.turn.Sub(p.began) < lastChance {
		return nil
	}
	return err
}

func (p *pacer) stop() {
	if p.core != nil {
		p.core.Release(int64(time.Since(p.turn)))
	}
}

// validate checks a value against a schema, in turn with other runs' work.
func (r *Run) validate(s *schema.Schema, value []byte) error {
	pace := newPacer(r)
	defer pace.stop()
	return s.ValidatePolling(value, pace.poll)
}
