package engine

import (
	"strconv"
	"sync/atomic"

	"github.com/corral-run/corral/internal/fair"
	"github.com/corral-run/corral/internal/schema"
)

// An agentCall is one agent() call.
type agentCall struct {
	call
	request AgentRequest
	schema  *schema.Schema
	slot    *fair.Ticket
	vacated atomic.Bool

	// Under the run's lock.
	setbacks   setbacks
	transcript transcriptSize
}

// Agent implements [bridge.Host].
func (g *guest) Agent(unit int, prompt string, options []byte) (int, error) {
	if unit < 0 || unit >= len(g.units) {
		return 0, errNoSuchUnit
	}
	r := g.run
	c := &agentCall{request: AgentRequest{RunID: r.id, Parent: r.parent, Prompt: prompt, Options: options}}
	c.kind, c.work, c.phase = KindAgent, c, g.units[unit].phase
	if err := g.readOptions(c); err != nil {
		return 0, g.forScript(err)
	}
	if !c.labelled {
		c.label = defaultLabel(prompt)
	}
	if c.request.Label = c.label; c.phase != nil {
		c.request.Phase = *c.phase
	}
	if err := r.route.declared.Check(c.request); err != nil {
		return 0, g.forScript(err)
	}
	return g.admit(&c.call, len(prompt)+2*len(options)) // the options are held twice: as written, and as fields
}

// terms asks the provider what would answer. Stored runs hold these hashes, so
// they must stay the same for the same call.
func (c *agentCall) terms(r *Run) (t terms) {
	req := c.request
	req.Seq = c.seq
	var identity string
	readOnly := r.route.declared.ReadOnly
	err := r.contain("the provider", func() (err error) {
		identity, err = r.route.identify(req)
		if confiner, ok := r.route.Provider.(Confiner); ok && !readOnly {
			readOnly = confiner.ReadOnly(req)
		}
		return err
	})
	if err != nil {
		t.refusal = r.providerFault(r.ctx, ErrAgentStart, err).fault
	}
	t.question = digest(identity, req.Parent.Dir, req.Prompt, string(req.Schema), req.Effort, req.AgentType, strconv.FormatBool(req.Worktree))
	if len(req.DisallowedTools) > 0 || req.CommandClamp != nil {
		t.question = digest(t.question, digest(req.DisallowedTools...), digest(req.CommandClamp...))
	}
	if t.writes = !readOnly; readOnly {
		t.reuse = whileNothingWrites
	}
	return t
}

// hasTerms reports whether the provider has a say in its calls' terms.
func (r *route) hasTerms() bool {
	_, identifies := r.Provider.(Identifier)
	_, confines := r.Provider.(Confiner)
	return identifies || confines
}

func (r *route) identify(req AgentRequest) (string, error) {
	if identifier, ok := r.Provider.(Identifier); ok {
		return identifier.Identify(req)
	}
	return digest(r.name, req.Provider, req.Model), nil
}

func (c *agentCall) describe(e *Entry) {
	e.Data, e.Options = []byte(c.request.Prompt), c.request.Options
}

func (c *agentCall) start(r *Run) { r.slots.hold(c) }

func (c *agentCall) deliver(g *guest, a *answer) error {
	switch {
	case a.Failure != "" && g.run.throwsFailures:
		return g.script.Throw(c.seq, "("+string(a.Failure)+"): "+a.Message)
	case a.Failure != "":
		return g.script.ResolveJSON(c.seq, []byte("null"))
	case a.Value != nil:
		return g.script.ResolveJSON(c.seq, a.Value)
	}
	return g.script.ResolveText(c.seq, a.Text)
}

// publish announces an agent that has started.
func (r *Run) publish(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil || c.concluded {
		return
	}
	c.published = true
	if r.started == nil {
		r.started = map[int]*call{}
	}
	r.started[c.seq] = c
	if r.events.send != nil || r.log != nil {
		r.reportStart(c)
	}
}

// reportStart is apart for the sake of the stack, as [Run.recordOutcome] is.
//
//go:noinline
func (r *Run) reportStart(c *call) {
	start := c.event(EventAgentStart)
	if r.emit(start, 0); r.log != nil && (c.recorded == nil || !c.recorded.own) {
		r.record(record{Entry: c.entry(start)})
	}
}
