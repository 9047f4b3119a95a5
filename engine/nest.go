package engine

import (
	"errors"
	"io/fs"

	"github.com/corral-run/corral/internal/wtf8"
)

// A workflowCall is one workflow() call. Its outcome is the workflow's source,
// which then runs in the caller's guest.
type workflowCall struct {
	call
	name string
	args []byte
}

// Workflow implements [bridge.Host].
func (g *guest) Workflow(name string, args []byte) (int, error) {
	switch r := g.run; {
	case !r.rules.Composable:
		return 0, errors.New("the guest called workflow(), which its dialect lacks")
	case r.workflows == nil && !r.replay.recovered:
		return 0, g.catchable(Errorf(ErrInvalidArgument, "workflow() cannot find %.80q: %v", name, errNoWorkflows))
	}
	c := &workflowCall{name: name, args: args}
	c.kind, c.work, c.label, c.labelled, c.phase = KindWorkflow, c, clipTo(name, 200), true, g.units[0].phase
	return g.admit(&c.call, len(name)+len(args))
}

var errNoWorkflows = errors.New("there are no saved workflows here")

// terms let a retry see a workflow that has been edited.
func (c *workflowCall) terms(*Run) terms {
	return terms{question: digest("workflow", c.name, string(c.args)), reuse: never}
}

func (c *workflowCall) describe(e *Entry) { e.Data = c.args }

func (c *workflowCall) start(r *Run) { r.nestings = append(r.nestings, c) }

// nest starts the next workflow that was called. It does so before any other
// answer is delivered, so that how long the host takes cannot change the order of calls.
func (r *Run) nest() error {
	c := shift(&r.nestings)
	if c.recorded == nil {
		r.conclude(&c.call, c.resolve(r))
	} else if err := r.concludeAsRecorded(&c.call); err != nil {
		return err
	}
	return r.deliverNext(&c.call)
}

func (c *workflowCall) resolve(r *Run) answer {
	var w Workflow
	err := r.await("the workflow resolver", func() (err error) {
		if r.workflows == nil {
			return errNoWorkflows
		}
		if w, err = r.workflows(r.ctx, c.name); err != nil {
			return err
		}
		return checkSource(w.Script, r.limits)
	})
	if err == nil {
		return answer{AgentResult: AgentResult{Text: w.Script}}
	}
	fault, ok := errors.AsType[*Error](err)
	if !ok || !fault.Code.catchable() {
		fault = &Error{Code: ErrInvalidArgument, Message: err.Error()}
	}
	fault = Errorf(fault.Code, "workflow() cannot run %.80q: %s", c.name, clip(fault.Message))
	if errors.Is(err, fs.ErrNotExist) {
		fault.Cause = fs.ErrNotExist
	}
	return answer{fault: fault}
}

func (c *workflowCall) deliver(g *guest, a *answer) error {
	source := a.Text
	if a.Value != nil {
		source = wtf8.Unquote(string(a.Value))
	}
	c.charged -= min(len(source), c.charged) // its unit keeps the source, and so the charge
	g.units = append(g.units, unit{name: c.name, source: source, phase: g.units[0].phase})
	return g.script.Nest(c.seq, len(g.units)-1, source, c.args)
}
