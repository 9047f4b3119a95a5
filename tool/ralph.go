package tool

import (
	"cmp"
	"context"
	"math"

	"github.com/corral-run/corral/runs"
)

// Ralph returns the tool that runs the Ralph loop on an objective of the model's.
func Ralph(cfg Config) Tool {
	cfg.MaxRalphResultChars = cmp.Or(cfg.MaxRalphResultChars, 16_384)
	return Tool{
		Name:        "ralph",
		Description: cfg.describeRalph(),
		Policy: "Use the ralph tool only when the person asks for a Ralph loop, or for fresh agents to keep at one objective. " +
			"Its outcome is a worker's own report unless it says verified, so pass it on as a claim.",
		InputSchema:  cfg.ralphInput(),
		OutputSchema: outputSchema("{status, roundsStarted, report}, and verified if the host has a check."),
		Call:         cfg.caller(cfg.MaxRalphResultChars, cfg.runRalph),
	}
}

func (c Config) runRalph(ctx context.Context, call Call) (Finished, error) {
	in, err := readInput(call.Input)
	if err != nil {
		return Finished{}, err
	}
	req := c.request(&runs.Loop{Objective: in.text("objective")})
	req.TokenBudget, req.ResumeFrom, req.OnEvent, req.Nested = in.budget(c.TokenBudget), in.text("resumeFromRunId"), call.OnEvent, call.Nested
	if rounds := in.count("maxRounds"); rounds > 0 {
		req.Loop.MaxRounds = new(int(min(rounds, math.MaxInt)))
	}
	if err := in.err(); err != nil {
		return Finished{}, err
	}
	fin, err := c.Runner.run(ctx, req)
	if unknown := in.unknown(); unknown != "" { // the reference's tool accepts them too
		fin.Notes = append(fin.Notes, "These unknown arguments had no effect: "+unknown)
	}
	return fin, err
}
