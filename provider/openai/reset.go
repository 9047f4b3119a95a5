package openai

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// liftsAt returns when a limit lifts, or zero if the service did not say. The
// sources that speak of this very request come first.
func (r rejection) liftsAt(now time.Time) time.Time {
	return cmp.Or(
		retryAfter(r.header, now),
		parseReset(r.fields.Get("resets_in_seconds").String(), now),
		parseReset(r.fields.Get("resets_at").String(), now),
		parseReset(r.fields.Get("details.#.retryDelay|0").Str, now), // Gemini
		parseReset(r.waitInWords(), now),
		parseReset(r.fields.Get("metadata.headers.X-RateLimit-Reset").String(), now), // OpenRouter
		allowanceReset(r.header, now),
	)
}

func retryAfter(header http.Header, now time.Time) time.Time {
	return cmp.Or(parseReset(header.Get("Retry-After-Ms")+"ms", now), parseReset(header.Get("Retry-After"), now))
}

// allowanceReset reads the headers that say when each allowance is full again.
// It takes the last of those that are used up. If none is, the request was too
// large for what is left of one, and the first to fill up is worth a try.
func allowanceReset(header http.Header, now time.Time) time.Time {
	var usedUp, others []time.Time
	for name := range header {
		allowance, isReset := strings.CutPrefix(name, "X-Ratelimit-Reset")
		switch reset := parseReset(header.Get(name), now); {
		case !isReset || reset.IsZero():
		case header.Get("X-Ratelimit-Remaining"+allowance) == "0":
			usedUp = append(usedUp, reset)
		default:
			others = append(others, reset)
		}
	}
	switch {
	case usedUp != nil:
		return slices.MaxFunc(usedUp, time.Time.Compare)
	case others != nil:
		return slices.MinFunc(others, time.Time.Compare)
	}
	return time.Time{}
}

var waitPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:try again|retry|resets?) (?:in|after) ((?:[\d.]+ ?(?:ms|(?:milli)?seconds?|minutes?|hours?|[smh]) ?)+)`)
})

// waitInWords finds "try again in 1m20s" or "retry after 20 seconds", and returns it as a duration.
func (r rejection) waitInWords() string {
	found := waitPattern().FindStringSubmatch(r.said)
	if found == nil || !r.says(strings.TrimSpace(found[0])) {
		return ""
	}
	return strings.NewReplacer(" ", "", "milliseconds", "ms", "seconds", "s", "second", "s",
		"minutes", "m", "minute", "m", "hours", "h", "hour", "h").Replace(found[1])
}

// parseReset reads a time as services give it: a wait, in seconds or with units;
// a Unix time, in seconds or milliseconds; or a date. Anything else gives zero.
func parseReset(text string, now time.Time) time.Time {
	const unixSeconds, unixMillis, year9000Millis = 1e9, 1e12, 222e12 // no wait is as long as the first
	if wait, err := time.ParseDuration(text); err == nil && wait >= 0 {
		return now.Add(wait)
	}
	switch n, err := strconv.ParseFloat(text, 64); {
	case err != nil:
	case n >= unixMillis:
		return time.UnixMilli(int64(min(n, year9000Millis)))
	case n >= unixSeconds:
		return time.UnixMilli(int64(min(n*1000, year9000Millis)))
	case n >= 0:
		return now.Add(time.Duration(n * float64(time.Second)))
	}
	if date, err := http.ParseTime(text); err == nil {
		return date
	}
	date, _ := time.Parse(time.RFC3339, text)
	return date
}
