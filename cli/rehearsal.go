package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun"
	"github.com/corral-run/corral/ralph"
)

const dryRunNotice = "This is a dry run: no real agent runs, and every answer is a placeholder."

// A rehearsal is the provider of --dry-run. Ralph's reports have rules that
// their schema cannot state, so it has a placeholder of its own for them.
type rehearsal struct{ *dryrun.Provider }

func (r rehearsal) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	child, err := r.Provider.Start(ctx, req)
	if err != nil || gjson.GetBytes(req.Schema, "required").Raw != `["status","summary","evidence","nextSteps","blocker"]` {
		return child, err
	}
	return placeholderReport{child}, nil
}

// supplyArgs lets a dry run rehearse a saved workflow whose args its user has yet
// to find out, and returns the note that says so.
func supplyArgs(ctx context.Context, req *engine.Request) (notes []string) {
	if req.Args != nil || req.Dialect != engine.ClaudeCode {
		return nil
	}
	args, without := dryrun.Args(ctx, *req)
	if args == nil {
		return nil
	}
	req.Args = args
	return []string{fmt.Sprintf("a real run needs --args: without them the script fails (%v). It was rehearsed with the placeholders %s", without, args)}
}

// otherRefusals lists what a provider would refuse, besides what a rehearsal ended with.
func otherRefusals(ctx context.Context, req engine.Request, agents engine.Provider, ending error) (notes []string) {
	for _, refusal := range dryrun.Refusals(ctx, req, agents) {
		switch {
		case ending != nil && strings.HasSuffix(ending.Error(), refusal.Reason):
		case refusal.Reached:
			notes = append(notes, "a real run would refuse a call: "+refusal.Reason)
		default:
			notes = append(notes, "a call that the rehearsal did not reach would be refused: "+refusal.Reason)
		}
	}
	return notes
}

type placeholderReport struct{ engine.Child }

func (p placeholderReport) Wait() (engine.AgentResult, error) {
	res, err := p.Child.Wait()
	if res.Value != nil {
		const text = "[dry run] No agent ran, and no work was done."
		res.Value = []byte((&ralph.Report{Status: ralph.Complete, Summary: text, Evidence: []string{text}}).String())
	}
	return res, err
}
