package engine

import "errors"

// A nesting is a workflow() call that has yet to be resolved.
type nesting struct {
	id   int
	name string
	args []byte
}

// unitCost is what is kept of a workflow() call until the run ends.
const unitCost = 128

func (r *Run) admitNesting(name string, args []byte) (int, error) {
	if !r.rules.Composable {
		return 0, errors.New("the guest called workflow(), which its dialect lacks")
	}
	if r.workflows == nil {
		return 0, Errorf(ErrInvalidArgument, "workflow() cannot find %.80q: there are no saved workflows here", name)
	}
	// Resolving is the host's work, and free, so the calls are capped as agents are.
	if r.nested == r.limits.MaxAgents {
		return 0, Errorf(ErrAgentCap, "this run has used all of its %d workflow() calls", r.limits.MaxAgents)
	}
	if err := r.charge(unitCost + len(name) + len(args)); err != nil {
		return 0, err
	}
	r.nested++
	r.nestings = append(r.nestings, nesting{-r.nested, name, args}) // agents have the positive ids
	return -r.nested, nil
}

// nest starts the next workflow that was called. It does so before any answer is
// delivered, so that how long the host takes cannot change the order of calls.
func (r *Run) nest() error {
	n := shift(&r.nestings)
	defer r.refund(len(n.args))
	var w Workflow
	err := r.await("the workflow resolver", func() (err error) {
		if w, err = r.workflows(r.ctx, n.name); err != nil {
			return err
		}
		return checkSource(w.Script, r.limits)
	})
	if err == nil {
		if err := r.charge(len(w.Script)); err != nil { // its unit keeps it
			return err
		}
	}
	return r.meter.stretch(func() error {
		if err != nil {
			fault, ok := errors.AsType[*Error](err)
			if !ok || !fault.Code.catchable() {
				fault = &Error{Code: ErrInvalidArgument, Message: err.Error()}
			}
			return r.reject(n.id, Errorf(fault.Code, "workflow() cannot run %.80q: %s", n.name, clip(fault.Message)))
		}
		r.units = append(r.units, unit{name: n.name, source: w.Script, phase: r.units[0].phase})
		return r.script.Nest(n.id, len(r.units)-1, w.Script, n.args)
	})
}
