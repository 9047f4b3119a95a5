// Package ralph works towards one objective with a fresh agent in every round.
//
// The workspace is the loop's memory: a round is given only the objective, its
// number and the previous round's [Report]. A worker's claim to have finished
// is just that, unless the host gives a [Check].
package ralph

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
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
	// Logger hears of panics in Verify: [slog.Default].
	Logger *slog.Logger

	// Retries is how often a round is tried again after an invalid report or a
	// failed agent. To the engine each retry is an agent: see [Config.AgentsNeeded].
	Retries int
	// TrimReports trims the white space around a report's strings, which would
	// otherwise make it invalid.
	TrimReports bool
	// StopWhenStalled ends the loop as [Stalled] after three rounds in a row with the
	// same report and an unchanged workspace, or three checks that gave [ErrCannotRun].
	StopWhenStalled bool
	// RemoteWorkspace says that the agents may work on files that this process
	// cannot see, so that the workspace never counts as unchanged.
	RemoteWorkspace bool
}

// Unattended returns the settings for a loop that nobody watches, which the
// command line and the MCP server start from.
func Unattended() Config {
	return Config{MaxRounds: 64, Retries: 2, TrimReports: true, StopWhenStalled: true}
}

// UnattendedMaxWait is the [engine.Limits.MaxWait] that goes with [Unattended].
const UnattendedMaxWait = 12 * time.Hour

// AgentsNeeded is the least [engine.Limits.MaxAgents] with which every round can
// have all of its retries.
func (c Config) AgentsNeeded() int {
	const mostAgents = 1 << 30 // that an engine allows
	return int(min(float64(c.WithDefaults().MaxRounds)*(1+float64(c.Retries)), mostAgents))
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

	// From is how far earlier runs came. The loop goes on with the next round.
	From Progress

	// The rest are as in [engine.Request].
	Parent      engine.Parent
	ID          string
	Route       string
	Limits      engine.Limits
	TokenBudget int64
	OnEvent     func(engine.Event)
	Log         engine.Log
}

// Result is the outcome of a loop. If it completed, Value is Outcome as JSON, less
// what it says of a failed check. Otherwise Outcome has no status, but may have the
// last good report. The rounds of [Request.From] count as started and replayed.
type Result struct {
	engine.Result
	Outcome Outcome
}

// Run plays the loop to its end and closes all that it started. The error is a
// refusal: nothing ran, and no event was emitted. In its events and failures, an
// agent's Seq is its round.
func Run(ctx context.Context, eng *engine.Engine, cfg Config, req Request) (Result, error) {
	var loop *Loop
	started := make(chan *engine.Run, 1)
	if listener := req.OnEvent; listener != nil {
		req.OnEvent = func(e engine.Event) {
			if e.Type == engine.EventEnd { // the script returns even if the loop has failed
				res := loop.Result((<-started).Wait())
				end := res.End()
				end.RunID, end.Time, end.Status = e.RunID, e.Time, string(res.Outcome.Status)
				e = end
			}
			e.Seq = roundOf(e.Label)
			listener(e)
		}
	}
	loop, err := Prepare(eng, cfg, req)
	if err != nil {
		return Result{}, err
	}
	run, err := eng.Start(ctx, loop.Request)
	if err != nil {
		return Result{}, err
	}
	started <- run
	run.Wait()
	run.Close()
	res := loop.Result(run.Wait())
	res.Failures = slices.Clone(res.Failures)
	for i := range res.Failures {
		res.Failures[i].Seq = roundOf(res.Failures[i].Label)
	}
	return res, nil
}

// roundOf reads the round from an agent's label, and gives 0 if there is none.
func roundOf(label string) (round int) {
	_, _ = fmt.Sscanf(label, "Round %d", &round)
	return round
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
