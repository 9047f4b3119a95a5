package tool

import (
	"context"
	"encoding/json"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// Request reads the arguments of the workflow tool, or those of the ralph tool if
// they have an objective or a cap on rounds. It is for a host that takes them from
// a program, and starts the run itself with [runs.Manager.Start].
func (c Config) Request(ctx context.Context, arguments json.RawMessage) (req runs.Request, err error) {
	in, err := readInput(arguments)
	if err != nil {
		return req, err
	}
	j := &job{cfg: &c, in: in}
	var stored bool
	if in.has("objective") || in.has("maxRounds") {
		req, stored = j.readLoop()
		in.refuseUnknown()
		err = in.err()
	} else {
		req, stored, err = j.readWorkflow(ctx)
	}
	req.Parent, req.ResumeFrom = c.Parent, j.resumeFrom
	switch {
	case err != nil:
	case stored && !c.KeepsRuns():
		err = errNoStore
	case stored:
		req, err = c.Runner.Runs.Request(ctx, c.Parent.Tenant, j.resumeFrom)
	}
	switch {
	case err != nil:
	case j.rounds != nil && req.Loop == nil:
		err = engine.Errorf(engine.ErrInvalidArgument, "maxRounds is for a Ralph loop, and run %q is a workflow", req.ResumeFrom)
	case !j.prepare(&req):
		err = engine.Errorf(engine.ErrInvalidArgument, "run %q worked in another directory, and cannot go on here", req.ResumeFrom)
	}
	return req, err
}
