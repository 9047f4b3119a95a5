package engine

import (
	"maps"
	"time"
)

// Tally is what is in use now.
type Tally struct {
	Runs   int // live
	Agents int // running
	// QueuedAgents wait for a slot of the tenant's or the engine's, not of their own run's.
	QueuedAgents int
	Memory       int64 // bytes charged
}

// Stats is a snapshot of an engine.
type Stats struct {
	Tally
	Tenants map[string]Tally // those with something in use
	// Cached is the bytes of parsed scripts that are kept for tenants' later runs. They
	// fit within the quotas beside Memory, and are dropped when a run needs the room.
	Cached int64

	// Totals since New. CPUTime and Usage are those of settled runs.
	Started, Overloaded int64
	Settled             map[StopReason]int64
	CPUTime             time.Duration
	Usage               Usage
}

type totals struct {
	started, overloaded int64
	settled             map[StopReason]int64
	cpu                 time.Duration
	usage               Usage
}

// Stats returns what the engine is doing and has done.
func (e *Engine) Stats() Stats {
	total, byTenant := e.pool.Tallies()
	s := Stats{Tally: Tally(total), Tenants: make(map[string]Tally, len(byTenant)), Cached: e.pool.Cached()}
	for name, tally := range byTenant {
		s.Tenants[name] = Tally(tally)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	t := &e.totals
	s.Started, s.Overloaded, s.Settled, s.CPUTime, s.Usage = t.started, t.overloaded, maps.Clone(t.settled), t.cpu, t.usage
	return s
}

func (e *Engine) count(update func(*totals)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	update(&e.totals)
}

func (t *totals) add(res *Result) {
	if t.settled == nil {
		t.settled = map[StopReason]int64{}
	}
	t.settled[res.StopReason]++
	t.cpu += res.CPUTime
	t.usage = t.usage.Add(res.Usage)
}
