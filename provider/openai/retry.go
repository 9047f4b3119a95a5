package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

const (
	maxRetries         = 4
	maxRetriesInOutage = 10 // which take about a minute
	maxRequestBytes    = 32 << 20
)

// A failure is an error that is the child's own.
type failure struct {
	reason  engine.Reason
	message string
}

func (f failure) Error() string { return f.message }

// A transient error may not happen again if the same request is sent again.
type transient struct {
	error
	retries int
	until   time.Time // when to retry, if the service said
}

func glitch(message string) transient {
	return transient{error: failure{engine.ReasonError, message}, retries: maxRetries}
}

// ask gets the model's next turn. It waits out limits, retries what may pass,
// and changes the request where the service cannot take it as it is.
func (a *agent) ask(ctx context.Context) (turn, error) {
	var limit engine.UsageLimit
	for retries := 0; ; {
		if err := a.req.WaitOut(ctx, limit); err != nil {
			return turn{}, err
		}
		t, usage, err := a.attempt(ctx)
		if err == nil {
			return t, nil
		}
		var limited bool
		if limit, limited = errors.AsType[engine.UsageLimit](err); limited {
			if usage.OutputTokens == 0 {
				continue
			}
			err = glitch(limit.Message) // a limit that cuts answers off costs money each time
		}
		if passing, ok := errors.AsType[transient](err); ok {
			if retries++; retries <= passing.retries {
				a.req.Report(agentproc.Retry(passing.Error()))
				a.backOff(ctx, retries, passing.until)
				continue
			}
			err = passing.error
		}
		if !a.adapt(err) {
			return turn{}, err
		}
		a.req.Report(agentproc.Retry(err.Error()))
	}
}

// attempt makes at most one model call, and reports what it cost.
func (a *agent) attempt(ctx context.Context) (t turn, usage engine.Usage, err error) {
	request, err := json.Marshal(a.service.request(&a.conversation))
	switch {
	case err != nil:
		return t, usage, err
	case ctx.Err() != nil:
		return t, usage, context.Cause(ctx)
	case len(request) > maxRequestBytes:
		return t, usage, failure{engine.ReasonTooLarge, fmt.Sprintf("the conversation is over %d MiB", maxRequestBytes>>20)}
	case !a.window.holds(len(request)):
		return t, usage, a.window.overflow()
	}

	reply, err := a.service.call(ctx, request, a.turns == 0)
	usage = usageOf(reply)
	if err == nil {
		t, err = a.service.read(reply)
		err = a.checkContext(ctx, reply, usage, len(request), err)
		if usage.Total() == 0 {
			usage = estimatedUsage(request, reply)
		}
	}
	if usage.Total() > 0 {
		usage.Model = reply.Get("model").Str
		a.req.ReportUsage(a.spec.Priced(usage))
	}
	return t, usage, err
}

// backOff waits before a retry, or until ctx ends.
func (a *agent) backOff(ctx context.Context, retry int, until time.Time) {
	wait := time.Until(until)
	if until.IsZero() {
		wait = a.service.backoff << min(retry-1, 4)
		wait -= rand.N(wait / 4) // so that a fan-out does not come back all at once
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// adapt changes the conversation so that the service may take it after all, and
// reports whether it could. Each kind of change can be made only so many times.
func (a *agent) adapt(err error) bool {
	if refusal, ok := errors.AsType[effortRefusal](err); ok {
		return a.policy.Personal != nil && a.changeEffort(refusal.message)
	}
	switch f, _ := errors.AsType[failure](err); {
	case f.reason == engine.ReasonContext && a.shed():
		a.req.Note("an agent outgrew its model's context, and went on without its older tool results" + a.window.advice())
	case f == errNoEncryptedReasoning && !a.noEncryptedReasoning:
		a.noEncryptedReasoning = true
	case f.reason == engine.ReasonError && a.constraint != unconstrained:
		a.constraint--
	default:
		return false
	}
	return true
}
