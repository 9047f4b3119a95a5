package runs

import (
	"fmt"
	"time"

	"github.com/corral-run/corral/engine"
)

// An attempt is counted as it begins, since a host that dies can count nothing. The
// methods here move that count or take it back. Their callers hold the writer's lock.

// These keep a run that brings its host down from doing so for ever. A host that has outlived the
// start of an attempt most likely died of something else, so such a run is given many more.
const (
	maxFruitless = 5
	maxCutShort  = 50
)

// settlingTime is how long the start of an attempt lasts.
var settlingTime = time.Second

var errFruitless = fmt.Errorf("it was stopped %d times or more in a row before any call had ended", maxFruitless)

func fruitless() *engine.Error {
	return engine.Errorf(engine.ErrInterrupted, "the run was given up: %v; resuming it starts a new run, with its answers", errFruitless)
}

// progressed clears the counts.
func (w *writer) progressed() { w.rec.Fruitless, w.rec.CutShort, w.began = 0, 0, time.Time{} }

// settle moves the count of an attempt whose start is over. One that has met a usage limit keeps
// it, so that a run is not loaded for ever only to meet the limit again.
func (w *writer) settle() {
	if w.closed || w.began.IsZero() || time.Since(w.began) < settlingTime || w.status.PausedUntil.After(w.began) {
		return
	}
	w.rec.Fruitless, w.rec.CutShort, w.began = 0, w.rec.CutShort+1, time.Time{}
	w.flushSoon()
}

// handOver takes back the count of an attempt whose host has lived to let go of it.
func (w *writer) handOver() {
	if w.began.IsZero() {
		w.rec.CutShort = max(w.rec.CutShort-1, 0)
	} else {
		w.rec.Fruitless = max(w.rec.Fruitless-1, 0)
	}
}
