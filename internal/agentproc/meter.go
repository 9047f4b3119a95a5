package agentproc

import "github.com/corral-run/corral/engine"

// A Meter reports usage once, though a program tells of it twice: call by call,
// and again as a total that may include calls it kept quiet about.
type Meter struct {
	Report   func(engine.Usage)
	reported engine.Usage
}

// Add reports more usage.
func (m *Meter) Add(u engine.Usage) { m.Reach(m.reported.Add(u)) }

// Reach reports what is still missing from a total.
func (m *Meter) Reach(total engine.Usage) {
	missing := engine.Usage{
		InputTokens:  max(0, total.InputTokens-m.reported.InputTokens),
		OutputTokens: max(0, total.OutputTokens-m.reported.OutputTokens),
	}
	if missing != (engine.Usage{}) {
		m.reported = m.reported.Add(missing)
		m.Report(missing)
	}
}

// Reported is the sum so far.
func (m *Meter) Reported() engine.Usage { return m.reported }
