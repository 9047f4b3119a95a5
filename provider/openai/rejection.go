package openai

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// These are the codes and phrases, in lower case, that mark errors whose status
// says too little. Package agentspec has the phrases that other providers meet too.
var (
	accountCodes = []string{
		"invalid_api_key", "authentication_error", "account_deactivated",
		"insufficient_quota", "billing_error", "billing_not_active", "billing_hard_limit_reached",
		"exceeded_current_quota_error", "arrearage", // Moonshot, Alibaba
	}
	// These are from Ollama, vLLM and llama.cpp.
	noToolsPhrases = []string{"does not support tools", "--enable-auto-tool-choice", "requires --jinja"}

	limitCodes   = []string{"rate_limit_exceeded", "rate_limit_error", "usage_limit_reached", "resource_exhausted"}
	limitPhrases = []string{"rate limit", "usage limit", "too many requests"}

	overflowCodes = []string{"context_length_exceeded", "exceed_context_size_error", "string_above_max_length"}
)

var errNoEncryptedReasoning = failure{engine.ReasonError, "the model has no encrypted reasoning to give"}

// A rejection is an error that a service sent.
type rejection struct {
	status  int // the one inside the body, if it came with a 200
	header  http.Header
	fields  gjson.Result // the object that describes it
	message string       // for people
	said    string       // the service's own words, in lower case
	sent    string       // the request, in lower case
}

// errorIn returns the error that a reply holds, if it holds one.
func errorIn(reply gjson.Result) gjson.Result {
	for _, path := range []string{"error", "0.error", "choices.0.error"} { // the usual place, Gemini's and OpenRouter's
		if found := reply.Get(path); found.Str != "" || found.IsObject() && len(found.Map()) > 0 {
			return found
		}
	}
	return gjson.Result{}
}

func newRejection(res httpReply, request []byte) rejection {
	reply := gjson.Parse(res.body)
	found := errorIn(reply)
	r := rejection{status: res.status, header: res.header, fields: found, sent: strings.ToLower(string(request))}
	if !found.IsObject() {
		r.fields = reply
	}
	if code := r.fields.Get("code").Int(); r.status == http.StatusOK && 400 <= code && code < 600 {
		r.status = int(code)
	}
	said := cmp.Or(r.fields.Get("message").Str, found.Str, res.body) + " " + r.fields.Get("metadata.raw").Str // what OpenRouter was told
	r.said = strings.ToLower(strings.TrimSpace(said))
	r.message = fmt.Sprintf("HTTP %d %s: %.1000s", r.status, http.StatusText(r.status), strings.TrimSpace(said))
	return r
}

func (r rejection) hasStatus(statuses ...int) bool { return slices.Contains(statuses, r.status) }

func (r rejection) hasCode(codes ...string) bool {
	return slices.ContainsFunc(r.fields.Get("[code,type,status]").Array(), func(code gjson.Result) bool {
		return slices.Contains(codes, strings.ToLower(code.Str))
	})
}

// mentions reports whether the message has one of the phrases. Errors quote
// requests, so a script can make it true. It may decide only that child's fate.
func (r rejection) mentions(phrases ...string) bool {
	return agentspec.Mentions(r.said, phrases...)
}

// says is like mentions, but passes over a phrase that the request has too, as it has the empty one.
func (r rejection) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return r.mentions(phrase) && !strings.Contains(r.sent, phrase) })
}

// isLimit goes by words only in an error that has no status, and only by those
// that it opens with, since the rest may quote what the model was led to write.
func (r rejection) isLimit() bool {
	opensWith := func(phrase string) bool { return strings.HasPrefix(r.said, phrase) && r.says(phrase) }
	return r.status == http.StatusTooManyRequests || r.hasCode(limitCodes...) ||
		r.status == http.StatusOK && slices.ContainsFunc(limitPhrases, opensWith) ||
		r.status == http.StatusServiceUnavailable && opensWith("loading model") // llama.cpp, which can take minutes
}

// judge sorts a rejection: it ends the run, pauses the provider, is worth a
// retry, or is the child's own. The first call of a conversation has the least
// in it that could be at fault, so more of its errors are blamed on the settings.
func (s *service) judge(r rejection, first bool) error {
	const longestRetryAfter = 2 * time.Minute // a longer wait is for the whole provider
	unusable := func(advice string) error {
		return fmt.Errorf("%w: %s%s", engine.ErrProviderUnusable, advice, r.message)
	}
	speaksChat, param := s.dialect == chatDialect{}, r.fields.Get("param").Str
	invalid := r.hasStatus(http.StatusBadRequest, http.StatusUnprocessableEntity)
	switch {
	case r.status/100 == 3:
		return fmt.Errorf("%w: the service redirects (HTTP %d); give its final address as the base URL", engine.ErrProviderUnusable, r.status)
	case r.hasStatus(http.StatusUnauthorized, http.StatusPaymentRequired), r.hasCode(accountCodes...),
		r.says(agentspec.AccountPhrases...), r.says(noToolsPhrases...):
		return unusable("")
	case r.status == http.StatusRequestEntityTooLarge, r.mentions(agentspec.TooLargePhrase):
		// This is also the 429 for one request that is over the limit for a whole minute.
		return failure{engine.ReasonContext, r.message}
	case r.isLimit():
		return engine.UsageLimit{Until: r.liftsAt(time.Now()), Message: r.message}
	case r.hasCode(overflowCodes...), r.mentions(agentspec.OverflowPhrases...):
		return failure{engine.ReasonContext, r.message}
	case speaksChat && r.says("v1/responses", "responses api"):
		return unusable(`the model needs the Responses API: set api = "responses" for this provider. `)
	case first && (r.hasCode("model_not_found") || r.says(agentspec.NoSuchModelPhrase(r.said))):
		return unusable("")
	case first && !speaksChat && r.hasStatus(http.StatusNotFound, http.StatusMethodNotAllowed):
		return unusable(`if the service has no Responses API, set api = "chat" for this provider. `)
	case r.fields.Get("metadata.flagged_input").Exists(), r.hasCode("content_filter", "invalid_prompt"):
		return refused(r.message)
	case first && r.hasStatus(http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed):
		return unusable("")
	case first && invalid && (strings.HasPrefix(param, "reasoning") || r.mentions(agentspec.EffortPhrases...)):
		return effortRefusal{r.message}
	case invalid && (param == "include" || r.mentions("encrypted content is not supported")):
		return errNoEncryptedReasoning
	case r.status >= 500 || r.hasStatus(http.StatusOK, http.StatusRequestTimeout, http.StatusConflict):
		retry := glitch(r.message)
		if retry.until = retryAfter(r.header, time.Now()); time.Until(retry.until) > longestRetryAfter {
			return engine.UsageLimit{Until: retry.until, Message: r.message}
		}
		return retry
	}
	return failure{engine.ReasonError, r.message}
}
