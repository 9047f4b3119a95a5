package claude

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

// maxRetries of an error that is not a limit take about two minutes. The program would go on for hours.
const maxRetries = 8

// retries are those that the program has made since its model last answered.
type retries struct {
	attempt            int64 // the program's number for the latest
	rejections, errors int
}

// retrying takes the program's word that it will try a model call again by
// itself, which keeps the conversation. An error stops it instead.
func (s *session) retrying(event gjson.Result) error {
	attempt := event.Get("attempt").Int()
	if event.Get("subtype").Str != "api_retry" || attempt == s.retries.attempt { // it repeats itself during a long wait
		return nil
	}
	s.retries.attempt = attempt
	cause := event.Get("error").Str
	if status := event.Get("error_status").Int(); status != 0 {
		cause = fmt.Sprintf("HTTP %d, %s", status, cause)
	}
	switch event.Get("error").Str {
	case "rate_limit":
		return s.waitOut(engine.UsageLimit{
			Until:   retryTime(event),
			Message: fmt.Sprintf("claude is at its %s limit (%s)", cmp.Or(event.Get("usage_limit.rate_limit_type").Str, "rate"), cause),
		})
	case "authentication_failed":
		if s.retries.rejections++; s.retries.rejections > 1 { // the first retry may refresh a login
			return agentproc.Unusable("claude: the service rejected the key or login (" + cause + ")")
		}
	default:
		if s.retries.errors++; s.retries.errors > maxRetries {
			return agentproc.GiveUp(fmt.Sprintf("claude's model call still failed after %d retries (%s)", maxRetries, cause))
		}
	}
	s.req.Report(agentproc.Retry(cause))
	return nil
}

// allowanceChanged keeps the time at which a subscription takes calls again. It
// pauses nobody: the event also comes as a warning, and when calls go on as overage.
func (s *session) allowanceChanged(info gjson.Result) {
	s.limitLifts = time.Time{}
	if reset := info.Get("resetsAt").Int(); reset > 0 && info.Get("status").Str == "rejected" && !info.Get("isUsingOverage").Bool() {
		s.limitLifts = time.Unix(reset, 0)
	}
}

// waitOut reads none of the program's output while it waits, so the program can use no tool.
func (s *session) waitOut(limit engine.UsageLimit) error {
	s.waitErr = s.req.WaitOut(s.ctx, limit)
	return s.waitErr
}

// retryTime is when the limit lifts, if the service said, or else when the program tries again.
func retryTime(event gjson.Result) time.Time {
	if reset := event.Get("usage_limit.resets_at").Int(); reset > 0 {
		return time.Unix(reset, 0)
	}
	// The event may have been left unread during an earlier wait.
	written := cmp.Or(event.Get("written_at").Time(), time.Now())
	return written.Add(time.Duration(event.Get("retry_delay_ms").Int()) * time.Millisecond)
}
