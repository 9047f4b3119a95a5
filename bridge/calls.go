package bridge

import (
	"math"
	"time"

	"github.com/corral-run/corral/quickjs"
)

// The calls that a script waits for. Each returns the id of its answer.

func (r request) agent() (int64, error) {
	prompt, err := r.name(r.b, "agent()", "prompt")
	if err != nil {
		return 0, err
	}
	// The host bounds each option. This leaves room for one of the largest size.
	options, err := r.optionalJSON("agent() options", quickjs.JSONOptions{Limit: 2 * r.cfg.OutputBytes, UndefinedDepth: r.undefinedDepth(1), Lossy: r.cfg.DropUndefined})
	if err != nil {
		return 0, err
	}
	id, err := r.host.Agent(integer(r.c), prompt, options)
	return int64(id), err
}

func (r request) workflow() (int64, error) {
	name, err := r.name(r.b, "workflow()", "name")
	if err != nil {
		return 0, err
	}
	args, err := r.optionalJSON("workflow() args", quickjs.JSONOptions{Limit: r.cfg.OutputBytes, UndefinedDepth: r.undefinedDepth(0)})
	if err != nil {
		return 0, err
	}
	id, err := r.host.Workflow(name, args)
	return int64(id), err
}

func (r request) function() (int64, error) {
	input, err := r.optionalJSON("input of a function", quickjs.JSONOptions{Limit: r.cfg.OutputBytes, UndefinedDepth: r.undefinedDepth(1)})
	if err != nil {
		return 0, err
	}
	id, err := r.host.Function(integer(r.b), input)
	return int64(id), err
}

func (r request) ask() (int64, error) {
	text, err := r.name(r.b, "ask()", "question")
	if err != nil {
		return 0, err
	}
	options, err := r.optionalJSON("ask() options", quickjs.JSONOptions{Limit: r.cfg.OutputBytes, UndefinedDepth: r.undefinedDepth(1)})
	if err != nil {
		return 0, err
	}
	id, err := r.host.Ask(text, options)
	return int64(id), err
}

func (r request) setTimer() (int64, error) {
	ms, _ := r.a.Number()
	if ms > math.MaxInt32 { // Node would fire it at once, which nobody means
		return 0, faultf(codeInvalidArgument, "setTimeout() takes a delay of at most %d ms, which is about 24 days", math.MaxInt32)
	}
	var delay time.Duration
	if ms > 0 { // and so not NaN
		delay = time.Duration(ms) * time.Millisecond
	}
	id, err := r.host.SetTimer(delay)
	return int64(id), err
}
