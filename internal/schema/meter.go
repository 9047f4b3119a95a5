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
	bytesPerStep = 16 // when text is only scanned
	pollSteps    = 1 << 12
)

// A meter counts work. Once it has stopped, results mean nothing, and callers
// unwind as quickly as they can.
type meter struct {
	poll     func() error // an error stops the work
	left     int64
	nextPoll int64
	stopped  error
}

func pollOf(ctx context.Context) func() error {
	return func() error { return context.Cause(ctx) }
}

func newMeter(poll func() error, inputBytes int) *meter {
	steps := baseSteps + stepsPerByte*int64(inputBytes)
	return &meter{poll: poll, left: steps, nextPoll: steps}
}

// spend reports whether work may go on.
func (m *meter) spend(steps int) bool {
	m.left -= int64(steps)
	if m.left < m.nextPoll && m.stopped == nil {
		m.nextPoll = max(m.left-pollSteps, 0)
		if m.stopped = m.poll(); m.stopped == nil && m.left < 0 {
			m.stopped = ErrTooCostly
		}
	}
	return m.stopped == nil
}

// scan charges for one pass over v.
func (m *meter) scan(v value) bool { return m.spend(1 + len(v)/bytesPerStep + numberSteps(v)) }

// numberSteps is for the numbers that package strconv reads a thousand times
// more slowly than others: those with many digits or a huge exponent.
func numberSteps(v value) (steps int) {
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
