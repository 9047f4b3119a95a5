package engine

import "encoding/json"

// A Journal keeps the answers of a run so that a later run can reuse them.
// The engine decides what matches; a journal only stores. Its methods are
// called concurrently, and not after [Run.Close] returns, unless a child was
// abandoned. Package journal keeps them in files.
type Journal interface {
	// Seed is the same for every run on this journal. It seeds Math.random.
	Seed() uint64
	// Lookup returns the answer stored under key and its position in the order
	// of appends, or a nil answer if there is none.
	Lookup(key string) (answer json.RawMessage, position int, err error)
	// Append stores an answer, byte for byte, before the script sees it. An
	// error is logged and noted in the result, and the run goes on unrecorded.
	Append(key string, answer json.RawMessage) error
}
