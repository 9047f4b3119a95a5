package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun"
)

const dryRunNotice = "This is a dry run: no real agent runs, and every answer is a placeholder."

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
