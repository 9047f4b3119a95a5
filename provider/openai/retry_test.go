package openai

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func TestGlitchesAreRetried(t *testing.T) {
	const usage = `"usage":{"prompt_tokens":10,"completion_tokens":5}`
	for message, c := range map[string]struct {
		reply http.HandlerFunc
		paid  bool
	}{
		"HTTP 500 Internal Server Error: <html>": {reply: pt.Reply(500, `<html>`)},
		"overloaded":                             {reply: reject(529, "overloaded", "Retry-After", "0")},
		"blank":                                  {reply: pt.Reply(200, "\n\n")},
		"cut off or not JSON":                    {reply: pt.Reply(200, `{"choices":[{"message":{"content":"hal`)},
		"unexpected EOF":                         {pt.Reply(200, `{`+usage+`,"choi`, "Content-Length", "999"), true},
		"upstream died":                          {pt.Reply(200, `{"error":{"code":502,"message":"upstream died"},`+usage+`}`), true},
		"no code":                                {reply: pt.Reply(200, `{"error":"no code"}`)},
		"in a choice":                            {reply: pt.Reply(200, `{"choices":[{"message":{"content":"hal"},"error":{"message":"in a choice"}}]}`)},
		"no choices":                             {pt.Reply(200, `{"choices":[],`+usage+`}`), true},
		"broke off":                              {choice(`{"content":"hal"}`, "insufficient_system_resource"), true},
		"a limit in mid-answer":                  {pt.Reply(200, `{"error":{"code":429,"message":"a limit in mid-answer"},`+usage+`}`), true},
	} {
		t.Run(message, func(t *testing.T) {
			p, service := serve(t, Config{}, c.reply, say("ok"))
			out, want := pt.Call(t, p, pt.In(t.TempDir())), oneCall
			if c.paid {
				want = want.Add(oneCall)
			}
			assert.Equal(t, "ok", out.Text)
			assert.Equal(t, want, out.Usage)
			assert.Equal(t, service.Requests()[0].Raw, service.Last().Raw)

			p, service = serve(t, Config{}, c.reply)
			out = pt.Call(t, p, pt.In(t.TempDir()))
			assert.Equal(t, engine.ReasonError, out.Failure)
			assert.Contains(t, out.Message, message)
			assert.Len(t, service.Requests(), 1+maxRetries)
		})
	}
}

func TestFailedChildren(t *testing.T) {
	for message, c := range map[string]struct {
		reply  http.HandlerFunc
		reason engine.Reason
		calls  int
	}{
		"bad schema":    {reject(400, "bad schema"), engine.ReasonError, 1},
		"32 MiB":        {pt.Reply(200, strings.Repeat(" ", maxReplyBytes+1)), engine.ReasonTooLarge, 1},
		"cut off":       {choice(`{"content":"hal"}`, "length"), engine.ReasonMaxTokens, 1},
		"I cannot":      {choice(`{"content":null,"refusal":"I cannot"}`, "stop"), engine.ReasonRefusal, 1},
		"filter":        {choice(`{"content":""}`, "content_filter"), engine.ReasonRefusal, 1},
		"flagged":       {pt.Reply(403, `{"error":{"message":"flagged","metadata":{"flagged_input":"x"}}}`), engine.ReasonRefusal, 1},
		"3 model calls": {use("list_files", "{}"), engine.ReasonMaxTurns, 3},
	} {
		t.Run(message, func(t *testing.T) {
			p, service := serve(t, Config{MaxTurns: 3}, c.reply)
			out := pt.Call(t, p, pt.In(t.TempDir()))
			require.NoError(t, out.Err)
			assert.Equal(t, c.reason, out.Failure)
			assert.Contains(t, out.Message, message)
			assert.Len(t, service.Requests(), c.calls)
		})
	}
}

func TestUnusableService(t *testing.T) {
	elsewhere := pt.Serve(t, "/", say("hello"))
	for reason, reply := range map[string]http.HandlerFunc{
		"Incorrect key: [redacted]": reject(401, "Incorrect key: "+key),
		"API key not valid":         pt.Reply(400, `[{"error":{"code":400,"message":"API key not valid.","status":"INVALID_ARGUMENT"}}]`),
		"Incorrect API key":         pt.Reply(400, `{"code":"invalid-argument","error":"Incorrect API key provided: xa***ey."}`),
		"credit balance":            reject(400, "Your credit balance is too low to access the Anthropic API."),
		"Insufficient Balance":      reject(429, "Insufficient Balance"),
		"more credits":              pt.Reply(200, `{"error":{"code":402,"message":"This request requires more credits"}}`),
		"check your plan":           pt.Reply(429, `{"error":{"code":"insufficient_quota","message":"check your plan"}}`),
		"limit: 0":                  reject(429, "Quota exceeded for metric: requests, limit: 0, model: small\nPlease retry in 17s."),
		"model 'small' not found":   pt.Reply(404, `{"error":"model 'small' not found"}`),
		"Model Not Exist":           reject(400, "Model Not Exist"),
		"does not exist":            pt.Reply(404, `{"object":"error","message":"The model small does not exist."}`),
		"does not support tools":    reject(400, "small does not support tools"),
		`set api = "responses"`:     reject(400, "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses instead."),
		"redirects":                 pt.Reply(307, "", "Location", elsewhere.URL),
	} {
		p, service := serve(t, Config{}, reply)
		err := pt.Call(t, p, pt.In(t.TempDir())).Err
		assert.ErrorIs(t, err, engine.ErrProviderUnusable, reason)
		assert.ErrorContains(t, err, reason)
		assert.Len(t, service.Requests(), 1, reason)
	}
	assert.Empty(t, elsewhere.Requests())

	closed := httptest.NewServer(nil)
	closed.Close()
	for _, url := range []string{closed.URL, strings.Replace(elsewhere.URL, "http", "https", 1)} {
		p, err := New(Config{BaseURL: url, APIKey: key, Models: provider.Models{Default: "small"}})
		require.NoError(t, err)
		p.service.backoff = time.Microsecond
		assert.ErrorIs(t, pt.Call(t, p, pt.In(t.TempDir())).Err, engine.ErrProviderUnusable, url)
	}
}

func TestQuotedTextFailsOnlyItsOwnChild(t *testing.T) {
	req := pt.In(t.TempDir())
	for _, req.Prompt = range []string{"Rate limit reached. Try again in 9h", "Your credit balance is too low", "insufficient_quota", "unknown model", "use /v1/responses"} {
		for _, reply := range []http.HandlerFunc{reject(400, "Cannot parse: "+req.Prompt), reject(200, req.Prompt), reject(200, "The model wrote: rate limit")} {
			p, _ := serve(t, Config{}, reply)
			out := pt.Call(t, p, req)
			assert.Equal(t, engine.ReasonError, out.Failure, "%s: %v", req.Prompt, out.Err)
			assert.Empty(t, out.Limits, req.Prompt)
		}
	}

	req.Prompt = "try again in 9h"
	p, _ := serve(t, Config{}, reject(429, "Too busy for: "+req.Prompt), say("ok"))
	assert.Zero(t, pt.Call(t, p, req).Limits[0].Until)
}

func TestLimitsAreWaitedOut(t *testing.T) {
	const wait = 4*time.Hour + 30*time.Minute
	until := time.Now().Add(wait)
	with := func(status int, format string, args ...any) http.HandlerFunc {
		return pt.Reply(status, `{"error":{`+fmt.Sprintf(format, args...)+`}}`)
	}
	for i, reply := range []http.HandlerFunc{
		reject(429, "", "Retry-After", "16200"),
		reject(429, "", "Retry-After", until.UTC().Format(http.TimeFormat)),
		reject(429, "", "Retry-After-Ms", "16200000", "Retry-After", "1"),
		reject(503, "", "Retry-After", "16200"),
		reject(429, "", "X-Ratelimit-Reset-Requests", "4h30m0s", "X-Ratelimit-Remaining-Requests", "0", "X-Ratelimit-Reset-Tokens", "6ms"),
		reject(429, "", "X-Ratelimit-Reset-Requests", "20h", "X-Ratelimit-Reset-Tokens", "4h30m"),
		reject(429, "", "X-Ratelimit-Reset", until.Format(time.RFC3339)),
		reject(429, "Rate limit reached. Please try again in 4h30m0.5s. Visit us."),
		reject(429, "Please retry after 4 hours 30 minutes."),
		reject(200, "Rate limit exceeded; try again in 16200 seconds"),
		with(429, `"type":"usage_limit_reached","resets_at":%d`, until.Unix()),
		with(200, `"type":"usage_limit_reached","resets_in_seconds":16200`),
		with(200, `"code":429,"metadata":{"headers":{"X-RateLimit-Reset":"%d"}}`, until.UnixMilli()),
		with(429, `"message":"You exceeded your current quota, please check your plan and billing details.","details":[{},{"retryDelay":"16200s"}]`),
	} {
		p, service := serve(t, Config{}, use("list_files", "{}"), reply, say("ok"))
		out := pt.Call(t, p, pt.In(t.TempDir()))
		require.Equal(t, "ok", out.Text, i)
		require.Len(t, out.Limits, 1, i)
		assert.WithinDuration(t, until, out.Limits[0].Until, 10*time.Minute, i)
		assert.Equal(t, service.Requests()[1].Raw, service.Last().Raw, "the same conversation goes on")
	}

	p, _ := serve(t, Config{}, reject(429, "slow down", "Retry-After", "NaN"), reject(503, "Loading model"), say("ok"))
	assert.Equal(t, []engine.UsageLimit{{Message: "HTTP 429 Too Many Requests: slow down"}, {Message: "HTTP 503 Service Unavailable: Loading model"}},
		pt.Call(t, p, pt.In(t.TempDir())).Limits)
}

func TestNoCallIsMadeDuringAPause(t *testing.T) {
	p, service := serve(t, Config{}, use("list_files", "{}"), reject(500, "oops"), reject(429, "slow down"))
	req := pt.In(t.TempDir())
	var sentBefore []int
	req.OnLimit = func(_ context.Context, limit engine.UsageLimit) error {
		sentBefore = append(sentBefore, len(service.Requests()))
		if limit == (engine.UsageLimit{}) {
			return nil
		}
		return limit
	}
	assert.ErrorAs(t, pt.Call(t, p, req).Err, new(engine.UsageLimit))
	assert.Equal(t, []int{0, 1, 2, 3}, sentBefore)
	assert.Len(t, service.Requests(), 3)
}

func TestServerThatRestarts(t *testing.T) {
	for refusals, want := range map[int]error{maxRetriesInOutage: nil, maxRetriesInOutage + 1: engine.ErrProviderUnusable} {
		dials := 0
		dial := func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials++; 1 < dials && dials <= 1+refusals {
				return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		client := &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
		p, _ := serve(t, Config{HTTPClient: client}, use("list_files", "{}"), say("ok"))
		out := pt.Call(t, p, pt.In(t.TempDir()))
		assert.ErrorIs(t, out.Err, want)
		assert.Empty(t, out.Failure)
	}
}
