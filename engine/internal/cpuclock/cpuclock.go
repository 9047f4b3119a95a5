// Package cpuclock times a goroutine's work without counting the time for which
// the system had given its core to another thread.
package cpuclock

import "time"

var epoch = time.Now()

const brief = 100 * time.Microsecond

// A Stopwatch times one stretch of work at a time. The zero value is stopped.
type Stopwatch struct {
	running   bool
	wall, cpu time.Duration
}

// Start starts the stopwatch.
func (s *Stopwatch) Start() { *s = Stopwatch{true, time.Since(epoch), threadTime()} }

// Elapsed returns the wall time since Start. It is much cheaper than Stop.
func (s *Stopwatch) Elapsed() time.Duration { return time.Since(epoch) - s.wall }

// Stop returns the time worked since Start, or 0 if already stopped.
func (s *Stopwatch) Stop() time.Duration {
	if !s.running {
		return 0
	}
	s.running = false
	// Reading the thread's clock is a system call, and so short a stretch has hardly been interrupted.
	if wall := s.Elapsed(); wall < brief {
		return wall
	}
	cpu := threadTime() - s.cpu
	wall := s.Elapsed()
	if cpu <= 0 || cpu > wall { // no such clock, or the goroutine has moved to another thread
		return wall
	}
	return cpu
}
