package sandbox

import "slices"

// memory backs a guest's linear memory. What lies beyond its length is zero.
type memory struct {
	bytes  []byte
	mapped bool // reserved from the system at its full size; otherwise on the Go heap
}

// hugeFrom is the size from which a memory may be backed by huge pages. A large
// heap then takes far fewer faults, and a small one never pays for a huge page.
const hugeFrom = 4 << 20

// footprint is how much of a memory can be resident.
func footprint(size int64) int64 {
	if size > hugeFrom {
		return size + hugePage
	}
	return size
}

// reserveMemory is a variable so that tests can refuse, as a system may.
var reserveMemory = reserve

func newMemory(maxSize int) *memory {
	if mapping, err := reserveMemory(maxSize); err == nil {
		return &memory{bytes: mapping[:0], mapped: true}
	}
	return &memory{}
}

func (m *memory) fits(maxSize int) bool { return !m.mapped || maxSize <= cap(m.bytes) }

func (m *memory) resize(size int) {
	if m.mapped {
		willGrow(m.bytes, size)
	} else if size > cap(m.bytes) {
		m.bytes = append(m.bytes, make([]byte, size-len(m.bytes))...)
	}
	m.bytes = m.bytes[:size]
}

// truncate shortens the memory to a whole number of pages, and gives the rest back where it can.
func (m *memory) truncate(size int) {
	switch rest := m.bytes[size:]; {
	case !m.mapped:
		m.bytes = slices.Clone(m.bytes[:size])
	case len(rest) > 0 && !discard(rest):
		clear(rest)
	}
	m.bytes = m.bytes[:size]
}

// dropBehind serves one who reads a memory for the last time, and has got to an address.
// Once that is well past what has been dropped, it drops more, and returns how far.
func (m *memory) dropBehind(dropped, read int) int {
	const step = 4 << 20
	if !m.mapped || read-dropped < step {
		return dropped
	}
	discard(m.bytes[dropped:read])
	return read
}

func (m *memory) free() {
	if m.mapped {
		unreserve(m.bytes[:cap(m.bytes)])
	}
	m.bytes = nil
}
