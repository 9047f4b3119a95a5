package schema

import (
	"context"
	"strconv"
	"strings"
)

// A step is some tens of nanoseconds of work.
const (
	baseSteps    = 1 << 20
	stepsPerByte = 32 // of input; ordinary schemas use less than one
	// BytesPerStep is for text that is only scanned.
	BytesPerStep = 16
	pollSteps    = 1 << 12
)

// A Meter counts work. Once it has stopped, results mean nothing, and callers
// unwind as quickly as they can.
type Meter struct {
	poll     func() error // an error stops the work
	left     int64
	nextPoll int64
	Stopped  error // why, once it has
}

func pollOf(ctx context.Context) func() error {
	return func() error { return context.Cause(ctx) }
}

// NewMeter allows the work that suits so many bytes of input, until ctx ends.
func NewMeter(ctx context.Context, inputBytes int) *Meter { return newMeter(pollOf(ctx), inputBytes) }

func newMeter(poll func() error, inputBytes int) *Meter {
	steps := baseSteps + stepsPerByte*int64(inputBytes)
	return &Meter{poll: poll, left: steps, nextPoll: steps}
}

// Spend reports whether work may go on.
func (m *Meter) Spend(steps int) bool {
	m.left -= int64(steps)
	if m.left < m.nextPoll && m.Stopped == nil {
		m.nextPoll = max(m.left-pollSteps, 0)
		if m.Stopped = m.poll(); m.Stopped == nil && m.left < 0 {
			m.Stopped = ErrTooCostly
		}
	}
	return m.Stopped == nil
}

// scan charges for one pass over v.
func (m *Meter) scan(v Value) bool { return m.Spend(1 + len(v)/BytesPerStep + numberSteps(v)) }

// numberSteps is for the numbers that package strconv reads a thousand times
// more slowly than others: those with many digits or a huge exponent.
func numberSteps(v Value) (steps int) {
	if len(v) < len("1e308") || v[0] != '-' && (v[0] < '0' || v[0] > '9') {
		return 0
	}
	if len(v) > 19 {
		steps = 8 * min(len(v), 1000)
	}
	if e := strings.IndexAny(string(v), "eE"); e >= 0 {
		if exponent, _ := strconv.Atoi(string(v[e+1:])); exponent < -290 || exponent > 290 {
			steps += 1000
		}
	}
	return steps
}
