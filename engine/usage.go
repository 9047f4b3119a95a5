package engine

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// Usage is what model calls have cost.
type Usage struct {
	// InputTokens includes what was read from or written to a cache.
	InputTokens  int64 `json:"inputTokens"`
	OutputTokens int64 `json:"outputTokens"`
	// CachedTokens is the part of InputTokens that was read from a cache.
	CachedTokens int64 `json:"cachedTokens,omitzero"`
	// Cost is zero where nobody knows the price.
	Cost Money `json:"costUsd,omitzero"`
	// Model is empty if it is unknown, and in a sum over several models.
	Model string `json:"model,omitzero"`
}

// Total is what a token budget counts.
func (u Usage) Total() int64 { return u.InputTokens + u.OutputTokens }

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	switch {
	case u == Usage{}:
		return v
	case v == Usage{}:
		return u
	case u.Model != v.Model:
		u.Model = ""
	}
	u.InputTokens += v.InputTokens
	u.OutputTokens += v.OutputTokens
	u.CachedTokens += v.CachedTokens
	u.Cost += v.Cost
	return u
}

// AddByModel adds to a list that has one entry for each model, in the order of
// their names. Past 64 models, further ones count as unknown.
func AddByModel(list []Usage, more ...Usage) []Usage {
	const maxModels = 64
	for _, u := range more {
		i, found := slices.BinarySearchFunc(list, u.Model, func(other Usage, model string) int { return cmp.Compare(other.Model, model) })
		switch {
		case found:
			list[i] = list[i].Add(u)
		case len(list) >= maxModels && u.Model != "":
			u.Model = ""
			list = AddByModel(list, u)
		case u != Usage{}:
			list = slices.Insert(list, i, u)
		}
	}
	return list
}

// Beyond returns what u has more than earlier. It turns a running total into
// the part that has yet to be reported.
func (u Usage) Beyond(earlier Usage) Usage {
	more := Usage{
		InputTokens:  excess(u.InputTokens, earlier.InputTokens),
		OutputTokens: excess(u.OutputTokens, earlier.OutputTokens),
		CachedTokens: excess(u.CachedTokens, earlier.CachedTokens),
		Cost:         excess(u.Cost, earlier.Cost),
	}
	if more != (Usage{}) {
		more.Model = u.Model
	}
	return more
}

func excess[N ~int64](a, b N) N { return max(a, b) - b }

// bounded keeps a provider's figures small enough that no sum of them overflows.
func (u Usage) bounded() Usage {
	const most, maxModelBytes = 1 << 40, 200
	return Usage{
		InputTokens:  min(max(u.InputTokens, 0), most),
		OutputTokens: min(max(u.OutputTokens, 0), most),
		CachedTokens: min(max(u.CachedTokens, 0), most),
		Cost:         min(max(u.Cost, 0), most),
		Model:        clipTo(u.Model, maxModelBytes),
	}
}

// Money is an amount in billionths of a US dollar, so that sums are exact. In
// JSON it is a number of dollars.
type Money int64

const dollar = 1e9

// Dollars returns the amount that is nearest to so many US dollars.
func Dollars(amount float64) Money { return Money(math.Round(amount * dollar)) }

// Dollars returns m in US dollars.
func (m Money) Dollars() float64 { return float64(m) / dollar }

// String gives m for people to read, as in $1.25 or $0.0031.
func (m Money) String() string {
	if 0 < m && m < dollar/10 {
		return "$" + strconv.FormatFloat(max(m.Dollars(), 0.0001), 'f', 4, 64)
	}
	return "$" + strconv.FormatFloat(m.Dollars(), 'f', 2, 64)
}

// MarshalJSON implements [encoding/json.Marshaler].
func (m Money) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, m.Dollars(), 'f', -1, 64), nil
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (m *Money) UnmarshalJSON(text []byte) error {
	amount, err := strconv.ParseFloat(string(text), 64)
	*m = Dollars(amount)
	return err
}
