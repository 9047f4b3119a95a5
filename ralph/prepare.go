package ralph

import (
	"encoding/json"
	"errors"

	"github.com/corral-run/corral/engine"
)

// Progress is how far a loop has come.
type Progress struct {
	Rounds int     `json:"rounds"`
	Report *Report `json:"report"`
}

// After returns the progress once a worker has given an answer.
func (p Progress) After(Config, json.RawMessage) Progress { return p }

// A Loop is a Ralph loop as one engine run.
type Loop struct{ Request engine.Request }

// Prepare checks a request, and returns its loop.
func Prepare(*engine.Engine, Config, Request) (*Loop, error) { return nil, errors.ErrUnsupported }

// Result reads the result of the loop's run.
func (*Loop) Result(res engine.Result) Result { return Result{Result: res} }
