package dryrun

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// A Refusal is a reason for which a provider would not start an agent.
type Refusal struct {
	Reason string
	// Reached says that the rehearsal made the call. Otherwise it is only in the script's text.
	Reached bool
}

// Refusals lists all that another provider would refuse in a request, where a
// rehearsal on [StandIn] ends at the first. It rehearses the script with every
// call let through. Placeholders do not take every branch, so it also judges
// the agent types and models that the script's text names.
func Refusals(ctx context.Context, req engine.Request, other engine.Provider) []Refusal {
	judge := &lenientJudge{Provider: New(), other: other}
	defer judge.forgetAll()
	if eng, err := privateEngine(judge); err == nil {
		req.OnEvent, req.Log, req.Route = nil, nil, ""
		_, _ = rehearse(ctx, eng, req) // however it ends, the calls up to there have been judged
	}
	literal := regexp.MustCompile(`\bagentType *: *['"]([^'"\n]{1,200})['"]|\blabel *:[^\n{}]{0,200}\bmodel *: *['"]([^'"\n]{1,200})['"]`)
	for _, match := range literal.FindAllStringSubmatch(req.Script, 200) {
		judge.judge(engine.AgentRequest{Parent: req.Parent, AgentType: match[1], Model: match[2]}, false)
	}
	judge.mu.Lock()
	defer judge.mu.Unlock()
	return slices.Clone(judge.refusals)
}

// A lenientJudge keeps a list of refusals, and refuses nothing.
type lenientJudge struct {
	*Provider
	other engine.Provider

	mu       sync.Mutex
	refusals []Refusal
}

func (j *lenientJudge) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	j.judge(req, true)
	return j.Provider.Start(ctx, req)
}

func (j *lenientJudge) judge(req engine.AgentRequest, reached bool) {
	const most = 50
	// A provider names only the first thing that is wrong, so the model is also tried alone.
	for _, part := range []engine.AgentRequest{req, {Parent: req.Parent, Model: req.Model}} {
		err := j.other.Capabilities().Check(part)
		if err == nil {
			err = provider.Preflight(j.other, part)
		}
		if err == nil {
			return
		}
		reason := err.Error()
		if refusal, ok := errors.AsType[*engine.Error](err); ok {
			reason = refusal.Message
		}
		j.mu.Lock()
		if len(j.refusals) < most && !slices.ContainsFunc(j.refusals, func(r Refusal) bool { return r.Reason == reason }) {
			j.refusals = append(j.refusals, Refusal{reason, reached})
		}
		j.mu.Unlock()
	}
}
