package tool

import (
	"context"
	"math"

	"github.com/corral-run/corral/runs"
)

const ralphName = "ralph"

// Ralph returns the tool that runs the Ralph loop on an objective of the model's.
func Ralph(cfg Config) Tool {
	c := cfg.withDefaults()
	return Tool{
		Name:        ralphName,
		Description: c.describeRalph(),
		Policy: "Use the ralph tool only when the person asks for a Ralph loop, or for fresh agents to keep at one objective. " +
			"Its outcome is a worker's own report unless it says verified, so pass it on as a claim.",
		InputSchema:  c.ralphInput(),
		OutputSchema: c.outputSchema("{status, roundsStarted, report}, and verified if the host has a check."),
		Call:         c.caller(c.MaxRalphResultChars, (*job).ralph),
	}
}

func (j *job) ralph(ctx context.Context) (Result, error) {
	req, stored := j.readLoop()
	if err := j.in.err(); err != nil {
		return Result{}, err
	}
	if unknown := j.in.unknown(); unknown != "" { // the reference's tool accepts them too
		j.notes = append(j.notes, "These unknown arguments had no effect: "+unknown)
	}
	if stored {
		return j.goOn(ctx, ralphName)
	}
	return j.start(ctx, req)
}

// readLoop is [job.readWorkflow] for the ralph tool. It leaves what is wrong in the job's input.
func (j *job) readLoop() (req runs.Request, stored bool) {
	req.Loop = &runs.Loop{Objective: j.in.text("objective")}
	if rounds, given := j.in.count("maxRounds", 1); given {
		j.rounds = new(int(min(rounds, math.MaxInt)))
	}
	j.readRunArguments()
	return req, req.Loop.Objective == "" && j.resumeFrom != ""
}
