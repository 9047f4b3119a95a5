package main

import (
	"runtime"
	"runtime/debug"
	"time"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/engine"
)

// timeWithNoSpare parks a run before each one that it times, to take the memory
// that the one before left. They are too few for the engine to suspend any.
func (h *host) timeWithNoSpare(t trial.Trial) ([]float64, error) {
	const mostParked = 256
	var parked []*engine.Run
	parkMore := func(count int) error {
		for range count {
			run, err := park(h.eng, request(workload("parked"), nil))
			if err != nil {
				return err
			}
			parked = append(parked, run)
		}
		return nil
	}
	return trial.Sample(t.Seconds, func() (time.Duration, error) {
		spare := 1
		if len(parked) >= mostParked {
			for _, run := range parked {
				run.Close()
			}
			parked, spare = nil, 16+4*runtime.GOMAXPROCS(0) // no fewer than the sandbox keeps
		}
		if err := parkMore(spare); err != nil {
			return 0, err
		}
		time.Sleep(100 * time.Microsecond) // for the last of them to fall idle
		return t.Cycle(h.subject())
	})
}

// weighParked gives the resident memory that each parked run adds, once the
// collector has returned what is free. The first runs are left out, as they also
// fill what the engine keeps for all.
func (h *host) weighParked(t trial.Trial) ([]float64, error) {
	if t.Kind == suspended {
		defer h.eng.Hold("another tenant", room.Memory/4)() // so that memory is wanted
	}
	const first, counted = 20, 100
	var resident [2]float64
	for i, count := range []int{first, counted} {
		for range count {
			if _, err := park(h.eng, request(t.Text(), []byte(t.Args))); err != nil {
				return nil, err
			}
		}
		time.Sleep(500 * time.Millisecond) // for the last of them to be suspended
		debug.FreeOSMemory()
		var err error
		if resident[i], err = trial.ResidentKiB(); err != nil {
			return nil, err
		}
	}
	return []float64{(resident[1] - resident[0]) / counted}, nil
}
