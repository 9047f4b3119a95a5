package claude

import (
	"bytes"
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// An ending is how a turn ended: the program's result, and what led to it.
type ending struct {
	event gjson.Result
	draft
}

// spendingLimit matches the error, with status 400, for a limit that the account's owner has set.
var spendingLimit = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)reached your .{0,40}usage limits?(?:.*regain access on (\S+ at \S+) UTC)?`)
})

func (e ending) message() string {
	return cmp.Or(e.event.Get("result").Str, e.event.Get("errors.0").Str, e.event.Get("subtype").Str)
}

func (e ending) kind() string { return e.fault.Get("error").Str }

func (e ending) status() int64 { return e.event.Get("api_error_status").Int() }

// says reports whether a request was rejected with one of these phrases. Claude
// Code has no kind of its own for many such errors, least of all a gateway's.
func (e ending) says(phrases []string) bool {
	return e.status() == http.StatusBadRequest && agentspec.Mentions(e.message(), phrases...)
}

// unusable gives the reason, if every other child would fail too.
func (e ending) unusable() string {
	if slices.Contains([]string{"authentication_failed", "billing_error", "model_not_found"}, e.kind()) ||
		e.status() == http.StatusPaymentRequired || e.says(agentspec.AccountPhrases) && !spendingLimit().MatchString(e.message()) {
		return e.message()
	}
	return ""
}

// limit returns the one that ended the turn, which the program did not wait out by itself.
func (e ending) limit(lifts time.Time) (limit engine.UsageLimit, ok bool) {
	limit.Message = e.message()
	if e.kind() == "rate_limit" || e.status() == http.StatusTooManyRequests {
		limit.Until = lifts
		return limit, true
	}
	if e.status() != http.StatusBadRequest {
		return limit, false
	}
	match := spendingLimit().FindStringSubmatch(limit.Message)
	if match != nil {
		limit.Until, _ = time.Parse("2006-01-02 at 15:04", match[1])
	}
	return limit, match != nil
}

// garbled reports whether the service said 200 and gave no message, which the program does not retry.
func (e ending) garbled() bool {
	return e.fault.Exists() && strings.Contains(e.message(), "(HTTP 200)")
}

func (e ending) result(structured bool) engine.AgentResult {
	subtype, stop, value := e.event.Get("subtype").Str, e.event.Get("stop_reason").Str, e.event.Get("structured_output")
	switch {
	case slices.Contains([]string{"prompt_too_long", "blocking_limit", "rapid_refill_breaker"}, e.event.Get("terminal_reason").Str),
		e.fault.Get("api_error_params.cut").Str == "context_window", e.says(agentspec.OverflowPhrases):
		return engine.Failed(engine.ReasonContext, e.message())
	case e.kind() == "max_output_tokens" || stop == "max_tokens":
		return engine.Failed(engine.ReasonMaxTokens, e.message())
	case stop == "refusal":
		return engine.Failed(engine.ReasonRefusal, e.message())
	case subtype == "error_max_structured_output_retries":
		return engine.Failed(engine.ReasonInvalidOutput, e.message())
	case subtype != "success" || e.event.Get("is_error").Bool():
		return engine.Failed(engine.ReasonError, e.message())
	case structured && value.Exists():
		return agentproc.Structured(value.Raw)
	case structured && e.value() != "":
		return agentproc.Structured(e.value())
	case len(bytes.TrimSpace(e.text[e.resumed:])) == 0:
		return engine.Failed(engine.ReasonEmpty, "claude ended its turn without an answer, and again when it was asked for one")
	case structured:
		return agentproc.Structured(string(e.text))
	}
	return engine.AgentResult{Text: string(e.text)}
}
