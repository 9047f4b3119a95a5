package ralph

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"strings"
	"sync/atomic"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/wtf8"
)

//go:embed loop.js
var source string

// script adds the top-level return, which would keep the file from being type-checked.
var script = source + "return play()"

var meta = engine.Meta{Name: "ralph", Description: "Work towards one objective with a fresh agent in every round."}

// rehearsed is the text of a dry run's report.
const rehearsed = "[dry run] No agent ran, and no work was done."

// A Loop is a Ralph loop as one engine run, for a host that starts its runs itself.
// It serves one attempt: to recover a run, prepare it again with the same log.
type Loop struct {
	// Request is what to start. Its OnEvent must stay.
	Request engine.Request

	input   input
	retries atomic.Int64 // so far, going by the events
}

// input is the Input of loop.js.
type input struct {
	Objective json.RawMessage `json:"objective"`
	From      Progress        `json:"from"`
	shape
	Placeholder *Report `json:"placeholder,omitzero"`
}

// A shape is the settings that decide which calls the script makes.
type shape struct {
	MaxRounds       int  `json:"maxRounds"`
	MaxHandoffChars int  `json:"maxHandoffChars"`
	Retries         int  `json:"retries"`
	Trim            bool `json:"trim"`
	Check           bool `json:"check"`
	Stall           bool `json:"stall"`
	WatchWorkspace  bool `json:"watchWorkspace"`
}

func (c Config) shape(maxRounds *int) shape {
	c = c.WithDefaults()
	return shape{
		MaxRounds: *cmp.Or(maxRounds, &c.MaxRounds), MaxHandoffChars: c.MaxHandoffChars, Retries: c.Retries, Trim: c.TrimReports,
		Check: c.Verify != nil, Stall: c.StopWhenStalled, WatchWorkspace: c.StopWhenStalled && !c.RemoteWorkspace,
	}
}

// Shape sums up the settings of a loop with the given [Request.MaxRounds]. A log
// replays only under the shape that wrote it. Under another, go on from its [Progress].
func (c Config) Shape(maxRounds *int) string { return string(jsontext.Marshal(c.shape(maxRounds))) }

// WithShape returns c with the settings that a [Config.Shape] sums up, so that a loop
// which began under those can go on under them. It cannot give c a check that it lacks.
func (c Config) WithShape(summary string) (Config, error) {
	var s shape
	if err := json.Unmarshal([]byte(summary), &s); err != nil {
		return c, err
	}
	c.MaxRounds, c.MaxHandoffChars, c.Retries, c.TrimReports = s.MaxRounds, s.MaxHandoffChars, s.Retries, s.Trim
	if c.StopWhenStalled, c.RemoteWorkspace = s.Stall, !s.WatchWorkspace; !s.Check {
		c.Verify = nil
	}
	return c, nil
}

// Prepare checks a request, and returns its loop. The error is a refusal.
func Prepare(eng *engine.Engine, cfg Config, req Request) (*Loop, error) {
	cfg = cfg.WithDefaults()
	req.Objective = trimSpace(req.Objective)
	in := input{Objective: wtf8.AppendQuote(nil, req.Objective), From: req.From, shape: cfg.shape(req.MaxRounds)}
	limits, err := eng.Limits().Lower(req.Limits)
	if err == nil {
		err = admit(cfg, req, in.MaxRounds, limits.MaxAgents)
	}
	if err == nil {
		err = CheckProvider(eng, req.Route)
	}
	if err != nil {
		return nil, err
	}
	if can, _ := eng.Capabilities(req.Route); can.Instant {
		// A dry run calls no function. Only it gets an example, which real workers might copy.
		in.Check = false
		in.Placeholder = &Report{Status: Complete, Summary: rehearsed, Evidence: []string{rehearsed}}
	}

	l := &Loop{input: in}
	l.Request = engine.Request{
		Meta: meta, Script: script, Args: jsontext.Marshal(in), ThrowFailures: true,
		Functions: []engine.Function{verifier{cfg, limits.Grace}.function(), fingerprintFunction},
		Parent:    req.Parent, ID: req.ID, Route: req.Route, Limits: req.Limits, TokenBudget: req.TokenBudget, Log: req.Log,
		OnEvent: func(e engine.Event) {
			if e.Type == engine.EventLog && strings.HasPrefix(e.Message, retryAnnouncement) {
				l.retries.Add(1)
			}
			if req.OnEvent != nil {
				req.OnEvent(e)
			}
		},
	}
	return l, nil
}

// retryAnnouncement starts what the script logs before each retry. A run that is
// stopped gives no value, so counting these is the only way to tell its round.
const retryAnnouncement = "Trying round "

func admit(cfg Config, req Request, rounds, agents int) error {
	switch {
	case cfg.MaxHandoffChars < 0 || cfg.VerifyTimeout < 0 || cfg.Retries < 0:
		return engine.Errorf(engine.ErrInvalidArgument, "Ralph's handoff limit, check timeout and retries cannot be negative")
	case req.Objective == "":
		return engine.Errorf(engine.ErrInvalidArgument, "the objective is empty; say what the loop should achieve")
	case rounds < 1:
		return engine.Errorf(engine.ErrInvalidArgument, "maxRounds is %d; it must be at least 1", rounds)
	case rounds > cfg.MaxRounds:
		return engine.Errorf(engine.ErrInvalidArgument, "maxRounds is %d; at most %d are allowed here", rounds, cfg.MaxRounds)
	case rounds > agents:
		return engine.Errorf(engine.ErrInvalidArgument, "maxRounds is %d, but a run may start only %d agents; ask for fewer rounds", rounds, agents)
	case req.From.Rounds < 0 || (req.From.Rounds == 0) != (req.From.Report == nil):
		return engine.Errorf(engine.ErrInvalidArgument, "a loop goes on from finished rounds and the report of the last, and needs both")
	}
	return nil
}
