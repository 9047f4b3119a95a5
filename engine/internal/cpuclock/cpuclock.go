// Package cpuclock times a goroutine's work without counting the time for which
// the system had given its core to another thread.
package cpuclock

import "time"

var epoch = time.Now()

const (
	// brief is a stretch so short that it has hardly been interrupted, and can be timed
	// by the wall clock. Reading the thread's clock is a system call.
	brief = 100 * time.Microsecond
	// After a brief stretch, the next is expected to be brief too, and that clock is not
	// read as it starts. If it is long after all, the process may have been stopped
	// meanwhile, so it counts for no more than this.
	longestGuess = 100 * time.Millisecond
)

// A Stopwatch times one stretch of work at a time. The zero value is stopped.
type Stopwatch struct {
	running, wasBrief bool
	wall, cpu         time.Duration
}

// Start starts the stopwatch.
func (s *Stopwatch) Start() {
	if s.running, s.wall = true, time.Since(epoch); !s.wasBrief {
		s.cpu = threadTime()
	}
}

// Elapsed returns the wall time since Start. It is much cheaper than Stop.
func (s *Stopwatch) Elapsed() time.Duration { return time.Since(epoch) - s.wall }

// Stop returns the time worked since Start, or 0 if already stopped.
func (s *Stopwatch) Stop() time.Duration {
	if !s.running {
		return 0
	}
	wall, guessing := s.Elapsed(), s.wasBrief
	s.running, s.wasBrief = false, wall < brief
	if guessing || wall < brief {
		return min(wall, longestGuess)
	}
	cpu := threadTime() - s.cpu
	if wall = s.Elapsed(); cpu <= 0 || cpu > wall { // no such clock, or the goroutine has moved to another thread
		return wall
	}
	return cpu
}
