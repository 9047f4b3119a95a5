package main

import (
	"context"
	"sync"
	"time"

	"github.com/corral-run/corral/bench/internal/trial"
	"github.com/corral-run/corral/engine"
)

// A sleeper notes the process's processor time as each of its sleeps begins.
type sleeper struct {
	mu          sync.Mutex
	first, last time.Duration
	sleeps      int
}

func (s *sleeper) sleep() {
	s.mu.Lock()
	if s.last = processorTime(); s.sleeps == 0 {
		s.first = s.last
	}
	s.sleeps++
	s.mu.Unlock()
	time.Sleep(4 * time.Millisecond)
}

// sample gives the mean processor time from one sleep to the next, in each round of them.
func (s *sleeper) sample(t trial.Trial, round func() error) ([]float64, error) {
	if processorTime() == 0 {
		return nil, nil
	}
	return trial.Sample(t.Seconds, func() (time.Duration, error) {
		s.sleeps = 0
		if err := round(); err != nil {
			return 0, err
		}
		return (s.last - s.first) / time.Duration(s.sleeps-1), nil
	})
}

func timeSlowAgents(t trial.Trial) ([]float64, error) {
	var s sleeper
	h, err := openHost(t, func(ctx context.Context, req engine.AgentRequest) (engine.AgentResult, error) {
		s.sleep()
		return instant(ctx, req)
	})
	if err != nil {
		return nil, err
	}
	defer h.close()
	return s.sample(t, func() error { return h.round(t) })
}

// timeSleep gives the part of a slow agent's cost that is Go's and the system's.
func timeSleep(t trial.Trial) ([]float64, error) {
	var s sleeper
	return s.sample(t, func() error {
		for range 50 {
			s.sleep()
		}
		return nil
	})
}
