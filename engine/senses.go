package engine

import "time"

// Readings are what a script saw in one turn of the two things that change by
// themselves. Replaying them makes it take the same path again.
type Readings struct {
	Clock []Reading `json:"clock,omitzero"` // milliseconds since 1970
	Spent []Reading `json:"spent,omitzero"` // tokens
}

// A Reading is a value, and how many times in a row it was read.
type Reading [2]int64

// A sense gives the readings of an earlier attempt, and live ones once those have
// run out. So a loop that waits for the clock ends just where it did before.
type sense struct {
	recorded []Reading
	used     int64 // of the first of those
	seen     []Reading
	live     bool // some of those were not recorded
	bounds
}

// bounds outlast a turn.
type bounds struct {
	floor   int64 // the last live reading
	highest int64 // of all
}

// read never goes back from a live reading, though a retry mixes those with old ones.
func (s *sense) read(live func() int64) int64 {
	var value int64
	if len(s.recorded) == 0 {
		s.floor, s.live = max(s.floor, s.highest, live()), true
		value = s.floor
	} else {
		value = max(s.floor, s.recorded[0][0])
		if s.used++; s.used >= s.recorded[0][1] {
			s.recorded, s.used = s.recorded[1:], 0
		}
	}
	s.highest = max(s.highest, value)
	if n := len(s.seen); n > 0 && s.seen[n-1][0] == value {
		s.seen[n-1][1]++
	} else {
		s.seen = append(s.seen, Reading{value, 1})
	}
	return value
}

type senses struct {
	clock, spent sense
	logged       bool          // this turn's recorded readings are in the run's own log
	skipped      time.Duration // by timers that did not wait
	said         []record      // since this turn's first live reading
}

func (s *senses) begin(recorded Readings, logged bool) {
	s.clock = sense{recorded: recorded.Clock, bounds: s.clock.bounds}
	s.spent = sense{recorded: recorded.Spent, bounds: s.spent.bounds}
	s.logged = logged
}

func (g *guest) recordReadings(occasion string) {
	s := &g.senses
	if s.clock.live || s.spent.live || !s.logged && s.clock.seen != nil {
		g.run.record(record{Entry: Entry{Event: Event{Type: EntryReadings}, Key: occasion, Readings: Readings{s.clock.seen, s.spent.seen}}})
	}
	for _, said := range s.said {
		g.run.record(said)
	}
	s.said = nil
}

// recordSaid keeps a line out of the log until the readings that it may quote are in.
func (g *guest) recordSaid(said record) {
	if s := &g.senses; s.clock.live || s.spent.live {
		s.said = append(s.said, said)
	} else {
		g.run.record(said)
	}
}

// Now implements [bridge.Host].
func (g *guest) Now() int64 {
	now := func() int64 { return time.Now().Add(g.senses.skipped).UnixMilli() }
	if g.run.log == nil {
		return now()
	}
	return g.senses.clock.read(now)
}

// Spent implements [bridge.Host].
func (g *guest) Spent() int64 {
	if g.run.log == nil {
		return g.run.spent()
	}
	return g.senses.spent.read(g.run.spent)
}
