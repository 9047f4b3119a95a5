package provider

import (
	"cmp"

	"github.com/corral-run/corral/engine"
)

// Price is what a model costs, in US dollars for a million tokens.
type Price struct {
	Input, Output float64
	// Cached is for input that was read from a cache. The default is Input.
	Cached float64
}

// Of returns what u costs at this price.
func (p Price) Of(u engine.Usage) engine.Money {
	cached := min(u.CachedTokens, u.InputTokens)
	perMillion := float64(u.InputTokens-cached)*p.Input + float64(cached)*cmp.Or(p.Cached, p.Input) + float64(u.OutputTokens)*p.Output
	return engine.Dollars(perMillion / 1e6)
}
