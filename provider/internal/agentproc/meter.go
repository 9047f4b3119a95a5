package agentproc

import "github.com/corral-run/corral/engine"

// A Meter reports usage once, though a program tells of it twice: call by call,
// and again as a total that may include calls it kept quiet about.
type Meter struct {
	Report   func(engine.Usage)
	reported engine.Usage
}

// Add reports more usage.
func (m *Meter) Add(u engine.Usage) {
	if u != (engine.Usage{}) {
		m.reported = m.reported.Add(u)
		m.Report(u)
	}
}

// Reach reports what is still missing from a total.
func (m *Meter) Reach(total engine.Usage) { m.Add(total.Beyond(m.reported)) }

// Reported is the sum so far.
func (m *Meter) Reported() engine.Usage { return m.reported }
