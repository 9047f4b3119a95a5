package runs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/ralph"
)

// Request asks for one run: of a script, or of a Ralph loop if Loop is set. All
// of it is stored but its functions, which [Config.Prepare] supplies again.
type Request struct {
	// Request's Log and BeforeAgent are the manager's to set. Its OnEvent gets the events
	// of the whole run, and so first those of any earlier attempts.
	engine.Request
	Loop *Loop
	// Timeout, if positive, cancels the run so long after it was started or resumed. It
	// goes on counting when [Manager.Serve] recovers the run.
	Timeout time.Duration

	// ResumeFrom is an earlier run of the same tenant, whose answers may be reused.
	ResumeFrom string
	// Recover goes on with that run itself, under its own id, if it was interrupted
	// and its script and args are unchanged. Otherwise this is a new run, which retries it.
	Recover bool
	// OtherAgents says that someone has chosen other agents for a run that is recovered, and wants
	// their answers. Otherwise a call that had ended is never made again, even if a deploy has changed the model.
	OtherAgents bool
	// MustSurvive refuses a run that could not be recovered, since its script, args or
	// objective holds a key, which is never stored.
	MustSurvive bool

	// NoContent keeps only the run's record, so that it cannot be resumed.
	NoContent bool
	// Nested marks a run that a run's agent asked for. It is not listed or audited.
	Nested bool
	// Host is any JSON that the host wants back when the run is resumed.
	Host json.RawMessage
	// Tag is a short text of the host's, with no content in it, that stays in the run's [Record].
	Tag string

	// OnEntry is like OnEvent, but gets every entry of the log, without its Data.
	OnEntry func(engine.Entry)
	// OnEnd, if set, is called once the manager has let go of the run, however that came about.
	// If the store loses its lease and the run ends on another replica, it is told only that the run was interrupted.
	OnEnd func(Finished)

	deadline    time.Time // of its Timeout
	onlyRecover bool      // nobody asked for a retry, should the run have ended meanwhile
}

// Loop is what a Ralph loop has in place of a script.
type Loop struct {
	Objective string       `json:"objective"`
	MaxRounds *int         `json:"maxRounds,omitzero"`
	Config    ralph.Config `json:"-"`
}

// settings are the stored form of a request, less its script and args.
type settings struct {
	Dialect     engine.Dialect  `json:"dialect,omitzero"`
	Route       string          `json:"route,omitzero"`
	Limits      engine.Limits   `json:"limits,omitzero"`
	MaxAgents   *int            `json:"maxAgents,omitzero"`
	TokenBudget int64           `json:"tokenBudget,omitzero"`
	Timeout     time.Duration   `json:"timeout,omitzero"`
	Deadline    time.Time       `json:"deadline,omitzero"`
	Host        json.RawMessage `json:"host,omitzero"`
	Loop        *Loop           `json:"loop,omitzero"`
	Ask         bool            `json:"ask,omitzero"`
	// Shape is that of a loop and its workers. Its log replays under no other.
	Shape string `json:"shape,omitzero"`
	// From is how far the loop had come in the runs that this one retries.
	From ralph.Progress `json:"from,omitzero"`
	// Needs are the functions of the host's that the request had.
	Needs needs `json:"needs,omitzero"`
	// Struck says that the request held a key, and so is not stored as it was.
	Struck bool `json:"struck,omitzero"`
}

type needs struct {
	Workflows bool `json:"workflows,omitzero"`
	Functions bool `json:"functions,omitzero"`
	Check     bool `json:"check,omitzero"`
}

func (req *Request) needs() needs {
	return needs{req.Workflows != nil, len(req.Functions) > 0, req.Loop != nil && req.Loop.Config.Verify != nil}
}

func (m *Manager) settingsOf(req *Request, from ralph.Progress) settings {
	return settings{
		Dialect: req.Dialect, Route: req.Route, Limits: req.Limits, MaxAgents: req.MaxAgents, TokenBudget: req.TokenBudget,
		Timeout: req.Timeout, Deadline: req.deadline, Host: req.Host, Loop: req.Loop, Ask: req.Ask, Shape: m.shapeOf(req), From: from, Needs: req.needs(),
	}
}

func (m *Manager) shapeOf(req *Request) string {
	if req.Loop == nil {
		return ""
	}
	return req.Loop.Config.Shape(req.Loop.MaxRounds) + " " + m.eng.Identity(req.Route, req.Parent)
}

// fits reports whether a loop's stored log can be replayed for a request.
func (m *Manager) fits(stored *storedRequest, req *Request) bool {
	if req.Loop == nil || req.OtherAgents {
		return stored.Shape == m.shapeOf(req)
	}
	return stored.loopShape() == req.Loop.Config.Shape(req.Loop.MaxRounds)
}

// loopShape leaves out the identity of the agents.
func (s *storedRequest) loopShape() string {
	shape, _, _ := strings.Cut(s.Shape, " ")
	return shape
}

// entries returns the first entries of a run's log, whose meta is given.
func (req *Request) entries(id string, meta engine.Meta, s settings) []engine.Entry {
	now := time.Now()
	entries := []engine.Entry{{Event: engine.Event{Type: engine.EventStart, RunID: id, Time: now, Meta: &meta}, Options: jsontext.Marshal(s)}}
	if req.Loop == nil {
		entries = append(entries, engine.Entry{Event: engine.Event{Type: entryScript, Time: now}, Data: []byte(req.Script)})
	}
	if len(req.Args) > 0 {
		entries = append(entries, engine.Entry{Event: engine.Event{Type: entryArgs, Time: now}, Data: req.Args})
	}
	return entries
}

// A storedRequest is a request as its run's log has it.
type storedRequest struct {
	Request
	settings
}

var (
	errNoRequest = errors.New("it was stored by an earlier version, which kept no script or args; give those again, with its id to resume from")
	errStruck    = errors.New("its script, args or options held an API key, which was not stored; give them again, with its id to resume from")
)

// readRequest fails with errNoRequest or [ErrNoContent] if the log has none.
func (m *Manager) readRequest(ctx context.Context, rec Record) (stored storedRequest, err error) {
	if !rec.Resumable {
		return stored, ErrNoContent
	}
	entries, err := m.entries(ctx, rec.Key, RowFilter{Types: []engine.EventType{engine.EventStart, entryScript, entryArgs, entryResumed}, WithData: true})
	req, found := &stored.Request, false
	for _, e := range entries {
		switch {
		case e.Type == entryScript:
			req.Script = string(e.Data)
		case e.Type == entryArgs:
			req.Args = e.Data
		case e.Options != nil:
			if stored.settings, found = (settings{}), true; e.Meta != nil {
				req.Meta = *e.Meta
			}
			err = errors.Join(err, json.Unmarshal(e.Options, &stored.settings))
		}
	}
	if err == nil && !found {
		if rec, err = m.cfg.Store.Find(ctx, rec.Key); err == nil && rec.Resumable {
			err = errNoRequest
		}
		err = cmp.Or(err, ErrNoContent) // it was deleted just now
	}
	s := stored.settings
	req.Dialect, req.Route, req.Limits, req.MaxAgents, req.TokenBudget = s.Dialect, s.Route, s.Limits, s.MaxAgents, s.TokenBudget
	req.Timeout, req.deadline, req.Host, req.Loop, req.Ask = s.Timeout, s.Deadline, s.Host, s.Loop, s.Ask
	req.Parent, req.Nested, req.ResumeFrom, req.Recover = rec.Parent, rec.Unlisted, rec.RunID, true
	return stored, err
}

func (m *Manager) findRequest(ctx context.Context, tenant, id string) (storedRequest, error) {
	rec, err := m.find(ctx, tenant, id)
	if err != nil {
		return storedRequest{}, err
	}
	return m.readRequest(ctx, rec)
}

// Request returns what a run was started with, ready to be given its functions
// and started again: that recovers the run if it was interrupted, and otherwise retries it.
func (m *Manager) Request(ctx context.Context, tenant, id string) (Request, error) {
	stored, err := m.findRequest(ctx, tenant, id)
	if err == nil && stored.Struck {
		err = errStruck
	}
	return stored.Request, about("resume", id, err)
}

// difference says how req differs from the stored request, or gives "".
func (s *storedRequest) difference(req *Request) string {
	was := &s.Request
	switch {
	case was.Parent.Dir != req.Parent.Dir:
		return "it ran in another directory"
	case (was.Loop == nil) != (req.Loop == nil):
		return "only one of the two is a Ralph loop"
	case was.Loop != nil && was.Loop.Objective != req.Loop.Objective:
		return "it had another objective"
	case was.Script != req.Script || was.Dialect != req.Dialect:
		return "the script has changed, from its first calls on"
	case !bytes.Equal(was.Args, req.Args):
		return "it had other args"
	}
	return ""
}

// prepared gives a stored request its functions, and checks that it has all that it had.
func (m *Manager) prepared(stored storedRequest) (Request, error) {
	req := stored.Request
	if m.cfg.Prepare != nil && !m.cfg.Prepare(&req) {
		return req, errNotOurs
	}
	if stored.Struck {
		return req, errStruck
	}
	if !req.deadline.IsZero() { // the host may have another timeout by now
		req.deadline = req.deadline.Add(req.Timeout - stored.settings.Timeout)
	}
	switch had, has := stored.Needs, req.needs(); {
	case had.Check && !has.Check:
		return req, errors.New("its loop was started with a check, and this host has none")
	case had.Workflows && !has.Workflows, had.Functions && !has.Functions:
		return req, errors.New("it was started with saved workflows or functions of its own, and Config.Prepare must supply those again")
	}
	return req, nil
}

var errNotOurs = errors.New("this host does not take it up")
