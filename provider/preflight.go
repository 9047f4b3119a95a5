package provider

import "github.com/corral-run/corral/engine"

// A Preflighter is a provider that can judge a request without running it.
type Preflighter interface {
	// Preflight returns the error that Start would refuse req with. It notes,
	// with [engine.AgentRequest.Note], what the child would have to do without.
	// It calls no model.
	Preflight(req engine.AgentRequest) error
}

// Preflight judges req as p would. A provider that is no [Preflighter] has no objection.
func Preflight(p engine.Provider, req engine.AgentRequest) error {
	if judge, ok := p.(Preflighter); ok {
		return judge.Preflight(req)
	}
	return nil
}
