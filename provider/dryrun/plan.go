package dryrun

import "slices"

// A Plan is what a rehearsal asked for. Real answers may lead to more or less.
type Plan struct {
	Agents int `json:"agents"`
	// Peak is the most agents that ran at once, within the run's limit.
	Peak int `json:"peakConcurrency"`
	// Phases are in the order of their first agents.
	Phases []PhasePlan `json:"phases"`
}

// A PhasePlan is the part of a [Plan] in one phase.
type PhasePlan struct {
	// Title is the script's text, and empty for agents outside any phase.
	Title  string `json:"title"`
	Agents int    `json:"agents"`
	Peak   int    `json:"peakConcurrency"`
}

// Plan returns the plan of the provider's latest run.
func (p *Provider) Plan() Plan {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil {
		return Plan{Phases: []PhasePlan{}}
	}
	plan := p.latest.plan
	plan.Phases = slices.Clone(plan.Phases)
	return plan
}
