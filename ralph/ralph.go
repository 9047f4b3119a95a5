// Package ralph works towards one objective with a fresh agent in every round.
//
// The workspace is the loop's memory: a round is given only the objective, its
// number and the previous round's [Report]. A worker's claim to have finished
// is just that, unless the host gives a [Check].
package ralph

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
)

// Config is what the deployment decides. Zero means the default.
type Config struct {
	// MaxRounds is the default cap on rounds, and the most that a request may
	// ask for: 256.
	MaxRounds int
	// MaxHandoffChars bounds a report as JSON, in UTF-16 units: 16,384.
	MaxHandoffChars int
	// Verify, if set, must pass before a worker's "complete" ends the loop.
	Verify Check
	// VerifyTimeout bounds one call of Verify, which then counts as failed: 10 minutes.
	VerifyTimeout time.Duration
	// Logger hears of panics in Verify and OnEvent: [slog.Default].
	Logger *slog.Logger
}

// WithDefaults returns c with its zero fields filled in.
func (c Config) WithDefaults() Config {
	c.MaxRounds = cmp.Or(c.MaxRounds, 256)
	c.MaxHandoffChars = cmp.Or(c.MaxHandoffChars, 16384)
	c.VerifyTimeout = cmp.Or(c.VerifyTimeout, 10*time.Minute)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

// Request asks for one loop. Objective and Parent are required.
type Request struct {
	Objective string
	// MaxRounds, if set, must be from 1 to [Config.MaxRounds].
	MaxRounds *int

	// The rest are as in [engine.Request], and span the whole loop.
	Parent      engine.Parent
	ID          string
	Route       string
	Limits      engine.Limits
	TokenBudget int64
	OnEvent     func(engine.Event)
	Log         engine.Log
	// From is how far earlier runs have come.
	From Progress
}

// Result is the outcome of a loop. If it completed, Value is Outcome as JSON.
// Otherwise Outcome has no status, but may have the last good report.
type Result struct {
	engine.Result
	Outcome Outcome
}

// Run plays the loop to its end and closes all that it started. The error is a
// refusal: nothing ran, and no event was emitted.
func Run(ctx context.Context, eng *engine.Engine, cfg Config, req Request) (Result, error) {
	cfg = cfg.WithDefaults()
	req.Objective = strings.TrimFunc(req.Objective, isSpace)
	req.MaxRounds = cmp.Or(req.MaxRounds, &cfg.MaxRounds)
	if req.ID == "" {
		req.ID = engine.NewRunID()
	}
	if err := admit(eng, cfg, req); err != nil {
		return Result{}, err
	}
	return newLoop(eng, cfg, req).run(ctx)
}

func admit(eng *engine.Engine, cfg Config, req Request) error {
	rounds, agents := *req.MaxRounds, cmp.Or(req.Limits.MaxAgents, eng.Limits().MaxAgents)
	switch {
	case cfg.MaxHandoffChars < 0 || cfg.VerifyTimeout < 0:
		return engine.Errorf(engine.ErrInvalidArgument, "Ralph's handoff limit and check timeout cannot be negative")
	case req.Objective == "":
		return engine.Errorf(engine.ErrInvalidArgument, "the objective is empty; say what the loop should achieve")
	case rounds < 1:
		return engine.Errorf(engine.ErrInvalidArgument, "maxRounds is %d; it must be at least 1", rounds)
	case rounds > cfg.MaxRounds:
		return engine.Errorf(engine.ErrInvalidArgument, "maxRounds is %d; at most %d are allowed here", rounds, cfg.MaxRounds)
	case rounds > agents:
		return engine.Errorf(engine.ErrInvalidArgument, "maxRounds is %d, but a run may start only %d agents; ask for fewer rounds", rounds, agents)
	}
	return CheckProvider(eng, req.Route)
}

// CheckProvider says why the provider on a route cannot play rounds, if it cannot.
func CheckProvider(eng *engine.Engine, route string) error {
	can, err := eng.Capabilities(route)
	switch {
	case err != nil:
		return err
	case !can.StructuredOutput:
		return engine.Errorf(engine.ErrInvalidArgument, "Ralph needs a provider with structured output, for its reports")
	case can.InheritsContext:
		return engine.Errorf(engine.ErrInvalidArgument, "Ralph needs fresh agents, but this provider's inherit the parent's context")
	}
	return nil
}
