package codex

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// limitOpenings are how Codex's messages about a rate or usage limit begin.
var limitOpenings = []string{
	"You’ve hit your usage limit", "You've hit your usage limit", "rate limit exceeded", "exceeded retry limit, last status: 429",
	"stream disconnected before completion: The usage limit", "stream disconnected before completion: Rate limit",
}

// judge sorts a failed turn by its message, which is all that Codex gives. It
// returns the child's own failure, or an error that concerns every child.
func judge(message string, now time.Time) (engine.AgentResult, error) {
	reason := engine.ReasonError
	switch {
	case rejectsAccount(message) || agentspec.SaysNoSuchModel(message):
		return engine.AgentResult{}, agentproc.Unusable("codex: " + message)
	case agentspec.Mentions(message, agentspec.OverflowPhrases...) || agentspec.Mentions(message, agentspec.TooLargePhrase):
		reason = engine.ReasonContext
	case opensWith(message, limitOpenings...):
		return engine.AgentResult{}, engine.UsageLimit{Until: liftsAt(message, now), Message: message}
	case strings.Contains(message, "reason: max_output_tokens"):
		reason = engine.ReasonMaxTokens
	case strings.Contains(message, "reason: content_filter"):
		reason = engine.ReasonRefusal
	}
	return engine.Failed(reason, message), nil
}

// opensWith looks only at the start, since the rest of a message may quote the request.
func opensWith(message string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.HasPrefix(message, phrase) })
}

// rejectsAccount reports whether a message is about a bad key or a lack of credit.
func rejectsAccount(message string) bool {
	return opensWith(message, "Quota exceeded", "Your workspace is out of credits", "You hit your spend cap", "To use Codex with your ChatGPT plan") ||
		agentspec.Mentions(message, "unexpected status 401", "unexpected status 402") || agentspec.Mentions(message, agentspec.AccountPhrases...)
}

var tryAgain = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[Tt]ry again (?:in ([\d.hms]+[hms])|at (?:(\w+ \d+)\w\w, (\d+) )?(\d+:\d+ [AP]M))`)
})

// liftsAt returns when a message says that its limit lifts, or zero. Codex gives
// the local time to the minute, and the date only if it is not today's.
func liftsAt(message string, now time.Time) time.Time {
	found := tryAgain().FindStringSubmatch(message)
	if found == nil {
		return time.Time{}
	}
	if wait, err := time.ParseDuration(found[1]); err == nil {
		return now.Add(wait)
	}
	date := now.Format("Jan 2 2006")
	if found[2] != "" {
		date = found[2] + " " + found[3]
	}
	at, err := time.ParseInLocation("Jan 2 2006 3:04 PM", date+" "+found[4], now.Location())
	if err != nil || at.Before(now) {
		return time.Time{}
	}
	return at
}
